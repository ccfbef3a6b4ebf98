"""Who decided each fact of a tool. The values are the descriptor's: only their source is found."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from toolcrib._base.declaration import FIELDS, as_json
from toolcrib._base.text import quote
from toolcrib._base.values import KeyPath
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._compile.curate import insists_on_approval
from toolcrib._compile.patterns import Names
from toolcrib._compile.profiles import narrow
from toolcrib._compile.selection import Selected
from toolcrib._config.config import Config
from toolcrib._config.extends import forbids
from toolcrib._config.keys import ParamTable, ProfileTable, ToolTable, shape_at
from toolcrib._config.layer import toml_key
from toolcrib._config.record import Key, Record, Table, Tables
from toolcrib._config.rules import CALL_RULES, Narrowing, Rule, Rules
from toolcrib._schema.edit import parameter_schemas
from toolcrib._schema.refs import thaw_expanded
from toolcrib_review import change
from toolcrib_review.review import Entry, features_say

AUTHOR = "its author"
DEFAULT = "the default"
PORTABLE = "the providers' rules for names"

# The other call rules are shown only where the file sets them.
_SHOWN_AT_DEFAULT = (
    *("approval", "timeout", "max_output", "rate_limit"),
    *("mask_errors", "always_in_view", "audit_arguments"),
)
# An inherited rule that the compiler drops for some tools.
_NOT_FOR = {"cache": "a tool that writes", "retries": "a tool that writes and is not idempotent"}
_BY_THE_NEAREST = ("description", "name", "default", "from")  # of a parameter's keys
_OF_A_RULE = ("action", "when", "approvers", "message", "total.of", "total.over", "total.per")


class Claim(NamedTuple):
    """A value that the file, the author or a default gives for a fact."""

    value: str
    by: str  # a file and line, or who else
    keys: KeyPath = ()  # where in the file; empty if the file did not say it


class Fact(NamedTuple):
    key: str
    value: str
    decided: Claim
    overruled: tuple[Claim, ...] = ()  # nearest first
    merged: tuple[Claim, ...] = ()  # what adds to the value, where the nearest does not replace it


def facts(config: Config, entry: Entry) -> Iterator[Fact]:
    """Each fact of a tool. For a dropped one: why it is, and what its author said."""
    tool, declared = entry.descriptor, entry.declared
    if tool is None:
        yield from _dropped(config, entry)
        if not declared.error:
            yield settled("description", [Claim(shown(declared.description), AUTHOR)])
        return
    yield _name(config, entry)
    for key in ("description", "category", "read_only"):
        claims = [*_said(config, entry, key), Claim(shown(getattr(declared, key)), AUTHOR)]
        yield settled(key, claims, shown(getattr(tool, key)))
    for key, said in authors_facts(tool).items():
        yield settled(key, [Claim(shown(said or True), AUTHOR)])
    yield _rule(config, entry, ToolTable.visibility, tool.visibility, declared.hidden)
    for name in dict.fromkeys([*CALL_RULES, *entry.selected.settled]):
        if name not in _SHOWN_AT_DEFAULT and name not in entry.selected.settled:
            continue
        rule = ToolTable._field(name)
        if (
            not isinstance(rule, Key)
            or rule.compare == "effect"
            or rule is ToolTable.ignore_warnings
        ):
            continue
        value, written = rule.of(tool._rules), rule.of(entry.selected.rules)
        if rule.adds_up:
            yield from _each_table(name, _said(config, entry, name))
        elif rule.is_secret or not isinstance(rule, Rule):
            yield settled(name, _said(config, entry, name))
        elif name in _NOT_FOR and value != written:
            text = f"{shown(written)}, which does not apply to {_NOT_FOR[name]}"
            yield settled(name, _said(config, entry, name), text)
        else:
            by_author = rule is Rules.approval and insists_on_approval(entry.selected)
            yield _rule(config, entry, rule, value, by_author)
    yield from _risks(config, entry, tool)
    yield from _parameters(config, entry, tool)


def risks(tool: ToolDescriptor, selected: Selected) -> dict[str, Any]:
    """Its `sends_to` and `destructive`, as the file and its author settle them."""
    return dict(features_say("risks", tool, selected))


def _risks(config: Config, entry: Entry, tool: ToolDescriptor) -> Iterator[Fact]:
    for key, value in risks(tool, entry.selected).items():
        said, declared = _said(config, entry, key), getattr(entry.declared, key)
        author = [] if declared in (None, ()) else [Claim(shown(declared), AUTHOR)]
        if not (claims := [*said, *author]):
            continue
        if key == "sends_to" and not (said and entry.selected.is_named(said[0].keys[-2])):
            yield Fact(key, shown(value), claims[0], merged=tuple(claims[1:]))
        else:
            claims.sort(key=lambda claim: key == "destructive" and claim.value != shown(value))
            yield settled(key, claims, shown(value))


def authors_facts(tool: ToolDescriptor) -> dict[str, Any]:
    """The fields of its declaration that are shown as they are, where it has them."""
    shown_as_is = (name for name, traits in FIELDS.items() if traits.change)
    plain = as_json(tool._declared, shown_as_is) | {"examples": tool._examples or None}
    return {key: value for key, value in plain.items() if value is not None}


def stated(config: Config, keys: KeyPath, table: Record) -> Iterator[tuple[KeyPath, list[Claim]]]:
    """Each key that is written in a table or inside it, but for those whose effect is shown."""
    for name, value in table.items():
        key, path = table._field(name), (*keys, name)
        if isinstance(key, Table):
            yield from stated(config, path, value)
        elif key is None or key.compare == "effect" or key is ToolTable._field(name):
            continue
        elif isinstance(key, Tables):
            for each, inner in value.items():
                yield from stated(config, (*path, each), inner)
        elif claims := written_at(config, path):
            yield path, claims


def _other_keys(config: Config, entry: Entry, tool: ToolDescriptor) -> Iterator[Fact]:
    """Those of its plugin's table, and of the tables that hold for the whole file."""
    own = ("plugins", entry.plugin.name)
    for keys, claims in stated(config, own, config.plugin(entry.plugin.name)):
        if keys[2:] != ("module",):  # the heading has it
            yield settled(toml_key(keys[2:]), claims)
    for keys, claims in stated(config, (), config.file):
        concerns = getattr(config.file[str(keys[0])], "_concerns", None)
        is_of_others = keys[0] in ("plugins", *config.choices) or isinstance(
            shape_at(keys[:2]), Tables
        )
        if not is_of_others and (concerns is None or tool.metadata.get(concerns)):
            yield settled(toml_key(keys), claims)


