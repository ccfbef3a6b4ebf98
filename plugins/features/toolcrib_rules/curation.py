"""`[rules]`: giving each rule to the tools that it selects, and checking it against them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from toolcrib._base.extras import require_extra
from toolcrib._base.text import counted, nearest, quote
from toolcrib._catalog.descriptor import FormerName, ToolDescriptor
from toolcrib._compile.assemble import Assembly
from toolcrib._compile.patterns import Names
from toolcrib._compile.profiles import (
    SELECTORS,
    Known,
    ToolIndex,
    any_matches,
    check_entry,
    is_excused,
    takes_whole,
    unmatched,
)
from toolcrib._compile.selection import Selected
from toolcrib._config.config import Config
from toolcrib._config.layer import toml_key
from toolcrib._config.rules import Condition, Rules, Total
from toolcrib_rules.keys import RULES, RuleTable, seconds_in

if TYPE_CHECKING:
    from toolcrib_rules.cel.shape import Shape

_FACTS = {"name": "tools", "plugin": "plugins", "category": "categories"}


def with_rules(assembly: Assembly, tools: Sequence[ToolDescriptor]) -> list[ToolDescriptor]:
    """The tools, each with the rules that select it. Mistakes go to `config.problems`."""
    config, index = assembly.config, ToolIndex(tools)
    gained: dict[str, list[Condition]] = {}
    for name, rule in config[RULES].items():
        _check_keys(config, name, rule)
        if not rule.enabled:
            continue
        known = assembly.known
        _check_entries(config, name, rule, known)
        reached, excluded = index.chosen(rule), index.named(rule.exclude, also_taken=False)
        held = [each for each in reached if each.name not in excluded or _stays(rule, each)]
        if reached and not held and not rule.optional:
            _check_exclude(config, name, rule, tools, known)
        pairs = list(_conditions(name, rule, held))
        if rule.when is not None:
            _check_expression(config, ("rules", name, "when"), rule.when, pairs, known)
        if rule.total.of is not None:
            _check_expression(config, ("rules", name, "total", "of"), rule.total.of, pairs, known)
        _check_name_is_free(config, name, pairs)
        for tool, condition in pairs:
            gained.setdefault(tool.name, []).extend(_for_each_name(condition, tool))
    return _with(tools, gained)


def _stays(rule: RuleTable, tool: ToolDescriptor) -> bool:
    """Whether a rule holds for a tool that only its new name would exclude."""
    if not (former := tool._former_names):
        return False

    if any_matches(rule.exclude, *(each.name for each in former if not each.is_taken)):
        return False
    return still_held(rule, tool.plugin, tool.category, tool.name, former) is not None


def _expressions(rule: RuleTable | Condition) -> str:
    """All of a rule's CEL, to search for what it mentions."""
    return f"{rule.when or ''} {rule.total.of if rule.total else ''}"


def _conditions(
    name: str, rule: RuleTable, tools: Sequence[ToolDescriptor]
) -> Iterator[tuple[ToolDescriptor, Condition]]:
    when, approvers = _expressions(rule), tuple(sorted(set(rule.approvers or ())))
    approvers = () if rule.action == "log" else approvers
    usual = Condition(name, rule.action or "deny", rule.when, rule.message, approvers=approvers)
    of, over, per = rule.total.of, rule.total.over, rule.total.per
    if of and per and over is not None:
        usual = usual._replace(total=Total(of, over, seconds_in(per), per))
    keys = ("name", "plugin", "category", "read_only") if "tool" in when else ()
    for tool in tools:
        names = tool._model_names if "args" in when else {}
        if names or keys:
            facts = tuple((key, getattr(tool, key)) for key in keys)
            yield tool, usual._replace(names=tuple(sorted(names.items())), tool=facts)
        else:
            yield tool, usual


def _for_each_name(condition: Condition, tool: ToolDescriptor) -> list[Condition]:
    """A condition that reads the name of a renamed tool goes on holding for its former names."""
    if not (tool._former_names and condition.tool):
        return [condition]

    names = names_to_judge(_expressions(condition), tool.name, tool._former_names)
    facts = dict(condition.tool)
    return [condition._replace(tool=tuple((facts | {"name": name}).items())) for name in names]


