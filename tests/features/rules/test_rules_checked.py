"""`[rules]` at compile: which tools a rule selects, and the mistakes in its condition."""

import json

import pytest

import toolcrib

SHOP = '''
from decimal import Decimal
from typing import Literal
from pydantic import BaseModel
from toolcrib import tool

class Line(BaseModel):
    sku: str
    count: int = 1
    parts: list["Line"] = []

@tool(category="money")
def refund(amount: float, lines: list[Line], price: Decimal, tags: dict[str, str],
           mode: Literal["fast", "exact"] = "fast", note: str | None = None) -> str:
    """Give money back."""

@tool(read_only=True, parameters={"type": "object", "properties": {"limit": {"type": "integer"}}})
def orders(**given) -> str:
    """List what was bought."""

@tool(visibility="hidden")
def purge() -> str:
    """Forget everything."""
'''
HEAD = 'catalog.discover = false\nplugins.shop.module = "shop.py"\n[rules.mine]\n'


@pytest.fixture(autouse=True)
def shop(project):
    project.write("shop.py", SHOP)


def file(when, tools="refund"):
    return f'{HEAD}when = {json.dumps(when)}\ntools = ["{tools}"]\naction = "deny"\n'


def denied(catalog):
    sent = {"refund": {"amount": 1, "lines": [], "price": 1, "tags": {}}}
    call = toolcrib.Executor(catalog).call
    results = {e.name: call(e.name, sent.get(e.name), as_host=True, dry_run=True) for e in catalog}
    assert not any("could not judge" in each.content for each in results.values())
    return [name for name, each in results.items() if each.error and each.error.kind == "denied"]


@pytest.mark.parametrize(
    "when, said",
    [
        (
            "args.amont > 1",
            'args.amont, but tool "refund" has no such parameter\n  did you mean "amount"',
        ),
        ("has(args.not)", 'did you mean "note"'),
        ("args['amont'] > 1", 'did you mean "amount"'),
        ("'amont' in args", 'did you mean "amount"'),
        ("args.lines[0].skew == 'a'", "reads args.lines[].skew"),
        ("args.lines.exists(l, l.cont > 1)", 'did you mean "count"'),
        ("args.lines.filter(l, true).all(l, l.parts.all(p, p.cont > 1))", 'did you mean "count"'),
        ("args.lines.map(l, l.sku).exists(s, s > 1)", "args.lines[].sku is text"),
        ("'a' in caller.group", 'did you mean "groups"'),
        ("tool.readonly", 'did you mean "read_only"'),
        ("arg.amount > 1", 'did you mean "args"'),
        ("args.amount == '5'", "args.amount is a number"),
        ("args.price == '5.00'", "without quotes"),
        ("args.mode > 5", "args.mode is text"),
        ("args.lines > 5", "size() gives a length"),
        ("args.amount.startsWith('a')", "needs text for startsWith()"),
        ("caller.groups.contains('a')", "use in or exists()"),
        ("'a' in args.mode", "use contains()"),
        ("args.amount.cents > 1", "needs an object"),
        ("args.amount * 2 > 1", "double(args.amount)"),
        ("args.lines.exists(l, l.count * 2.0 > 1.0)", "an integer and a double"),
        ("args.amount", "needs true or false"),
        ("args.note && true", "needs true or false"),
        ("1 + 1", "needs true or false"),
        ("args.mode == 'exakt'", 'did you mean "exact"'),
        ("args.mode in ['fast', 'exakt']", 'did you mean "exact"'),
        ("args.amount > 1 and true", "CEL writes &&"),
        ("double(args.price) > 1", "100.0"),
        ("args.mode.matches('(')", "bad pattern"),
        ("args.mode.matches(args.note + 'a')", "write the pattern in the condition"),
        ("[args.note].exists(p, args.mode.matches(p))", "write the pattern in the condition"),
        (r"args.mode.matches('\bdrop\b')", "r'…'"),
        ("args.note == '${HOME}'", "no variable is filled in"),
        ("tool.name == 'refnd'", 'did you mean "refund"'),
        ("tool.category in ['money', 'files']", 'tool.category with "files", which no tool has'),
        ("tool.plugin != 'shp'", 'did you mean "shop"'),
        ("args.amount == null", "never null"),
        ("args.note < timestamp(0)", "write timestamp(args.note)"),
        ("timestamp(0) != args.note", "write timestamp(args.note)"),
        ("(" * 500 + "true" + ")" * 500, "not valid CEL"),
    ],
    ids=lambda each: each[:40],
)
def test_a_mistake_has_its_line_and_its_fix(project, when, said):
    [problem] = project.problems(file(when))
    assert problem.startswith('tools.toml:4: rule "mine" ')
    assert said in problem


@pytest.mark.parametrize(
    "when, holds",
    [
        ("args.amount < 10 && args.amount > -0.5 && args.amount in [1, 2]", True),
        ("double(args.price) * 2.0 >= 100.0", False),
        ("args.note == null && args.mode == 'fast'", True),
        ("has(args.tags.any) || 'other' in args.tags || args.tags.exists(k, k == 'a')", False),
        ("args.lines.exists_one(args, args.count > 1)", False),
        ("args.exists(k, k == 'mode') && size(args) == 6", True),
        ("['^f', '^g'].exists(p, args.mode.matches(p))", True),
        ("type(args.price) == string || has(caller.claims.any)", False),
        ("(args.mode == 'fast' ? args.amount : 0) == 1", True),
        ("timestamp('2020-01-01T00:00:00Z') + duration('1h') > timestamp(0)", True),
        ("{'fast': true}[args.mode] && b'a' != b'b' && 1u < 2u", True),
        ("tool.plugin == 'shop' && tool.category == 'money' && !tool.read_only", True),
        ("caller.id == '' && caller.groups == [] && caller.claims == {}", True),
    ],
)
def test_a_sound_condition_compiles_and_decides(project, when, holds):
    assert denied(project.compile(file(when))) == ["refund"] * holds


