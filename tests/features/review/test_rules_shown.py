"""What `explain` and the report say of parameters, rules, results, limits and profiles."""

import re
from html import unescape

import pytest

import toolcrib
from toolcrib._config.config import Config
from toolcrib_review.explanation import find, heading, rows
from toolcrib_review.report import page
from toolcrib_review.review import Review

BILLING = '''
    from toolcrib import tool

    @tool
    def refund(
        amount: int, cust: str, tenant: str, files: list[str], currency: str = "USD", fee: int = 1
    ):
        """Give money back."""
        return "done"

    @tool(read_only=True)
    def balance():
        """What is left."""
        return {"left": 1, "spent": 2}
'''
REFUND = "[plugins.billing.tools.refund]\n"
NEVER = '[catalog]\napproval = "never"\n'


@pytest.fixture(autouse=True)
def billing(project):
    project.install("billing", BILLING)


def explained(project, toml, name="refund", locked=False):
    """The lines of the heading, and the rows as they are printed for a program."""
    project.write("tools.toml", toml)
    if locked:
        assert project.cli("lock").returncode == 0
    review = Review(Config("tools.toml"), None, locked)
    entry = find(review, name)[0]
    return list(heading(review, entry)), ["\t".join(row) for row in rows(review.config, entry)]


def starting(lines, *starts):
    return [line for line in lines if line.startswith(starts)]


def reported(project, toml, section):
    """The text of each item or row of one section."""
    project.write("tools.toml", toml)
    html = page(Review(Config("tools.toml"), None, False))
    inside = re.search(f'(?s)<section id="{section}">(.*?)</section>', html)[1]
    parts = re.split("<tr>|<li><code>[^<]*toml:", inside)[1:]
    return [" ".join(unescape(re.sub("<[^>]*>", " ", each)).split()) for each in parts]


def rule(name, action, when=None):
    condition = f'when = "{when}"\n' if when else ""
    return f'[rules.{name}]\ntools = ["refund"]\naction = "{action}"\n{condition}'


RESULTS = """
    [catalog]
    redact = ["a+"]
    redact_secrets = true
    cache = 60
    retries = 2
    [plugins.billing]
    redact = ["b+"]
    max_concurrent = 3
    caller_rate_limit = "5/minute"
    [plugins.billing.tools.balance]
    select = "left"
    redact = ["c+"]
    idempotent = true
"""


def test_results_and_limits_have_their_lines(project):
    lines = explained(project, RESULTS, "balance")[1]
    assert starting(lines, "call", "max_c", "cache", "ret", "idem", "select", "redact") == [
        'caller_rate_limit\t"5/minute"\ttools.toml:9',
        "max_concurrent\t3\ttools.toml:8",
        "cache\t60\ttools.toml:4",
        "retries\t2\ttools.toml:5",
        "idempotent\ttrue\ttools.toml:13",
        'select\t"left"\ttools.toml:11',
        'redact\t["c+"]\ttools.toml:12',
        'redact\t["b+"]\ttools.toml:7',
        'redact\t["a+"]\ttools.toml:2',
        "redact_secrets\ttrue\ttools.toml:3",
    ]
    changes = reported(project, RESULTS, "changes")
    assert [each.split()[0] for each in changes] == [
        str(n) for n in (2, 3, 4, 5, 7, 8, 9, 11, 12, 13)
    ]


def test_an_inherited_cache_or_retry_is_not_claimed_for_a_tool_that_writes(project):
    assert starting(explained(project, RESULTS)[1], "cache", "retries") == [
        "cache\t60, which does not apply to a tool that writes\ttools.toml:4",
        "retries\t2, which does not apply to a tool that writes and is not idempotent"
        "\ttools.toml:5",
    ]


def test_each_file_of_a_list_is_named_for_what_it_says(project):
    project.write("a.toml", '[catalog]\nredact = ["a+"]\ntimeout = 5')
    project.write("b.toml", '[plugins.billing]\nredact = ["b+"]')
    said, lines = explained(project, 'extends = ["a.toml", "b.toml"]\n[catalog]\nredact = ["c+"]')
    assert said[-1] == 'tools.toml:1 extends "a.toml", "b.toml"'
    assert starting(lines, "timeout", "redact", "\t") == [
        "timeout\t5\ta.toml:3",
        'redact\t["b+"]\tb.toml:2',
        'redact\t["c+"]\ttools.toml:3',
        'redact\t["a+"]\ta.toml:2',
    ]


PARAMS = """
    [plugins.billing.tools."*"]
    params.amount = { maximum = 500 }
    params.cust.name = "client"
    [plugins.billing.tools.refund]
    params.amount = { minimum = 1, maximum = 5000 }
    params.cust = { name = "customer", pattern = "^c_", max_length = 9 }
    params.currency = { enum = ["EUR", "NOK"], default = "EUR" }
    params.tenant.from = "caller.claims.tenant"
    params.files = { within = ["/repos"], max_items = 2 }
"""


@pytest.mark.parametrize("locked", [False, True])
def test_every_limit_of_a_parameter_holds_and_the_nearest_name_wins(project, locked):
    assert starting(explained(project, PARAMS, locked=locked)[1], "params", "\t") == [
        "params.amount.minimum\t1\ttools.toml:5",
        "params.amount.maximum\t5000\ttools.toml:5",
        "params.amount.maximum\t500\ttools.toml:2",
        'params.cust.name\t"customer"\ttools.toml:6',
        '\tin place of "client"\ttools.toml:3',
        'params.cust.pattern\t"^c_"\ttools.toml:6',
        "params.cust.max_length\t9\ttools.toml:6",
        'params.currency.default\t"EUR"\ttools.toml:7',
        'params.currency.enum\t["EUR", "NOK"]\ttools.toml:7',
        'params.tenant.from\t"caller.claims.tenant"\ttools.toml:8',
        "params.files.max_items\t2\ttools.toml:9",
        'params.files.within\t["/repos"]\ttools.toml:9',
    ]


