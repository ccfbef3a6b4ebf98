"""Formats: how a provider's API lists tools, asks for calls and takes their results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from toolcrib._base.errors import FAULTS, CompileError, describe
from toolcrib._base.features import installed, named, owners
from toolcrib._base.text import did_you_mean, listing, quote, well_formed
from toolcrib._base.values import KeyPath, path_text
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._config.rules import Rules

if TYPE_CHECKING:
    from toolcrib._base.results import ToolResult

NAMES = tuple(owners("formats"))  # the built-in ones

Json = dict[str, Any]
Find = Callable[[str], ToolDescriptor | None]


class ToolRequest(NamedTuple):
    """One call in a model's reply. Nothing in it has been checked yet."""

    id: str | None
    name: str
    arguments: Any


Answers = Sequence[tuple[ToolRequest, "ToolResult"]]


class Answer(NamedTuple):
    """A call with its result. `ran` differs from the `listed` tool in search mode."""

    call: ToolRequest
    result: ToolResult
    listed: ToolDescriptor | None
    ran: ToolDescriptor | None


class Note(NamedTuple):
    """`refused`: the provider would not take it as asked. `lost`: it gets less than the schema
    says. `described`: in strict mode a constraint is words, and the executor enforces it."""

    kind: Literal["refused", "lost", "described"]
    tool: str | None
    path: KeyPath
    message: str

    def __str__(self) -> str:
        if self.tool is None:
            return self.message
        place = path_text(self.path).replace('["[]"]', "[]") or "the root"
        return f"tool {quote(self.tool)}, at {place}: {self.message}"


class Export(NamedTuple):
    """A request's `tools`, with notes on what did not fit."""

    entries: list[Json]
    notes: Sequence[Note] = ()


class Format(ABC):
    """A provider's form of tools, calls and results, for `export` and `respond`.

    A host passes an instance in place of a format's name. A package names its subclass in the
    entry-point group `toolcrib.formats`, and one instance then serves every catalogue and thread.
    """

    name: str = "custom"  # or that of its entry point

    @abstractmethod
    def write_tools(self, tools: Sequence[ToolDescriptor]) -> list[Json]:
        """The value of a request's `tools`."""

    @abstractmethod
    def read_calls(self, reply: Any) -> list[ToolRequest]:
        """The calls in a reply, in order. Raise `ValueError` for a reply that must not run."""

    @abstractmethod
    def write_results(self, answers: Answers) -> list[Json]:
        """The messages to append after the reply, from each call and its result."""

    # The core calls the methods below, around which the built-in formats do more.

    def _export(self, tools: Sequence[ToolDescriptor], strict: bool, defer: bool) -> Export:
        if defer:
            able = [name for name in NAMES if (each := named("formats", name)) and each._defers]
            raise ValueError(
                f"the format {quote(self.name)} has no deferred loading, unlike {listing(able)}\n"
                "  use search mode: `executor.with_search()`, or `toolcrib serve --search`"
            )
        return Export(self.write_tools(tools))

    @property
    def _defers(self) -> bool:
        return False

    def _notes(self, tools: Sequence[ToolDescriptor], strict: bool) -> Sequence[Note]:
        return ()

    def _read(self, reply: Any, find: Find) -> list[ToolRequest]:
        calls = self.read_calls(reply)
        return [each._replace(name=well_formed(str(each.name or ""))) for each in calls]

    def _write(self, answers: Sequence[Answer], reply: Any) -> list[Json]:
        return self.write_results([(each.call, each.result) for each in answers])


@cache
def format_named(name: str) -> Format:
    """Raises `ValueError` if there is none, and `CompileError` if its package is at fault."""
    found = named("formats", name)
    if isinstance(found, Format):
        found.name = name
        return found
    if name in NAMES:
        package = owners("formats")[name]
        raise ValueError(f"the format {quote(name)} needs {package}, which is not installed")
    if name not in (added := installed("formats")):
        every = list(dict.fromkeys([*NAMES, *added]))
        hint = did_you_mean(str(name), every)
        raise ValueError(
            f"there is no format {quote(name)}; there are {listing(every)}. {hint}".strip()
        )
    culprit = f"the format {quote(name)} of {added[name][0].package}"
    if not (isinstance(found, type) and issubclass(found, Format)):
        raise CompileError(f"{culprit} is not a subclass of toolcrib.Format")
    try:
        format = found()
    except FAULTS as error:
        raise CompileError(f"{culprit} failed to load: {describe(error)}") from error
    format.name = name
    return format


def as_format(format: str | Format) -> Format:
    """The host's own format, or the one of this name."""
    if isinstance(format, type):
        raise TypeError(f"a format is a name or an instance; pass {format.__name__}()")
    return format if isinstance(format, Format) else format_named(format)


def export(
    tools: Sequence[ToolDescriptor], format: Format, strict: bool, *, defer: bool = False
) -> list[Json]:
    """The entries, with one warning for all that the provider would not take as asked."""
    done = format._export(tools, strict, defer)
    if refused := tuple(note for note in done.notes if note.kind == "refused"):
        import warnings

        warnings.warn(_warning(format.name, refused), stacklevel=3)
    return done.entries


@lru_cache(maxsize=8)
def _warning(format: str, notes: tuple[Note, ...]) -> str:
    return "\n".join(f"{format}: {note}" for note in notes)


def notes_on(format: str, tools: Sequence[ToolDescriptor], strict: bool) -> Sequence[Note]:
    """What of these tools does not fit the format."""
    return format_named(format)._notes(tools, strict)


def read_calls(format: str | Format, reply: Any, find: Find) -> list[ToolRequest]:
    """Each call in a reply, in order, with whatever the export renamed put back."""
    return as_format(format)._read(reply, find)


def write_results(format: Format, answers: Sequence[Answer], reply: Any = None) -> list[Json]:
    """The provider's messages for the calls of a reply."""
    answers = [
        a._replace(result=with_files_capped(a.result, a.ran)) if a.result.attachments else a
        for a in answers
    ]
    return format._write(answers, reply) if answers else []


def with_files_capped(result: ToolResult, tool: ToolDescriptor | None) -> ToolResult:
    """The result without the text files that pass its tool's `max_output`."""
    if not result.attachments:
        return result
    from toolcrib._base.attachments import with_text_files_capped

    return with_text_files_capped(result, (tool._rules if tool else Rules()).max_output)
