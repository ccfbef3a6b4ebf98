"""What the built-in formats share. An export imports nothing that only a call needs."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from toolcrib._base.collector import collector_paused
from toolcrib._base.errors import CompileError
from toolcrib._base.frozen import FrozenJson
from toolcrib._base.text import quote
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._catalog.formats import (
    Answer,
    Export,
    Find,
    Format,
    Json,
    Note,
    ToolRequest,
)
from toolcrib._schema.walk import Schema, nodes
from toolcrib_providers.limits import COMMON_FILES, COMMON_IMAGES, Deferral, FileLimits, Strictness
from toolcrib_providers.portable import Lost, portable
from toolcrib_providers.replies import Unread, explained

if TYPE_CHECKING:
    from toolcrib._base.results import Attachment, ToolResult

_IF_FREEZABLE = suppress(ValueError)  # a subclass of `str` is not


class Provider(Format):
    """A format that is held to what its provider takes, in schemas, replies and attachments."""

    tool_names = r"[A-Za-z0-9_-]{1,64}"
    most_tools: int | None = None  # not counting those that are deferred
    any_schema = False  # it takes JSON Schema whole, so nothing is rewritten
    plain_keys = False  # property names must match `keys.PLAIN`
    plain_patterns = False  # regular expressions must pass `prose.is_taken`
    strictness: Strictness | None = None
    deferral: Deferral | None = None
    examples_key: str | None = None  # where an entry takes examples of its arguments
    images = COMMON_IMAGES  # `write_results` expects results that are held to these
    files = COMMON_FILES
    whole_reply = "one whole request"  # what to pass, for an error's advice

    @abstractmethod
    def entry(self, tool: ToolDescriptor, description: str, schema: Schema, strict: bool) -> Json:
        """One tool, with the description and the schema that the provider takes."""

    def gather(self, entries: list[Json]) -> list[Json]:
        """A request's `tools`, from the entries."""
        return entries

    def fitted(self, answer: Answer, reply: Any) -> ToolResult:
        """The result, with only what its receiver takes. `reply` may be None."""
        return answer.result

    def write_tools(self, tools: Sequence[ToolDescriptor]) -> list[Json]:
        return self._export(tools, strict=False, defer=False).entries

    def _notes(self, tools: Sequence[ToolDescriptor], strict: bool) -> Sequence[Note]:
        """What does not fit, however a host spreads strict tools over its requests."""
        rules = self.strictness if strict else None
        return Exporter(self, rules, keeps_entries=False).export(tools).notes

    @property
    def _defers(self) -> bool:
        return self.deferral is not None

    def _export(self, tools: Sequence[ToolDescriptor], strict: bool, defer: bool) -> Export:
        if defer and self.deferral is None:
            return super()._export(tools, strict, defer)  # which refuses
        exporter = Exporter(self, self.strictness if strict else None)
        return exporter.export(tools, self.deferral if defer else None)

    def _read(self, reply: Any, find: Find) -> list[ToolRequest]:
        from toolcrib_providers import unread

        if not unread.is_reply(reply):
            raise TypeError(
                f"expected {self.name}'s reply, as its SDK's object or a dict; got {reply!r:.60}\n"
                f"  pass {self.whole_reply}"
            )
        try:
            calls = super()._read(reply, find)
            if not calls:  # calls must not go unanswered with nothing to say why
                unread.refuse_other_formats(self.name, reply)
                unread.refuse_any_call(reply, find)
        except Unread as why:
            raise ValueError(
                f'the format "{self.name}" cannot read the calls in this reply, because {why}\n'
                f"  pass {self.whole_reply}"
            ) from None
        if self.deferral and self.deferral.awaits_search and self.deferral.awaits_search(reply):
            unread.warn_of_search(self.name)
        if not self.plain_keys:
            return calls
        from toolcrib_providers.keys import restored_call

        return [restored_call(each, find(each.name)) for each in calls]

    def _write(self, answers: Sequence[Answer], reply: Any) -> list[Json]:
        calls, results, has_files = [], [], False
        for each in answers:
            result = self.fitted(_explained(each) if each.result.error else each, reply)
            calls.append(each.call)
            results.append(result)
            has_files |= bool(result.attachments)
        if has_files:
            from toolcrib_providers.attachments import all_showable

            results = all_showable(results, self.images, self.files)
        return self.write_results([*zip(calls, results, strict=True)])


def _explained(answer: Answer) -> Answer:
    result = explained(answer.call, answer.result)
    return answer if result is answer.result else answer._replace(result=result)