def test_a_condition_must_fit_every_tool_that_it_selects(project):
    problems = project.problems(file("args.amount > 1", "*"))
    assert len(problems) == 1
    assert 'tool "orders" has no such parameter (likewise 1 other tool)' in problems[0]
    assert 'select only tools that fit, such as tools = ["refund"]' in problems[0]


def test_a_condition_takes_the_models_names(project):
    rename = '[plugins.shop.tools.refund]\nparams.amount.name = "euros"'
    head = HEAD.replace('plugins.shop.module = "shop.py"', '[plugins.shop]\nmodule = "shop.py"')
    [problem] = project.problems(file("args.amount > 1").replace(HEAD, head) + rename)
    assert 'the model\'s name for it: "euros"' in problem


@pytest.mark.parametrize(
    "selectors, names",
    [
        ("", ["refund", "orders", "purge"]),
        ('exclude = ["orders"]', ["refund", "purge"]),
        ('categories = ["money"]\ntools = ["p*"]', ["refund", "purge"]),
        ('plugins = ["shop"]\ntools = []\nexclude = ["*r*d*"]', ["purge"]),
    ],
)
def test_tools_are_selected_as_for_a_profile(project, selectors, names):
    assert denied(project.compile(f'{HEAD}action = "deny"\n{selectors}')) == names


@pytest.mark.parametrize(
    "lines, said",
    [
        ('tools = ["refund"]', 'tools.toml:3: rule "mine" has no action'),
        ('tools = []\naction = "ask"', 'tools.toml:4: rule "mine" selects no tool'),
        ('tools = ["refnd"]\naction = "ask"', 'tools.toml:4: rule "mine": no tool matches "refnd"'),
        ('tools = ["refund"]\nexclude = ["r*"]\naction = "ask"', "exclude takes them all away"),
        ('plugins = ["shp"]\naction = "ask"', 'did you mean "shop"'),
    ],
)
def test_a_rule_that_would_do_nothing_is_an_error(project, lines, said):
    [problem] = project.problems(HEAD + lines)
    assert said in problem


def test_a_tool_that_may_be_the_hosts_is_excused_but_not_a_near_miss(project):
    assert denied(project.compile(file("args.any > 1", "deploy") + "[plugins.host]")) == []
    assert "refund" in project.problems(file("true", "refnd") + "[plugins.host]")[0]
    assert denied(project.compile(file("tool.name == 'deploy'") + "[plugins.host]")) == []
    assert "not valid CEL" in project.problems(file("1 >", "deploy") + "[plugins.host]")[0]


def test_the_order_of_rules_makes_no_difference(project):
    rules = ['rules.a.action = "ask"\n', 'rules.b.action = "deny"\n']
    head = HEAD.removesuffix("[rules.mine]\n")
    first, second = (list(project.compile(head + "".join(each))) for each in (rules, rules[::-1]))
    assert first == second


def test_load_checks_conditions_too(project):
    project.write("tools.toml", file("args.amount > 0"))
    assert project.cli("lock").returncode == 0
    assert denied(toolcrib.load("tools.toml")) == ["refund"]
    project.write("tools.toml", file("args.amont > 0"))
    with pytest.raises(toolcrib.CompileError, match='did you mean "amount"'):
        toolcrib.load("tools.toml")


def test_only_a_condition_needs_the_extra(project):
    program = (
        "import sys, toolcrib; sys.modules['cel_expr_python'] = None\n"
        "print(toolcrib.Executor(toolcrib.compile('tools.toml')).call('orders').content)"
    )
    project.write("tools.toml", HEAD + 'action = "deny"')
    assert 'the rule "mine" allows no call' in project.python("-c", program).stdout
    project.write("tools.toml", file("true"))
    said = project.python("-c", program).stderr
    assert "tools.toml:4" in said and 'with it added, as in ".[rules]"' in said


def test_check_warns_of_an_optional_parameter_that_is_not_guarded(project):
    conditions = {
        "bare": ("orders", "args.limit > 5"),
        "wrong_way": ("orders", "has(args.limit) || args.limit > 5"),
        "null_test": ("orders", "args.limit != null && args.limit > 5"),
        "null_default": ("refund", "args.note.contains('a')"),
        "has": ("orders", "has(args.limit) && args.limit > 5"),
        "has_not": ("orders", "!('limit' in args) || args['limit'] > 5"),
        "choice": ("orders", "has(args.limit) ? args.limit > 5 : false"),
        "not_null": ("refund", "args.note != null && args.note.contains('a')"),
        "defaults": ("refund", "args.mode == 'fast' || args.lines.exists(l, l.count > 1)"),
    }
    toml = HEAD.removesuffix("[rules.mine]\n") + "".join(
        f'rules.{name} = {{ tools = ["{tool}"], when = "{when}", action = "ask" }}\n'
        for name, (tool, when) in conditions.items()
    )

    def warned(more=""):
        project.write("tools.toml", toml + more)
        done = project.cli("check")
        lines = [
            e for e in (done.stdout + done.stderr).splitlines() if "[unguarded-parameter]" in e
        ]
        return [name for name in conditions if any(f'rule "{name}"' in each for each in lines)]

    assert warned() == ["bare", "wrong_way", "null_test", "null_default"]
    assert warned("plugins.shop.tools.orders.pin.limit = 3") == ["null_default"]