def _with(
    tools: Sequence[ToolDescriptor], gained: Mapping[str, Sequence[Condition]]
) -> list[ToolDescriptor]:
    joined: dict[tuple[object, ...], Rules] = {}  # most tools share their rules with many others

    def held(tool: ToolDescriptor, more: Sequence[Condition]) -> ToolDescriptor:
        if (key := (id(tool._rules), *more)) not in joined:
            every = sorted({*tool._rules.conditions, *more}, key=lambda e: (e.name, repr(e)))
            joined[key] = tool._rules._replace(conditions=tuple(every))
        return tool._replace(_rules=joined[key])

    return [held(tool, gained[tool.name]) if tool.name in gained else tool for tool in tools]


def _check_keys(config: Config, name: str, rule: RuleTable) -> None:
    keys = ("rules", name)
    if keys in config.doubtful:  # a key that it lacks may be one that was refused
        return
    if rule.action is None:
        advice = 'add action = "ask" or action = "deny"'
        if not rule.enabled:
            advice = config.hint(name, config[RULES].keys() - {name})
            advice = advice or "no file that this one extends has a rule of that name"
        config.complain(keys, f"rule {quote(name)} has no action", advice)
    if rule.approvers is not None:
        _check_approvers(config, name, rule)
    lacking = [key for key in ("of", "over", "per") if key not in rule.total]
    if "total" in rule and lacking and (*keys, "total") not in config.doubtful:
        advice = 'write all three, as in total = { of = "args.amount", over = 1000, per = "day" }'
        cause = f"the total of rule {quote(name)} has no {quote(lacking[0])}"
        config.complain((*keys, "total"), cause, advice)
    given = [key for key in SELECTORS if key in rule]
    if given and not any(getattr(rule, key) for key in given):
        cause = f"rule {quote(name)} selects no tool, because {given[0]} is empty"
        config.complain((*keys, given[0]), cause, "name some, or remove the line to select all")


def _check_name_is_free(
    config: Config, name: str, pairs: list[tuple[ToolDescriptor, Condition]]
) -> None:
    """A sum goes by its rule's name, and a tool that is compiled again has rules already."""
    for tool, new in pairs:
        for old in tool._rules.conditions:
            is_other = old.name == name and old._replace(tool=()) != new._replace(tool=())
            if is_other and (old.total or new.total):
                cause = f"tool {quote(tool.name)} already has another rule {quote(name)}"
                config.complain(("rules", name), cause, "a total needs a name of its own")
                return


def _check_approvers(config: Config, name: str, rule: RuleTable) -> None:
    keys, label, groups = ("rules", name, "approvers"), f"rule {quote(name)}", rule.approvers
    if rule.action == "deny":  # with "log" they stay, so that a rule is tried by one line
        advice = 'write action = "ask", or remove approvers'
        config.complain(keys, f"{label} has approvers, but it denies the call", advice)
    elif not (groups and all(each.strip() for each in groups)):
        cause = f"{label} has an empty {'name among its' if groups else 'list of'} approvers"
        config.complain(keys, cause, "name a group, or remove the line to ask the caller")
    elif any("${" in each for each in groups):
        cause = f"{label} has a variable among its approvers, where none is filled in"
        config.complain(keys, cause, "write the group's name itself")


def _check_entries(config: Config, name: str, rule: RuleTable, known: Known) -> None:
    for key, written in unmatched(rule, known):
        if key == "tools" and written in known.companions:
            cause = f"rule {quote(name)}: no rule applies to {quote(written)}"
            advice = "write the rule for the tools whose results it reads"
            config.complain(("rules", name, key), cause, advice)
        elif not rule.optional or (key == "tools" and _misses_renamed(rule, written, known)):
            check_entry(config, ("rules", name, key), written, known, guards=True)


def _misses_renamed(rule: RuleTable, written: str, known: Known) -> bool:
    """Whether the tool that an entry means is here after all, under a name that the rule lacks."""
    finals = (known.renamed[each] for each in known.declared.matching(written))
    return not all(any_matches((*rule.tools, *rule.exclude), each) for each in finals)


