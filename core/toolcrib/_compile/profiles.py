"""Profiles: named subsets, which narrow and never reveal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

from toolcrib._base.text import listing, nearest, quote
from toolcrib._catalog.descriptor import HOST, FormerName, ToolDescriptor
from toolcrib._compile.patterns import Names, fixed_start, is_pattern
from toolcrib._compile.selection import Selected
from toolcrib._config.config import Config
from toolcrib._config.keys import ProfileTable

Selections = Mapping[str, Sequence[Selected]]  # by plugin
SELECTORS = ("plugins", "categories", "tools")
_NOUNS = {"plugins": "plugin", "categories": "category", "tools": "tool", "exclude": "tool"}


class Known(NamedTuple):
    """What a profile may name: also what the rules drop, since another file may keep it."""

    plugins: Names
    categories: Names
    tools: Names
    renamed: Mapping[str, str]  # the final name for each declared name that is not one
    declared: Names  # those declared names
    complete: bool  # False where a plugin is away, so that not every tool is known
    companions: Sequence[str]

    def under(self, key: str) -> Names:
        """What the list with this key may name."""
        return {"plugins": self.plugins, "categories": self.categories}.get(key, self.tools)


def check_wanted(config: Config, wanted: str | None) -> None:
    if wanted is not None and wanted not in config.profiles:
        advice = (
            config.hint(wanted, config.profiles) or f"it has {listing(config.profiles) or 'none'}"
        )
        config.complain((), f"there is no profile {quote(wanted)}", advice)


def _known(
    config: Config, in_use: Iterable[str], selections: Selections, companions: Sequence[str]
) -> Known:
    every = [each for selected in selections.values() for each in selected]
    plugins = {HOST, *config.plugins, *in_use}
    away = plugins - selections.keys()
    mentioned = any(
        HOST in each.plugins for each in chain(*(each.values() for each in config.choices.values()))
    )
    if HOST not in config.plugins and not mentioned:
        away.discard(HOST)
    renamed = {each.declared.name: each.name for each in every if each.declared.name != each.name}
    return Known(
        Names(sorted(plugins)),
        Names(each.settled.category or each.declared.category for each in every),
        Names([each.name for each in every] + [n for each in every for n in each.former_finals]),
        renamed,
        Names(renamed),
        complete=not away,
        companions=companions,
    )


def check_profiles(
    config: Config,
    in_use: Iterable[str],
    selections: Selections,
    companions: Sequence[str],
    wanted: str | None,
) -> Known:
    """Add each entry of a profile that matches nothing to `config.problems`."""
    check_wanted(config, wanted)
    known = _known(config, in_use, selections, companions)
    for name, profile in config.profiles.items():
        for key, written in unmatched(profile, known):
            check_entry(config, ("profiles", name, key), written, known, key == "exclude")
    return known


def unmatched(table: ProfileTable, known: Known) -> Iterator[tuple[str, str]]:
    """Each entry of a table's lists that matches nothing, with the key of its list."""
    for key in _NOUNS:
        names = known.under(key)
        yield from ((key, each) for each in getattr(table, key) if not names.matching(each))


def check_entry(
    config: Config, keys: tuple[str, str, str], written: str, known: Known, guards: bool
) -> None:
    """Complain of such an entry, unless it is excused. It `guards` if it is to restrict a tool."""
    kind, name, key = keys[0].removesuffix("s"), keys[1], keys[2]
    is_tool = _NOUNS[key] == "tool"
    if is_tool and written in known.companions:
        return
    advice = _other_kind_of_name(kind, written, known) if is_tool else ""
    if advice or not is_excused(key, written, known, guards):
        cause = f"{kind} {quote(name)}: no {_NOUNS[key]} matches {quote(written)}"
        config.complain(keys, cause, advice or config.hint(written, known.under(key)))


def no_such_tool(config: Config, written: str, known: Known) -> str | None:
    """Advice for an entry of `may_call` that matches no tool. None if it does, or is excused."""
    if known.tools.matching(written) or written in known.companions:
        return None
    advice = _other_kind_of_name("grant", written, known)
    return None if not (advice or known.complete) else advice or config.hint(written, known.tools)


def _other_kind_of_name(kind: str, written: str, known: Known) -> str:
    """Advice for what names something that is here, but not as a profile names a tool."""
    if renamed := known.declared.matching(written):
        return f"a {kind} takes final names: {listing(known.renamed[each] for each in renamed)}"
    if written in known.categories:
        return "that is a category; this list takes tools, by name or by pattern"
    return ""


