"""Which tables apply to each tool of one plugin, and which tools are kept."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from toolcrib._base.declaration import Declaration
from toolcrib._base.text import listing, quote
from toolcrib._base.values import KeyPath
from toolcrib._catalog.forwarded import method_of
from toolcrib._compile.names import portable_name
from toolcrib._compile.patterns import Names, is_pattern
from toolcrib._config.config import Config, lock_beside, newer_than
from toolcrib._config.keys import PluginTable, ToolTable
from toolcrib._config.rules import CALL_RULES, Rules

_STRICTER_VALUE = {"enabled": False, "visibility": "hidden", "read_only": False}


class Match(NamedTuple):
    """A table under `tools` whose name or pattern matches a tool."""

    keys: KeyPath
    table: ToolTable


class Selected(NamedTuple):
    """One declared tool, with all that the file says about it."""

    declared: Declaration
    name: str  # the final one
    matches: Sequence[Match]  # the nearest last
    settled: ToolTable  # those laid over what it inherits; one object for tools with the same
    rules: Rules  # the call rules among `settled`
    kept: bool
    former_names: tuple[str, ...] = ()  # as declared, without those that other tools have now
    former_finals: tuple[str, ...] = ()  # the final name that each former one gave

    def is_named(self, key: object) -> bool:
        """Whether a table under this key is the tool's own, and not a pattern's."""
        return key == self.declared.name or key in self.former_names


def select(
    config: Config,
    plugin: str,
    declarations: Sequence[Declaration],
    locked: bool = False,
    left_out: Sequence[str] = (),
) -> list[Selected]:
    """Match a plugin's tables to its tools. One that matches nothing goes to `config.problems`.

    `left_out` are the plugin's warnings, one of which may say why a tool is not there.
    """
    table = config.plugin(plugin)
    declarations = [each for each in declarations if not (each.hidden and method_of(each))]
    names = Names(each.name for each in declarations)
    renames = None
    if any(each.former_names for each in declarations):
        renames = Renames(table, declarations, names)
    matches: dict[str, list[Match]] = {}
    for key in sorted(table.tools, key=names.__contains__):  # patterns in their order, then names
        match = Match(("plugins", plugin, "tools", key), table.tools[key])
        matched = names.matching(key)
        for name in matched:
            matches.setdefault(name, []).append(match)
        matched += renames.matching(key) if renames else ()
        if not matched and not match.table.optional:
            _no_such_tool(config, plugin, match.keys, key, names, locked, left_out)
        if (
            matched
            and match.table.params
            and key not in names
            and is_pattern(key)
            and not match.table.optional
        ):
            _check_parameters(config, match, (declarations[names.place(n)] for n in matched))
    only = set(names) if table.only is None else set()
    for written in table.only or ():
        matched = names.matching(written) + (renames.matching(written) if renames else [])
        only.update(matched)
        if not matched:
            _no_such_tool(
                config, plugin, ("plugins", plugin, "only"), written, names, locked, left_out
            )
    inherited = ToolTable().overlaid(config.catalog, "catalog").overlaid(table, "plugin")
    usual, prefix = inherited.call_rules(), table.prefix
    selected = []
    laid: dict[tuple[object, ...], tuple[ToolTable, Rules]] = {(): (inherited, usual)}
    for declared in declarations:
        own = matches.get(declared.name, ())
        tables: tuple[object, ...] = tuple([each.keys for each in own]) if own else ()
        if renames and declared.former_names:
            own, tables = renames.matches(plugin, declared, own, inherited), (id(declared),)
        if tables not in laid:
            settled = _laid(inherited, own)
            laid[tables] = settled, settled.call_rules()
        settled, rules = laid[tables]
        name = portable_name(settled.name or prefix + declared.name)
        kept = declared.name in only and settled.enabled
        tool = Selected(declared, name, own, settled, rules, kept)
        if renames and declared.former_names:
            finals = {portable_name(settled.name or prefix + old) for old in declared.former_names}
            tool = tool._replace(
                former_names=renames.free(declared), former_finals=tuple(sorted(finals - {name}))
            )
        selected.append(tool)
    return selected


def _check_parameters(config: Config, match: Match, tools: Iterable[Declaration]) -> None:
    """Under a pattern, some tool must have each parameter that `params` names."""
    from toolcrib._schema.edit import parameter_schemas
    from toolcrib._schema.refs import expand
    from toolcrib._schema.walk import SchemaError

    known: dict[str, object] = {}
    for tool in tools:
        with suppress(SchemaError, AttributeError, TypeError):  # curating it names the damage
            known |= parameter_schemas(expand(tool.parameters.thaw()))
        if known.keys() >= match.table.params.keys():
            return
    for name in (name for name in match.table.params if name not in known):
        cause = f"no tool matching {quote(match.keys[-1])} has a parameter {quote(name)}"
        advice = config.hint(name, known) or f"they have {listing(known) or 'none'}"
        config.complain((*match.keys, "params", name), cause, advice)
        config.doubtful.add((*match.keys, "params", name))


def _no_such_tool(
    config: Config,
    plugin: str,
    keys: KeyPath,
    written: str,
    names: Names,
    locked: bool,
    left_out: Sequence[str],
) -> None:
    what = f"matching {quote(written)}" if is_pattern(written) else quote(written)
    advice = _why_left_out(written, left_out) or config.hint(written, names)
    if not advice and len(config.problems) < 100:
        advice = f"it declares {listing(names) or 'none'}"
        advice += f"\n  {newer_than(lock_beside(config.shown))}" if locked else ""
    config.complain(keys, f"plugin {quote(plugin)} has no tool {what}", advice)


def _why_left_out(written: str, warnings: Sequence[str]) -> str:
    """The plugin's warning that names this tool. One that quotes the name is the likeliest."""
    naming = [text for text in warnings if quote(written) in text] or [
        text for text in warnings if Names(re.findall(r"[\w-]+", text)).matching(written)
    ]
    return f"the plugin says: {naming[0]}" if naming else ""