def _check_exclude(
    config: Config, name: str, rule: RuleTable, tools: Sequence[ToolDescriptor], known: Known
) -> None:
    """A rule with no tool left is excused if it could select one of a plugin that is away."""
    names, plugins = {each.name for each in tools}, {each.plugin for each in tools}
    is_all_here = names.issuperset(rule.tools) and plugins.issuperset(rule.plugins)
    is_closed = is_all_here and (rule.tools or rule.plugins) and not rule.categories
    if known.complete or is_closed or "*" in rule.exclude:
        cause = f"rule {quote(name)} selects no tool, because exclude takes them all away"
        config.complain(("rules", name, "exclude"), cause, "exclude fewer, or remove the rule")


def _check_expression(
    config: Config,
    keys: tuple[str, ...],
    when: str,
    pairs: list[tuple[ToolDescriptor, Condition]],
    known: Known,
) -> None:
    name, is_amount = keys[1], keys[-1] == "of"
    label = f"{'the total of ' * is_amount}rule {quote(name)}"
    if found := re.search(r"\$\{[A-Za-z_]\w*(:-[^}]*)?\}", when):
        cause = f"{label} has {found[0]} in its condition, where no variable is filled in"
        config.complain(keys, cause, "write the value itself; for that very text, '$' + '{…}'")
        return
    try:
        require_extra("cel_expr_python", "rules")
        require_extra("re2", "rules")
        from toolcrib_rules.cel.checking import verify
    except ModuleNotFoundError as missing:
        config.complain(keys, f"{label} has a condition", str(missing))
        return
    from toolcrib_rules.cel.syntax import BadCondition, compiled

    try:
        compiled(when)
    except BadCondition as bad:
        config.complain(keys, f"{label} {bad.cause}", bad.advice)
        return
    mistakes: dict[str, tuple[str, list[str]]] = {}  # advice and tools, by cause
    facts: dict[tuple[str, str], None] = {}  # what it compares the fields of `tool` with
    readings = {}  # by identity, since tools that agree share one
    for tool, condition in pairs:
        try:
            reading = verify(when, tool._declared.parameters, condition.names, is_amount)
            readings[id(reading)] = reading
        except BadCondition as bad:
            mistakes.setdefault(bad.cause, (bad.advice, []))[1].append(tool.name)
    caller = None
    for reading in readings.values():
        read, caller = reading.variables.get("tool"), reading.variables.get("caller")
        for field, shape in read.fields.items() if read else ():
            facts.update({(field, e): None for e in shape.constants if isinstance(e, str)})
    if caller:
        _check_caller(config, keys, caller)
    for field, value in facts:
        if config[RULES][name].optional and not (field == "name" and value in known.renamed):
            continue
        if (key := _FACTS.get(field)) is None or value in known.under(key):
            continue
        if not is_excused(key, value, known, guards=True):
            cause = f"{label} compares tool.{field} with {quote(value)}, which no tool has"
            config.complain(keys, cause, config.hint(value, known.under(key)))
    unfit = {each for _, names in mistakes.values() for each in names}
    fitting = next((tool.name for tool, _ in pairs if tool.name not in unfit), None)
    for cause, (advice, (first, *others)) in mistakes.items():
        if fitting and "{tool}" in cause:
            advice = f"{advice}; or select only tools that fit, such as tools = [{quote(fitting)}]"
        if others and "{tool}" in cause:
            cause += f" (likewise {counted(len(others), 'other tool')})"
        config.complain(keys, f"{label} {cause.replace('{tool}', f'tool {quote(first)}')}", advice)