def _rule(config: Config, entry: Entry, key: Key[Any], value: object, by_author: bool) -> Fact:
    said = _said(config, entry, key.name)
    if by_author:
        return settled(key.name, [Claim(shown(value), AUTHOR), *said])
    default = [Claim(shown(key.default), DEFAULT)] if key.outermost == "catalog" else []
    return settled(key.name, said + default, shown(value))


def _each_table(key: str, claims: list[Claim]) -> Iterator[Fact]:
    """Where every table holds, each is a fact. Only a file that extends another overrules."""
    for keys, of_one_table in groupby(claims, lambda claim: claim.keys):
        if forbids(keys):
            yield from (settled(key, [claim]) for claim in of_one_table)
        else:
            yield settled(key, list(of_one_table))


def _conditions(config: Config, tool: ToolDescriptor) -> Iterator[Fact]:
    """What each table of `[rules]` that selects the tool says."""
    for condition in tool._conditions:
        table = ("rules", condition.name)
        for key in _OF_A_RULE:
            keys: KeyPath = (*table, *key.split("."))
            if claims := written_at(config, keys):
                yield settled(toml_key(keys), claims)
            elif key == "when" and condition.is_always:
                yield settled(toml_key(keys), [claim_at(config, table, "always")])
        for keys, claims in stated(config, table, config.file["rules"].get(condition.name, {})):
            yield settled(toml_key(keys), claims)