def test_a_pattern_says_nothing_of_a_tool_without_the_parameter(project):
    assert starting(explained(project, PARAMS, "balance")[1], "params") == []
    assert reported(project, PARAMS, "changes")[0] == "2 params.amount.maximum 500 refund"


def test_a_default_or_name_that_a_nearer_table_undoes_is_not_claimed(project):
    toml = """
        [plugins.billing.tools."r*"]
        params.fee.default = 9
        params.cust.name = "customer"
        [plugins.billing.tools.refund]
        params.fee.maximum = 5
        pin.cust = "c"
    """
    void = "which does not apply: the parameter"
    assert starting(explained(project, toml)[1], "params") == [
        f"params.fee.default\t9, {void} has limits that rule it out\ttools.toml:2",
        "params.fee.maximum\t5\ttools.toml:5",
        "params.fee\trequired, since no default is known to fit its limits\ttools.toml:5",
        f'params.cust.name\t"customer", {void} is pinned or filled\ttools.toml:3',
    ]


def test_what_becomes_of_the_authors_default_is_said(project):
    toml = REFUND + 'params.fee.maximum = 5\nparams.currency = { name = "in", enum = ["EUR"] }'
    lines = explained(project, toml)[1]
    assert "params.fee.default\t1\tits author" in lines
    required = "params.currency\trequired, since no default is known to fit its limits"
    assert f"{required}\ttools.toml:3" in lines


@pytest.mark.parametrize("locked", [False, True])
def test_each_rule_that_selects_the_tool_has_its_lines(project, locked):
    toml = rule("large", "ask", "args.amount >= 100") + 'message = "Too much."\n'
    toml += rule("never", "deny") + '[rules.other]\ntools = ["balance"]\naction = "ask"'
    assert starting(explained(project, toml, locked=locked)[1], "rules") == [
        'rules.large.action\t"ask"\ttools.toml:3',
        'rules.large.when\t"args.amount >= 100"\ttools.toml:4',
        'rules.large.message\t"Too much."\ttools.toml:5',
        'rules.never.action\t"deny"\ttools.toml:8',
        "rules.never.when\talways\ttools.toml:6",
    ]
    assert reported(project, toml, "rules")[1:] == [
        "large tools.toml:1 ask args.amount >= 100 Too much. refund",
        "never tools.toml:6 deny always refund",
        "other tools.toml:9 ask always balance",
    ]


LARGE, ASKED = "args.amount >= 100", "approval_required"


@pytest.mark.parametrize(
    ("toml", "first_line", "outcomes"),
    [
        (NEVER, "runs without approval", [None, None]),
        (NEVER + rule("r", "ask"), 'runs once approved, by the rule "r"', [ASKED, ASKED]),
        (
            NEVER + rule("r", "ask", LARGE),
            'needs approval only for calls that match the rule "r"',
            [None, ASKED],
        ),
        (rule("r", "ask", LARGE), "runs once approved", [ASKED, ASKED]),
        (
            NEVER + rule("r", "deny", LARGE),
            'runs without approval; calls that match the rule "r" are denied',
            [None, "denied"],
        ),
        (
            rule("a", "ask") + rule("r", "deny"),
            'every call is denied by the rule "r"',
            ["denied", "denied"],
        ),
    ],
)
def test_the_first_line_is_what_a_small_and_a_large_call_meet(project, toml, first_line, outcomes):
    assert explained(project, toml)[0][0] == f"refund: visible, and {first_line}"
    others = {"cust": "c", "tenant": "t", "files": []}
    with toolcrib.Executor(toolcrib.compile("tools.toml")) as executor:
        results = [executor.call("refund", {"amount": each, **others}) for each in (1, 100)]
    assert [each.error and each.error.kind for each in results] == outcomes


def test_a_hidden_tool_is_not_said_to_be_the_hosts_if_a_rule_denies_it(project):
    hidden = REFUND + 'visibility = "hidden"\n'
    said = explained(project, hidden + rule("r", "deny"))[0][0]
    assert said == 'refund: hidden from models, and every call is denied by the rule "r"'
    said = explained(project, hidden + rule("r", "deny", LARGE))[0][0]
    assert said.endswith('the host can call it; calls that match the rule "r" are denied')


def test_a_profile_has_its_tools_its_unasked_ones_and_the_names_of_its_tokens(project):
    toml = """
        [catalog]
        approval = "writes"
        [profiles.all]
        [profiles.money]
        tools = ["refund"]
        [serve.tokens.bot]
        token = "written-out-0123456789"
        profile = "money"
        [serve.tokens.root]
        token = "${NOT_SET}"
    """
    lines = reported(project, toml, "profiles")[1:]
    assert [re.sub(r" \d\d+ ", " COST ", each) for each in lines] == [
        "all tools.toml:3 2 1 COST none refund, balance",
        "money tools.toml:4 1 0 COST bot refund",
        "no profile 2 1 COST root refund, balance",
    ]
    assert "written-out" not in project.cli("report", "-o", "-").stdout