class Exporter:
    """Writes the tools of one request, which share its limits.

    Each descriptor keeps what was written for it, so any subset or view finds it again.
    Without `keeps_entries` only the notes count, and each tool is taken as if it were alone.
    """

    def __init__(
        self, format: Provider, strictness: Strictness | None, keeps_entries: bool = True
    ) -> None:
        self._format, self._strictness = format, strictness
        self._shared = strictness.for_a_request if strictness and keeps_entries else {}
        self._keeps_entries = keeps_entries
        self._write = self._kept_entry if keeps_entries else self._notes_alone
        self._spent: Counter[str] = Counter()
        self.notes: list[Note] = []

    def export(self, tools: Sequence[ToolDescriptor], deferral: Deferral | None = None) -> Export:
        _check_names(tools, self._format)
        if deferral is None:
            self._check_count(len(tools), "tools", self._format.most_tools)
        with collector_paused():
            entries = [self._write(tool) for tool in tools]
        if deferral:
            entries = self._deferred(tools, entries, deferral)
            deferred = sum("defer_loading" in entry for entry in entries)
            self._check_count(deferred, "deferred tools", deferral.most_deferred)
            self._check_count(len(entries) - deferred, "loaded tools", self._format.most_tools)
        return Export(self._format.gather(entries), self.notes)

    def _deferred(
        self, tools: Sequence[ToolDescriptor], entries: list[Json], deferral: Deferral
    ) -> list[Json]:
        """The entries, deferred unless they are `always_in_view`, and then the search tool."""
        loaded = [
            tool._rules.always_in_view or tool.name in deferral.never_deferred for tool in tools
        ]
        if all(loaded):
            return entries  # OpenAI refuses a search tool that has nothing to find
        if any(tool.name == deferral.search_name for tool in tools):
            raise CompileError(
                f"{self._format.name} needs the name {quote(deferral.search_name)} for its own "
                "tool search, but a tool has that name\n  rename that tool in tools.toml"
            )
        marked = (
            entry if is_loaded else {**entry, "defer_loading": True}
            for is_loaded, entry in zip(loaded, entries, strict=True)
        )
        # Hosts put `cache_control` on the last entry, and Anthropic refuses it on a deferred one.
        return [*marked, dict(deferral.search_entry)]

    def _check_count(self, count: int, what: str, most: int | None) -> None:
        if most is not None and count > most:
            message = (
                f"{count:,} {what} are more than the {most:,} that one request "
                "takes; narrow the catalogue with a profile, or use search mode"
            )
            self.notes.append(Note("refused", None, (), message))

    def _kept_entry(self, tool: ToolDescriptor) -> Json:
        memo, format, is_strict = tool._memo, self._format, self._strictness is not None
        counts = memo.get((format, "counts")) if self._shared else None
        exceeded = counts and self._exceeded(counts)
        if kept := memo.get((format, is_strict, exceeded)):
            entry: Json = kept[0].thaw()
            self.notes += kept[1]
        else:
            first = len(self.notes)
            entry = self._checked_entry(tool)
            counts = memo.get((format, "counts")) if self._shared else None
            exceeded = counts and self._exceeded(counts)
            with _IF_FREEZABLE:
                memo[format, is_strict, exceeded] = FrozenJson(entry), tuple(self.notes[first:])
        if counts and not exceeded:
            self._spent.update(counts)
        return entry

    def _notes_alone(self, tool: ToolDescriptor) -> Json:
        """Formats that take the same schemas have the same notes."""
        format, first = self._format, len(self.notes)
        key = id(self._strictness), format.plain_keys, format.plain_patterns
        if format.any_schema:
            return {}
        if key in tool._memo:
            self.notes += tool._memo[key]
        else:
            self._checked_entry(tool)
            tool._memo[key] = tuple(self.notes[first:])
        return {}

    def _exceeded(self, counts: dict[str, int]) -> str | None:
        """The limit of a request that one more tool with these counts would pass."""
        for what, most in self._shared.items():
            if self._spent[what] + counts[what] > most:
                return what
        return None

    def _checked_entry(self, tool: ToolDescriptor) -> Json:
        try:
            return self._entry(tool)
        except Exception:
            from toolcrib._schema.drafts import flaw_in

            if flaw := flaw_in(tool.parameters) or flaw_in(tool.output_schema or {}):
                problem = f"tool {quote(tool.name)}: its schema {flaw}\n  run `toolcrib lock`"
                raise CompileError(problem) from None
            raise

    def _entry(self, tool: ToolDescriptor) -> Json:
        description = tool.description
        if self._format.any_schema:
            return self._format.entry(tool, description, tool.parameters, False)
        schema, lost = self._portable(tool)
        if lost:
            from toolcrib_providers.strict import sentence, with_words

            description = with_words(description, ("The arguments: " + sentence(*x) for x in lost))
            for keyword, _ in lost:
                message = f"{keyword} is not taken here, so it moves into the description"
                self.notes.append(Note("lost", tool.name, (), message))
        if self._format.plain_keys:
            schema = self._with_plain_keys(tool, schema)
        strict = self._strictness and self._strict(tool, schema, lost, self._strictness)
        if self._format.plain_patterns and not strict and tool._parameters.may_hold("pattern"):
            schema = self._with_plain_patterns(tool, schema)
        if not self._keeps_entries:
            return {}
        entry = self._format.entry(tool, description, strict or schema, bool(strict))
        if (key := self._format.examples_key) and (examples := tool._examples):
            from toolcrib_providers.keys import fitting_examples

            if examples := fitting_examples(examples, tool._parameters, strict or schema):
                entry[key] = examples
        return entry

    def _portable(self, tool: ToolDescriptor) -> tuple[Schema, Lost]:
        """An entry needs a schema of its own. The notes of all formats can read the same one."""
        if self._keeps_entries:
            return portable(tool._parameters)
        if portable not in tool._memo:
            tool._memo[portable] = portable(tool._parameters)
        shared: tuple[Schema, Lost] = tool._memo[portable]
        return shared

    def _with_plain_patterns(self, tool: ToolDescriptor, schema: Schema) -> Schema:
        from toolcrib_providers.strict import in_words, refused_places

        places = dict.fromkeys(refused_places(schema))
        message = "its pattern is not taken, so it moves into the description"
        self.notes += (Note("lost", tool.name, place, message) for place in places)
        return in_words(schema) if places else schema

    def _with_plain_keys(self, tool: ToolDescriptor, schema: Schema) -> Schema:
        from toolcrib_providers.keys import plain_names, rename

        names = plain_names(schema)
        if not names:
            return schema
        for steps, node in nodes(schema):
            within = tuple(b for a, b in pairwise(steps) if a == "properties")
            for name in filter(names.__contains__, node.get("properties", ())):
                message = f"this name is not taken, so it is sent as {quote(names[name])}"
                self.notes.append(Note("lost", tool.name, (*within, name), message))
        return rename(schema, names)

    def _strict(
        self, tool: ToolDescriptor, schema: Schema, lost: Lost, rules: Strictness
    ) -> Schema | None:
        from toolcrib_providers.strict import NotStrict, Stricter, measure

        stricter = Stricter(rules, has_words=self._keeps_entries)
        try:
            strict = stricter.root(schema, lost)
            counts = measure(strict) if rules.for_each_tool or self._shared else {}
            for what, most in rules.for_each_tool.items():
                if counts[what] > most:
                    raise NotStrict((), f"it has more than {most:,} {what}")
            if self._shared:
                shared = {what: counts[what] for what in self._shared}
                tool._memo[self._format, "counts"] = shared
                if full := self._exceeded(shared):
                    raise NotStrict((), f"one request takes only {self._shared[full]} {full}")
        except NotStrict as refusal:
            message = f"not strict, because {refusal.reason}"
            self.notes.append(Note("refused", tool.name, refusal.path, message))
            return None
        for path, keyword in stricter.described:
            message = f"strict mode cannot carry {keyword}; the executor enforces it"
            self.notes.append(Note("described", tool.name, path, message))
        return strict


def _check_names(tools: Sequence[ToolDescriptor], format: Provider) -> None:
    fits = re.compile(format.tool_names).fullmatch
    refused = [
        f"{format.name} refuses the tool name {quote(tool.name)}: it must match {format.tool_names}"
        "\n  rename the tool, or pass it to toolcrib.compile(tools=…), which mends names"
        for tool in tools
        if not fits(tool.name)
    ]
    if refused:
        raise CompileError(*refused)


def text_of(result: ToolResult) -> str:
    """A result's text, never blank: providers refuse that."""
    return result.content if result.content.strip() else "(no output)"


def parts(result: ToolResult, files: FileLimits = COMMON_FILES) -> tuple[str, list[Attachment]]:
    """Text, never blank, and the attachments that any provider takes. The text names others."""
    from toolcrib_providers.attachments import all_showable

    (shown,) = all_showable([result], COMMON_IMAGES, files)
    return text_of(shown), list(shown.attachments)


def base64(file: Attachment) -> str:
    from base64 import b64encode

    return b64encode(file.data).decode()


def data_url(file: Attachment) -> str:
    return f"data:{file.media_type};base64,{base64(file)}"