def surroundings(config: Config, entry: Entry) -> Iterator[Fact]:
    """What a tool has from elsewhere: rules, settings, isolation, hooks and profiles."""
    tool, plugin = entry.descriptor, entry.plugin.name
    if tool is None:
        return
    if tool._callees:
        names = shown([name for name, _ in tool._callees])
        yield settled("may_call reaches", _said(config, entry, "may_call")[:1], names)
    yield from _conditions(config, tool)
    yield from _each_table("ignore_warnings", _said(config, entry, "ignore_warnings"))
    table = config.plugin(plugin)
    keys: KeyPath
    for name in table.settings:  # an operator may have written a secret out
        keys = ("plugins", plugin, "settings", name)
        yield settled(toml_key(keys[2:]), [claim_at(config, keys, "(not shown)")])
    yield from _other_keys(config, entry, tool)
    for hook in tool._origin.hooks:
        value, keys = f"plugin {quote(hook.name)}", ("plugins", hook.name)
        claim = (
            claim_at(config, keys, value) if hook.name in config.plugins else Claim(value, AUTHOR)
        )
        yield settled("call hooks", [claim])
    for name in config.profiles:
        yield membership(config, tool, name)
    yield from features_say("facts", config, tool)
    if instructions := entry.plugin.source.instructions:
        yield settled("instructions", [Claim(quote(instructions), AUTHOR)])


def membership(config: Config, tool: ToolDescriptor, name: str) -> Fact:
    profile, keys = config.profiles[name], ("profiles", name)
    inside = bool(narrow([tool], profile))
    alone = {key for key in profile if narrow([tool], ProfileTable(**{key: profile[key]}))}
    if inside:
        deciding = [key for key in profile if key in alone and key != "exclude"]
    else:
        deciding = [key for key in profile if key not in alone and key == "exclude"]
    value = "in" if inside else "out"
    return settled(toml_key(keys), [claim_at(config, (*keys, *deciding[:1]), value)])


def shown(value: Any) -> str:
    if type(value) in (str, int, bool):
        return _quoted(value)
    return "none" if value is None else change.shown(value)


# Defaults and inherited values come up for every tool.
_quoted = lru_cache(maxsize=256, typed=True)(change.shown)


def _name(config: Config, entry: Entry) -> Fact:
    claims, written = _said(config, entry, "name"), entry.selected.settled.name
    plugin, declared = entry.plugin.name, entry.declared.name
    if prefix := config.plugin(plugin).prefix:
        claims.append(claim_at(config, ("plugins", plugin, "prefix"), shown(prefix + declared)))
    claims.append(Claim(shown(declared), AUTHOR))
    if entry.name != (written or prefix + declared):
        claims.insert(0, Claim(shown(entry.name), PORTABLE))
    return settled("name", claims)


def _parameters(config: Config, entry: Entry, tool: ToolDescriptor) -> Iterator[Fact]:
    for name, value in tool._rules.pin.thaw().items():  # with `${NAME}`, and not its value
        yield _merged(toml_key(("pin", name)), shown(value), _said(config, entry, "pin", name))
    named = {name: None for _, table in entry.selected.matches for name in table.params}
    declared = thaw_expanded(entry.declared.parameters) if named else {}
    known = parameter_schemas(declared)
    for name in filter(known.__contains__, named):  # a pattern may name another tool's parameter
        yield from _parameter(config, entry, tool, name, name in declared.get("required", ()))