def _check_caller(config: Config, keys: tuple[str, ...], caller: Shape) -> None:
    """An issuer or a host has groups that the file does not, so only a near miss is a mistake."""
    serve, groups = config.data.get("serve", {}), caller.fields.get("groups")
    name, tokens = keys[1], serve.get("tokens", {})
    known = {*serve.get("groups", ()), *(g for e in tokens.values() for g in e.get("groups", ()))}
    known.update(group for each in config[RULES].values() for group in each.approvers or ())
    compared = groups.item.constants if groups and groups.item else ()
    for group in dict.fromkeys(each for each in compared if isinstance(each, str)):
        if group not in known and (near := nearest(group, known, 0.8)):
            cause = f"rule {quote(name)} tests for the group {quote(group)}, which the file lacks"
            table = toml_key(("serve", "groups", group))
            advice = f"did you mean {quote(near)}? If not, give it a table: [{table}]"
            config.complain(keys, cause, advice)
    if "oidc" in serve or "id" not in caller.fields:  # else callers have the names of the tokens
        return
    for each in dict.fromkeys(e for e in caller.fields["id"].constants if isinstance(e, str)):
        if each not in tokens and (near := nearest(each, tokens, 0.8)):
            cause = f"rule {quote(name)} compares caller.id with {quote(each)}, which is no token"
            advice = f"did you mean {quote(near)}? If not, use caller.id.matches('^…$')"
            config.complain(keys, cause, advice)


def names_to_judge(when: str, name: str, former: Sequence[FormerName]) -> list[str]:
    """The values of `tool.name` for which a condition is tried. The rule acts if one holds.

    Where the condition spells out some of the tool's names, it is those. Otherwise it is all.
    """
    if not (former and re.search(r"""\btool\b(?!\s*\.\s*(plugin|category|read_only)\b)""", when)):
        return [name]
    own = [name, *(each.name for each in former if not each.is_taken)]
    spelt = [each for each in own if f'"{each}"' in when or f"'{each}'" in when]
    return [*(spelt or own), *(each.name for each in former if each.is_taken)]


def still_held(
    rule: RuleTable, plugin: str, category: str, name: str, former: Sequence[FormerName]
) -> FormerName | None:
    """A former name for which the rule held. Then no pattern excludes the tool by its new name."""
    if name in rule.exclude:
        return None
    is_chosen = name in rule.tools or takes_whole(rule, plugin, category)
    held = (each for each in former if is_chosen or any_matches(rule.tools, each.name))
    return next((each for each in held if not any_matches(rule.exclude, each.name)), None)


def reliances(
    config: Config, plugin: str, tool: Selected, former: Sequence[FormerName]
) -> Iterator[str]:
    """A warning for each condition or `exclude` that depends on a former name."""
    from toolcrib_review.former_names import warning

    rules = {label: rule for label, rule in config[RULES].items() if rule.enabled}
    for label, rule in rules.items():
        judged = names_to_judge(_expressions(rule), tool.name, former)
        old = next((each for each in former if each.name in judged), None)
        if old and _may_select(rule, plugin, tool):
            keys = ("rules", label, "when" if rule.when else "total")
            if old.is_taken or re.search(f"[\"']{re.escape(old.name)}[\"']", _expressions(rule)):
                yield warning(config, keys, plugin, tool, tool.name, old)
                continue
            new = quote(tool.name)
            cause = f"tool {new} was named {quote(old.name)}, and this is tried for both names"
            advice = (
                f"spell out the new one: add || tool.name == {new} to cover the tool, "
                f"or && tool.name != {new} to exempt it"
            )
            yield config.problem(keys, cause, advice)
    category = tool.settled.category or tool.declared.category
    free = [each.name for each in former if not each.is_taken]
    for label, rule in rules.items():
        if not any_matches(rule.exclude, tool.name) or any_matches(rule.exclude, *free):
            continue
        if old := still_held(rule, plugin, category, tool.name, former):
            cause = f"tool {quote(tool.name)} was named {quote(old.name)}, so no pattern here "
            cause += "lifts the rule for it"
            advice = f"to exempt it, write {quote(tool.name)} here"
            yield config.problem(("rules", label, "exclude"), cause, advice)


def _may_select(rule: Mapping[str, Sequence[str]], plugin: str, tool: Selected) -> bool:
    facts = {
        "plugins": Names([plugin]),
        "categories": Names([tool.settled.category or tool.declared.category]),
        "tools": Names([tool.name, *tool.former_finals]),
    }
    given = [(facts[key], written) for key in facts for written in rule.get(key, ())]
    return not given or any(names.matching(written) for names, written in given)