class Renames:
    """The former names in one plugin. One that another of its tools has now is *taken*."""

    def __init__(self, table: PluginTable, declarations: Sequence[Declaration], live: Names):
        self._table, self._live = table, live
        self._places = {key: place for place, key in enumerate(table.tools)}
        self._owners: dict[str, list[str]] = {}
        for declared in declarations:
            for former in declared.former_names:
                self._owners.setdefault(former, []).append(declared.name)
        self._former = Names(self._owners)
        self._keys: dict[str, list[str]] = {}  # of the tables that match each former name
        for key in table.tools:
            for former in self._former.matching(key):
                self._keys.setdefault(former, []).append(key)

    def matching(self, written: str) -> list[str]:
        """The tools that `written` stands for by a former name that is not taken."""
        free = (name for name in self._former.matching(written) if name not in self._live)
        return [owner for name in free for owner in self._owners[name]]

    def free(self, declared: Declaration) -> tuple[str, ...]:
        return tuple(name for name in declared.former_names if name not in self._live)

    def matches(
        self, plugin: str, declared: Declaration, own: Sequence[Match], inherited: ToolTable
    ) -> list[Match]:
        """All the tables of a tool, given those that match its name. The nearest is last."""

        def match(key: str) -> Match:
            return Match(("plugins", plugin, "tools", key), self._table.tools[key])

        name, free = declared.name, self.free(declared)
        current = {str(each.keys[-1]) for each in own}
        earlier = {key for former in free for key in self._keys.get(former, ())}
        # Patterns come in their order, then former names, then today's.
        keys = sorted(current | earlier, key=lambda k: (k == name, k in free, self._places[k]))
        before = _laid(ToolTable(), [match(key) for key in keys if key in earlier])
        found = [
            match(key) if key in earlier or key == name else _not_loosening(match(key), before)
            for key in keys
        ]
        if name not in self._table.tools:  # a table of its own says that the operator has decided
            taken = (former for former in declared.former_names if former not in free)
            others = {key for former in taken for key in self._keys.get(former, ())} - {*keys}
            ordered = sorted(others, key=lambda key: (key in self._live, self._places[key]))
            now = _laid(inherited, found)
            found += filter(lambda m: m.table, (_restrictions(match(k), now) for k in ordered))
        return found


def _laid(table: ToolTable, matches: Sequence[Match]) -> ToolTable:
    for match in matches:
        table = table.overlaid(match.table, "tool")
    return table


def _not_loosening(match: Match, before: ToolTable) -> Match:
    """A pattern that only the new name matches, without what would undo the old name's tables."""
    kept = {k: v for k, v in match.table.items() if k not in before or not _loosens(k, v, before)}
    return match._replace(table=ToolTable(**kept))


def _restrictions(match: Match, now: ToolTable) -> Match:
    """Of a table that belongs to another tool now, only what restricts."""
    restricting = {"pin", "params", *_STRICTER_VALUE, *CALL_RULES} - {"select", "always_in_view"}
    kept = {k: v for k, v in match.table.items() if k in restricting and not _loosens(k, v, now)}
    return match._replace(table=ToolTable(**kept))


def _loosens(key: str, value: Any, than: ToolTable) -> bool:
    other = than._asdict()[key]
    if key in _STRICTER_VALUE:
        return bool(value not in (other, _STRICTER_VALUE[key]))
    rule = CALL_RULES.get(key)
    if rule is None or rule.adds_up or key == "select":
        return False
    return bool(rule.stricter(other, value) != value)