def _parameter(
    config: Config, entry: Entry, tool: ToolDescriptor, name: str, was_required: bool
) -> Iterator[Fact]:
    """What the file says of one parameter, and what follows for a call that leaves it out."""
    written = {key for _, table in entry.selected.matches for key in table.params.get(name, ())}
    keys = filter({*written, "default"}.__contains__, ParamTable._fields)
    said = {key: _said(config, entry, "params", name, key) for key in keys}
    label = toml_key(("params", name))
    narrowing = next((n for n in tool._rules.params if n.parameter == name), Narrowing(name))
    is_fixed = narrowing.source is not None or name in tool._rules.pin.thaw()
    for key, claims in said.items():
        if key not in _BY_THE_NEAREST:
            yield from _each_table(f"{label}.{key}", claims)
        elif key == "default" and narrowing.default is not None:
            value = shown(narrowing.default.thaw())
            yield _merged(f"{label}.{key}", value, claims or [Claim(value, AUTHOR)])
        elif claims and (key == "default" or (is_fixed and key != "from")):
            why = "is pinned or filled" if is_fixed else "has limits that rule it out"
            value = f"{claims[0].value}, which does not apply: the parameter {why}"
            yield settled(f"{label}.{key}", claims, value)
        elif claims:
            yield settled(f"{label}.{key}", claims)
    limits = [claim for key in said if key not in _BY_THE_NEAREST for claim in said[key]]
    is_required = (narrowing.name or name) in tool.parameters.get("required", ())
    if limits and is_required and not (was_required or is_fixed):
        value = "required, since no default is known to fit its limits"
        yield Fact(label, value, limits[0])


def _merged(key: str, value: str, claims: list[Claim]) -> Fact:
    """A fact whose value may be a table, to which each extended file adds its own keys."""
    tables = takewhile(lambda claim: claim.keys == claims[0].keys and claim.value[0] == "{", claims)
    merged = tuple(tables)[1:]
    return Fact(key, value, claims[0], tuple(claims[1 + len(merged) :]), merged)


def _dropped(config: Config, entry: Entry) -> Iterator[Fact]:
    plugin, selected = entry.plugin.name, entry.selected
    keys = ("plugins", plugin)
    if not config.plugin(plugin).enabled:
        yield settled("enabled", written_at(config, (*keys, "enabled")))
        return
    if not selected.settled.enabled:
        yield settled("enabled", _said(config, entry, "enabled"))
    only, name = config.plugin(plugin).only, Names([entry.declared.name, *selected.former_names])
    if only is not None and not any(map(name.matching, only)):
        yield settled("only", written_at(config, (*keys, "only")))
    if selected.kept or selected.declared.error:
        cause = selected.declared.error or "another tool of its plugin cannot be read"
        yield settled("broken", [Claim(cause.partition("\n")[0], AUTHOR)])


def _said(config: Config, entry: Entry, *key: str) -> list[Claim]:
    """Every line that speaks of this key for this tool, the one that wins first."""
    own = [match.keys for match in reversed(entry.selected.matches) if key[0] in match.table]
    return list(_said_in(config, tuple(own), entry.plugin.name, key))


@lru_cache(maxsize=256)  # most tools have the same tables as many others
def _said_in(
    config: Config, own: tuple[KeyPath, ...], plugin: str, key: tuple[str, ...]
) -> tuple[Claim, ...]:
    tables = list(own)
    for outer in (("plugins", plugin), ("catalog",)):
        if shape_at((*outer, key[0])) is ToolTable._field(key[0]):
            tables.append(outer)
    return tuple(claim for table in tables for claim in written_at(config, (*table, *key)))


def written_at(config: Config, keys: KeyPath) -> list[Claim]:
    """A file wins over the one that it extends."""
    key = shape_at(keys)
    is_secret = isinstance(key, Key) and key.is_secret and "params" not in keys[4:5]
    show = change.guarded if is_secret else shown
    return [Claim(show(value), place, keys) for value, place in config.written(keys)]


def claim_at(config: Config, keys: KeyPath, value: str) -> Claim:
    return Claim(value, config.place(keys), keys)


def settled(key: str, claims: list[Claim], value: str | None = None) -> Fact:
    return Fact(key, claims[0].value if value is None else value, claims[0], tuple(claims[1:]))
