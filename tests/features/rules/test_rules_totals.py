"""`total` and `action = "log"`: what is counted, what is not, and who is told what."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import toolcrib
from toolcrib import Caller, Executor, ToolError, ToolResult, tool
from toolcrib._execute.digest import digest
from toolcrib._execute.surfaces import Internals
from toolcrib_review.diff.call_rules import _conditions
from toolcrib_rules.totals import rehearse

KIM, ANA = Caller("kim", ["support"]), Caller("ana", ["finance"])


def limit(action="deny", of="args.amount", over=100, per="day", **more):
    return {"action": action, "total": {"of": of, "over": over, "per": per}, **more}


class Desk:
    def __init__(self, rule, own=None, rules=None, catalog=None, during=lambda: None, **options):
        self.ran = []

        @tool(read_only=True)
        def refund(amount: Decimal | None = None, count: int = 1) -> str:
            """Give money back."""
            self.ran.append(amount)
            during()
            return "done"

        @tool
        def credit(amount: float, count: int = 1) -> str:
            """Give a voucher."""
            return "done"

        config = {
            "catalog": {"discover": False, "approval": "never", **(catalog or {})},
            "plugins": {"host": {"tools": {"refund": own or {}}}},
            "rules": {"daily": rule, **(rules or {})},
        }
        self.executor = Executor(toolcrib.compile(config, tools=[refund, credit]), **options)
        self.runtime = Internals(self.executor).runtime

    def call(self, amount, name="refund", by=KIM, count=1, **options):
        return self.executor.for_caller(by).call(
            name, {"amount": amount, "count": count}, **options
        )

    def kinds(self, *amounts, **options):
        return " ".join(kind(self.call(each, **options)) for each in amounts)


def kind(result):
    return result.error.kind if result.error else "ok"


def test_a_caller_has_one_sum_for_all_the_tools_of_a_rule():
    desk = Desk(limit())
    kim = desk.executor.for_caller(KIM)
    assert kim.call("credit", {"amount": 60}).success
    assert kim.call("refund", {"amount": 60}).error.reason == (
        'the rule "daily" allows each caller a total of 100 per day, '
        "and this call would exceed it: 40 is left."
    )
    assert desk.kinds(40, 0.01) == "ok denied"
    assert desk.kinds(100, by=ANA) == "ok"
    assert desk.kinds(100, 1, by=None) == "ok denied"


def test_decimals_add_up_exactly():
    assert Desk(limit(over=0.3)).kinds(0.1, "0.1", 0.1, 1e-30) == "ok ok ok denied"
    desk = Desk(limit(over=0.3, of="double(args.amount) * double(args.count)"))
    assert desk.kinds(0.1, 0.1, count=3) == "ok denied"


def test_a_negative_number_counts_as_zero():
    assert Desk(limit()).kinds(100, -50, 1, 0, 10**40) == "ok ok denied ok denied"


@pytest.mark.parametrize(
    "of", ["args.amount", "1.0 / 0.0", "-1.0 / 0.0", "0.0 / 0.0", "1 / 0", "caller.claims.cost"]
)
def test_what_is_no_finite_number_is_denied(of):
    result = Desk(limit("ask", of)).call(None, by=Caller("kim", [], {"cost": True}), approved=True)
    assert kind(result) == "denied" and "could not judge" in result.error.reason


def test_only_calls_that_meet_the_condition_count():
    desk = Desk(limit(when="tool.name == 'refund'"))
    assert desk.kinds(500, name="credit") + " " + desk.kinds(100, 1) == "ok ok denied"


def test_the_period_slides():
    desk, now = Desk(limit(per="2 hours")), 0
    rehearse(desk.runtime, lambda: now)
    for time, amount, expected in [
        (0, 60, "ok"),
        (3600, 40, "ok"),
        (7199, 1, "denied"),
        (7200, 61, "denied"),
        (7200, 60, "ok"),
        (10800, 40, "ok"),
    ]:
        now = time
        assert desk.kinds(amount) == expected
    assert not desk.runtime.store._buckets


def test_many_calls_take_bounded_room_and_none_is_forgotten():
    desk = Desk(limit(of="1", over=600))
    assert desk.kinds(*[0] * 601) == "ok " * 600 + "denied"
    (bucket,) = desk.runtime.store._buckets
    assert len(desk.runtime.store.values(bucket)[0]) <= 200


def test_a_full_store_refuses_a_new_caller_and_keeps_the_sums():
    desk = Desk(limit())
    assert desk.kinds(60) == "ok"
    for caller in ("kim", "ana"):
        bucket = f"totals:{digest(['daily', caller])[0]}:daily"
        desk.runtime.store.update(bucket, "filler", lambda _: ("x" * 2**25, None), 60)
    assert desk.kinds(1, by=ANA) == "unavailable"
    assert desk.kinds(41, 40) == "denied ok"


def test_a_call_that_never_starts_adds_nothing():
    class Answering:
        def toolcrib_before_call(self, call):
            return ToolResult("known") if call.arguments["count"] == 4 else None

    rules = {
        "no": {"when": "args.count == 2", "action": "deny"},
        "hold": {"when": "args.count == 3", "action": "ask"},
    }
    desk = Desk(limit(), {"cache": 60, "rate_limit": "4/hour"}, rules, hooks=[Answering()])
    assert desk.kinds(30, count=2) + " " + desk.kinds(30, count=3) == "denied approval_required"
    assert desk.kinds(30, count=3, refused="no") == "denied"
    assert desk.kinds(30, count=4) + " " + desk.kinds(30, dry_run=True) == "ok ok"
    assert desk.kinds(30, 30, 30, 31) == "ok ok ok rate_limited"
    assert desk.ran == [30]
    assert desk.kinds(70, 1, name="credit") == "ok denied"


def test_a_call_that_fails_and_is_tried_again_counts_once():
    def fail():
        raise ToolError("down", kind="unavailable")

    desk = Desk(limit(), {"retries": 1}, during=fail)
    assert desk.kinds(60) == "unavailable" and desk.ran == [60, 60]
    assert desk.kinds(41, 40, name="credit") == "denied ok"


def test_an_approved_call_counts_once_and_its_approver_hears_the_limit():
    heard = []
    rules = {"most": limit(over=200)}
    desk = Desk(
        limit("ask", message="Careful."), None, rules, approve=lambda c: not heard.append(c)
    )
    assert desk.kinds(60, 60, 81, 80) == "ok ok denied ok"
    assert [each.reason.rpartition(": ")[2] for each in heard] == ["40 is left).", "0 is left)."]
    assert heard[0].reason.startswith(
        'Careful. (the rule "daily" allows each caller a total of 100'
    )


def test_a_second_person_approves_one_call_over_the_total():
    desk = Desk(limit("ask", approvers=["finance"]), rules={"most": limit(over=190)})
    assert desk.kinds(60) == "ok"
    held = desk.call(60)
    (request,) = desk.executor.approvals.list(ANA)
    assert "a total of 100 per day" in request["message"] and request["message"] in held.content
    assert desk.kinds(10) == "ok"
    desk.executor.approvals.decide(request["id"], True, ANA)
    assert desk.kinds(60, 60, 61) == "ok approval_required denied"


@pytest.mark.parametrize(
    ("rule", "loser"),
    [
        (limit(), "denied"),
        (limit("ask", approvers=["finance"]), "approval_required"),
        (limit("ask"), "denied"),
    ],
)
def test_calls_that_were_all_judged_to_fit_cannot_pass_together(rule, loser):
    all_judged = threading.Barrier(6)

    def approve(call):
        return call.reason is None and all_judged.wait(60) >= 0

    rules = {"a_wider_one": limit(over=200)}
    desk = Desk(rule, {"approval": "always"}, rules, approve=approve)
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(desk.kinds, [30] * 6)) == [loser] * 3 + ["ok"] * 3
    assert desk.kinds(10, name="credit") == "ok"


def test_a_store_that_is_down_fails_closed_unless_the_rule_only_logs(tmp_path):
    down = {"store": f"sqlite:{tmp_path / 'absent' / 'state.db'}"}
    for action, expected in [("deny", "unavailable"), ("ask", "unavailable"), ("log", "ok")]:
        desk = Desk(limit(action), catalog=down)
        with desk.executor:
            assert desk.kinds(1, 1, approved=True) == f"{expected} {expected}"


def test_a_rule_that_logs_is_named_and_changes_nothing(tmp_path):
    log = tmp_path / "audit.jsonl"
    rules = {
        "large": {"when": "args.amount > 70", "action": "log", "approvers": ["finance"]},
        "no": {"when": "args.count == 2", "action": "deny"},
    }
    desk = Desk(limit("log"), rules=rules, catalog={"audit_log": str(log)})
    assert desk.kinds(10, 80, 20, None) + " " + desk.kinds(80, count=2) == "ok ok ok ok denied"
    lines = [json.loads(each) for each in log.read_text().splitlines()]
    logged = [None, ["large"], ["daily"], ["daily", "large"], ["large"]]
    assert [each.get("logged") for each in lines] == logged
    assert [each["rule"] for each in lines] == [None] * 4 + ["no"]
    assert {tuple(each["groups"]) for each in lines} == {("support",)}


BILLING = '''
    from toolcrib import tool

    @tool
    def refund(amount: float, order: str, tip: int | None = None) -> str:
        """Give money back."""
'''
FILE = """[plugins.billing]
module = "billing.py"
approval = "never"
[rules.daily]
action = "deny"
total = { of = "args.amount", over = 100, per = "day" }
"""


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("args.amount", "args.amont", 'did you mean "amount"?'),
        ("args.amount", "args.order", "needs a number, but args.order is text"),
        ("args.amount", "args.amount > 1", "needs a number"),
        ("args.amount", "args.amount +", "not valid CEL"),
        ("100", "-1", "0 or more"),
        ("100", "inf", "0 or more"),
        ("100", '"100"', "without quotes"),
        ('"day"', '"month"', '"7 days"'),
        (', per = "day"', "", 'has no "per"'),
        ("over", "ovr", 'did you mean "over"?'),
    ],
)
def test_a_mistake_is_reported_with_its_line(project, right, wrong, said):
    project.write("billing.py", BILLING)
    (problem,) = project.problems(FILE.replace(right, wrong))
    assert problem.startswith("tools.toml:6: ") and said in problem


def test_a_packaged_total_can_be_changed_key_by_key(project):
    project.write("billing.py", BILLING)
    project.install("acme", "", target="acme.__init__", opt_in=True)
    own, rule = FILE.split("[rules")
    (project.site / "acme" / "rules.toml").write_text(f"[rules{rule}")
    catalog = project.compile(f'extends = "acme:rules.toml"\n{own}[rules.daily]\ntotal.over = 5')
    result = Executor(catalog).call("refund", {"amount": 6, "order": "A7"})
    assert "a total of 5 per day" in result.error.reason


def test_explain_and_the_report_show_a_total(project):
    project.write("billing.py", BILLING)
    project.write("tools.toml", FILE)
    explained = project.cli("explain", "refund").stdout
    assert "rules.daily.total.over" in explained and "every call is denied" not in explained
    assert project.cli("report").returncode == 0
    report = (project.folder / "tools.html").read_text("utf-8")
    assert "total of args.amount would be over 100 per day" in report


def test_diff_says_which_change_of_a_total_is_looser(project):
    changes = [
        ("100", "200", "looser"),
        ("100", "50", "tighter"),
        ('"day"', '"hour"', "looser"),
        ('"day"', '"2 days"', "tighter"),
        ("args.amount", "1", "unclear"),
        ('"deny"', '"log"', "looser"),
        ("total =", "# total =", "tighter"),
    ]
    project.write("billing.py", BILLING)
    old = project.compile(FILE).get("refund")
    for right, other, expected in changes:
        new = project.compile(FILE.replace(right, other)).get("refund")
        found = _conditions(old._rules.conditions, new._rules.conditions)
        assert [each.kind for each in found] == [expected], other


def test_an_amount_is_taken_back_if_a_later_total_has_no_room():
    def use_up_the_later_one(call):
        return desk.call(100, "credit").success

    first = limit(tools=["refund"])
    desk = Desk(first, {"approval": "always"}, {"later": limit()}, approve=use_up_the_later_one)
    assert 'the rule "later"' in desk.call(60).error.reason
    assert '"daily" allows each caller a total of 100' in (said := desk.call(101).content)
    assert "100 is left" in said and not desk.ran
