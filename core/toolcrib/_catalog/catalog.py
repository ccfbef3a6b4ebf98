"""The frozen catalogue, of which everything else is a view."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, runtime_checkable

from toolcrib._base.errors import CompileError, DuplicateToolError
from toolcrib._base.features import part
from toolcrib._base.text import quote
from toolcrib._catalog.descriptor import ToolDescriptor

if TYPE_CHECKING:
    from toolcrib._catalog.formats import Format

MAX_TOOLS = 100_000


@runtime_checkable
class ToolRegistryLike(Protocol):
    """What `ToolCatalog.from_registry` needs."""

    def all_tools(self) -> Iterable[Any]:
        """Every tool, hidden ones too."""

    def get_registration(self, name: str) -> Any:
        """None, or a record that may carry `category` and `visible_to_agents`."""


class ToolCatalog:
    """Tools in a fixed order, each name once. Nothing that it hands out can change it.

    `len`, iteration and `in` count hidden tools too; the views for a model do not.
    """

    __slots__ = ("_descriptors", "_index", "_positions", "_profiles", "_whole", "problems")
    _descriptors: tuple[ToolDescriptor, ...]
    _positions: dict[str, int]
    _profiles: Mapping[str, frozenset[str]]  # the tools of each, also those that a subset lacks
    _index: object  # made by the first search
    _whole: ToolCatalog | None  # for a subset, the catalogue whose index it searches
    problems: tuple[str, ...]
    """Why each plugin that was skipped was skipped."""

    def __init__(
        self, descriptors: Iterable[ToolDescriptor] = (), problems: Iterable[str] = ()
    ) -> None:
        ordered = tuple(islice(descriptors, MAX_TOOLS + 1))
        check_size(len(ordered))
        positions: dict[str, int] = {}
        clashes = []
        for place, descriptor in enumerate(ordered):
            if not isinstance(descriptor, ToolDescriptor):
                kind = type(descriptor).__name__
                raise TypeError(f"a {kind} is not a ToolDescriptor; use ToolCatalog.from_tools")
            if (first := positions.setdefault(descriptor.name, place)) != place:
                clashes.append(clash(descriptor.name, ordered[first].plugin, descriptor.plugin))
        if clashes:
            raise DuplicateToolError(*clashes)
        object.__setattr__(self, "_descriptors", ordered)
        object.__setattr__(self, "_positions", positions)
        object.__setattr__(self, "_profiles", {})
        object.__setattr__(self, "_whole", None)
        object.__setattr__(self, "problems", tuple(problems))

    @classmethod
    def from_tools(cls, tools: Iterable[Any]) -> ToolCatalog:
        """A catalogue of functions and tool objects, with their names as they are."""
        from toolcrib._declare.members import flatten

        return cls(_describe_all((tool, None) for tool in flatten(tools)))

    @classmethod
    def from_registry(cls, registry: ToolRegistryLike) -> ToolCatalog:
        """The same from a registry, which may give each tool a category or hide it."""
        from toolcrib._declare.live import name_of

        tools = registry.all_tools()
        return cls(_describe_all((t, registry.get_registration(name_of(t))) for t in tools))

    def get(self, name: str) -> ToolDescriptor | None:
        """The descriptor of this name, hidden or not."""
        position = self._positions.get(name)
        return None if position is None else self._descriptors[position]

    def visible_descriptors(self) -> tuple[ToolDescriptor, ...]:
        """Those that a model may see, in order."""
        return tuple(each for each in self._descriptors if each.visibility == "visible")

    def manifest_entries(self) -> tuple[str, ...]:
        """One line, `name: summary`, for each visible tool."""
        return tuple(each.manifest_entry for each in self.visible_descriptors())

    def export(
        self, format: str | Format, strict: bool = False, *, defer: bool = False
    ) -> list[Any]:  # a list of `dict` would not fit the SDKs' `TypedDict` parameters
        """The visible tools as a request's `tools`: plain JSON data, the caller's own.

        Args:
            format: `openai`, `openai-responses`, `anthropic`, `gemini`, `bedrock`, `mcp`, one
                that an installed package adds, or an instance of your own `Format`.
            strict: Use the provider's strict mode. A warning names each tool that cannot.
            defer: Add the provider's own tool search, and leave it to load each tool that is not
                `always_in_view`. Only `anthropic` and `openai-responses` have one.

        Raises:
            ValueError: There is no such format, or it cannot defer.
        """
        from toolcrib._catalog.formats import as_format, export

        return export(self.visible_descriptors(), as_format(format), strict, defer=defer)

    def search(
        self, query: str, limit: int = 5, *, semantic: bool | None = None
    ) -> tuple[ToolDescriptor, ...]:
        """The visible tools that fit a query, best first.

        Args:
            query: What is to be done, or a tool's name.
            limit: The most to give.
            semantic: Rank by meaning too. By default, if `tools.toml` names a `search_model`.
        """
        names = part("catalog.search")(self, self._whole or self, query, limit, semantic)
        return tuple(self._descriptors[self._positions[name]] for name in names)

    def resolve(self, names: Iterable[str]) -> tuple[Any, ...]:
        """The live tools of these names, for the host: hidden ones too, and under no rule."""
        return tuple(each.tool for each in self._pick(names))

    def subset(self, names: Iterable[str]) -> ToolCatalog:
        """A catalogue of the tools of these names, with every rule kept."""
        part = ToolCatalog(self._pick(names), self.problems)
        object.__setattr__(part, "_whole", self._whole or self)
        part._set_profiles(self._profiles)
        return part

    def _set_profiles(self, profiles: Mapping[str, frozenset[str]]) -> None:
        object.__setattr__(self, "_profiles", profiles)

    def _pick(self, names: Iterable[str]) -> list[ToolDescriptor]:
        if isinstance(names, str):
            raise TypeError(f"expected a list of names, not one string: write [{names!r}]")
        positions = {self._positions[name] for name in names if name in self._positions}
        return [self._descriptors[position] for position in sorted(positions)]

    def __len__(self) -> int:
        return len(self._descriptors)

    def __iter__(self) -> Iterator[ToolDescriptor]:
        return iter(self._descriptors)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._positions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolCatalog) and self._descriptors == other._descriptors

    def __hash__(self) -> int:
        return hash(self._descriptors)

    def __reduce__(self) -> tuple[Any, ...]:
        return ToolCatalog, (self._descriptors, self.problems), dict(self._profiles)

    __setstate__ = _set_profiles

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a ToolCatalog cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a ToolCatalog cannot be changed")

    def __repr__(self) -> str:
        return f"<ToolCatalog of {len(self)} tools>"


def check_size(count: int) -> None:
    if count > MAX_TOOLS:
        raise CompileError(f"there are more tools than the limit of {MAX_TOOLS:,} in a catalogue")


def clash(name: str, first: str, second: str) -> str:
    return f"two tools are named {quote(name)}: one from {quote(first)}, one from {quote(second)}"


def _describe_all(registered: Iterable[tuple[Any, Any]]) -> list[ToolDescriptor]:
    descriptors: list[ToolDescriptor] = []
    problems: list[str] = []
    for tool, registration in registered:
        check_size(len(descriptors) + 1)
        try:
            descriptors.append(ToolDescriptor.from_tool(tool, registration))
        except CompileError as error:
            problems += error.problems
    if problems:
        raise CompileError(*problems)
    return descriptors


def instructions_of(tools: Iterable[ToolDescriptor]) -> dict[str, str]:
    """The instructions of each plugin that has a visible tool among these, by its name."""
    return {
        tool.plugin: text
        for tool in tools
        if tool.visibility == "visible"
        and (text := getattr(tool._origin.source, "instructions", None))
    }