def is_excused(key: str, written: str, known: Known, guards: bool) -> bool:
    """It may name a tool of a plugin that is away.

    A near miss is not excused in an entry that `guards`, where it would leave a tool exposed.
    """
    if known.complete or key == "plugins":
        return False
    if not guards:
        return True
    names = known.under(key)
    if not is_pattern(written):
        return nearest(written, names, 0.8) is None
    start = fixed_start(written)
    starts = {name[: len(start) + more] for name in names for more in (-1, 0, 1)}
    return not start or nearest(start, starts, 0.8) is None


def narrow(descriptors: Sequence[ToolDescriptor], profile: ProfileTable) -> list[str]:
    """The names of the tools in one profile. For several profiles, use one `ToolIndex`."""
    return ToolIndex(descriptors).narrow(profile)


class Profiles(Mapping[str, frozenset[str]]):
    """The names of the tools in each profile, worked out when they are first wanted."""

    def __init__(self, tools: Iterable[ToolDescriptor], tables: Mapping[str, ProfileTable]) -> None:
        index = cache(lambda: ToolIndex(tuple(tools)))
        self._tables = tables
        self._names = cache(lambda name: frozenset(index().narrow(tables[name])))

    def __getitem__(self, name: str) -> frozenset[str]:
        return self._names(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


class ToolIndex:
    """Tools by all that a table may name, so that a table costs only as much as it selects."""

    def __init__(self, descriptors: Sequence[ToolDescriptor]) -> None:
        self._companions = [each for each in descriptors if each._added_by]
        self._tools = descriptors
        if self._companions:
            self._tools = [each for each in descriptors if not each._added_by]

    def narrow(self, profile: ProfileTable) -> list[str]:
        """The names in (plugins + categories + tools) - exclude. With none of the three, all.

        A companion comes with any tool that it serves. Only its exact name adds or excludes it.
        """
        excluded = self.named(profile.exclude, also_taken=True)
        tools = [each for each in self.chosen(profile) if each.name not in excluded]
        wanted = (
            each.name
            for each in self._companions
            if each.name in profile.tools
            or any(map(getattr(each._origin.source, "serves", bool), tools))
        )
        names = (each.name for each in tools)
        return [*names, *(each for each in wanted if each not in profile.exclude)]

    def chosen(self, table: ProfileTable) -> list[ToolDescriptor]:
        """The tools that a table selects, before its `exclude`."""
        if table.keys().isdisjoint(SELECTORS):
            return list(self._tools)
        places = self._places(table.tools, also_taken=table.restricts)
        places.update(place for each in table.plugins for place in self._plugins.matching(each))
        places.update(p for each in table.categories for p in self._categories.matching(each))
        return [self._tools[place] for place in sorted(places)]

    def named(self, patterns: Sequence[str], also_taken: bool) -> set[str]:
        """The tools that a list stands for, also by their former names.

        A former name that another tool has now counts only in a list that restricts: `also_taken`.
        """
        return {self._tools[place].name for place in self._places(patterns, also_taken)}

    def _places(self, patterns: Sequence[str], also_taken: bool) -> set[int]:
        places: set[int] = set()
        for written in patterns:
            former = self._former if also_taken else self._free
            places.update(map(self._names.place, self._names.matching(written)))
            places.update(former.matching(written))
        return places

    @cached_property
    def _names(self) -> Names:
        return Names([tool.name for tool in self._tools])

    @cached_property
    def _plugins(self) -> _Places:
        return _Places((tool.plugin, at) for at, tool in enumerate(self._tools))

    @cached_property
    def _categories(self) -> _Places:
        return _Places((tool.category, at) for at, tool in enumerate(self._tools))

    @cached_property
    def _renames(self) -> list[tuple[FormerName, int]]:
        return [(old, at) for at, tool in enumerate(self._tools) for old in tool._former_names]

    @cached_property
    def _former(self) -> _Places:
        return _Places((old.name, at) for old, at in self._renames)

    @cached_property
    def _free(self) -> _Places:
        return _Places((old.name, at) for old, at in self._renames if not old.is_taken)


class _Places:
    """Where the tools stand that have each name."""

    def __init__(self, pairs: Iterable[tuple[str, int]]) -> None:
        self._places: dict[str, list[int]] = {}
        for name, place in pairs:
            self._places.setdefault(name, []).append(place)
        self._names = Names(self._places)

    def matching(self, written: str) -> list[int]:
        return [place for name in self._names.matching(written) for place in self._places[name]]


def any_matches(patterns: Iterable[str], *names: str) -> bool:
    among = Names(names)
    return any(among.matching(written) for written in patterns)


def takes_whole(table: ProfileTable, plugin: str, category: str) -> bool:
    """Whether it selects a tool of this plugin and category, whatever the tool's name."""
    return (
        table.keys().isdisjoint(SELECTORS)
        or any_matches(table.plugins, plugin)
        or any_matches(table.categories, category)
    )
