"""A rule with `approvers`: the queue, who may decide, and what an approval is good for."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import toolcrib
from toolcrib import Caller, EventBus, Executor, ToolResult, tool

KIM, ANA = Caller("kim", ["finance"]), Caller("ana", ["finance"])
LEE, MAX = Caller("lee", ["legal"]), Caller("max")
LARGE = {"when": "args.amount >= 100", "action": "ask", "approvers": ["finance"]}
LEGAL = {"action": "ask", "approvers": ["legal"]}
CALL = ("refund", {"amount": 100})


class Desk:
    def __init__(self, own=None, rules=None, during=lambda: None, **options):
        self.ran, self.events = [], EventBus()

        @tool(read_only=True)
        def refund(amount: int, note: str = "", key: str = "") -> str:
            """Give money back."""
            self.ran.append(amount)
            during()
            return "done"

        config = {
            "catalog": {"discover": False},
            "plugins": {"host": {"tools": {"refund": own or {}}}},
            "rules": rules or {"large": LARGE | {"message": "It is large."}},
        }
        self.catalog = toolcrib.compile(config, tools=[refund])
        self.executor = Executor(self.catalog, events=self.events, **options)
        self.approvals, self.kim = self.executor.approvals, self.executor.for_caller(KIM)

    def ask(self, by=KIM, **arguments):
        result = self.executor.for_caller(by).call("refund", CALL[1] | arguments)
        assert result.error.kind == "approval_required"
        return result.metadata["approval_id"]

    def approved(self, **arguments):
        self.approvals.decide(id := self.ask(**arguments), True, ANA)
        return id

    def last(self):
        data = self.events.recent_events(1)[0].data
        return data["approval"], data["approved_by"], data["rule"]


def test_a_number_counts_by_its_value():
    @tool
    def pay(amounts: list[float]) -> str:
        """Pay."""
        return "paid"

    config = {"catalog": {"discover": False}, "rules": {"legal": LEGAL}}
    kim = Executor(toolcrib.compile(config, tools=[pay])).for_caller(KIM)
    kim.approvals.decide(kim.call("pay", {"amounts": [250]}).metadata["approval_id"], True, LEE)
    assert not kim.call("pay", {"amounts": [250.5]}).success
    assert kim.call("pay", {"amounts": [250.0]}).success


def test_a_call_waits_and_then_runs_once():
    desk = Desk()
    result = desk.kim.call(*CALL)
    id = result.metadata["approval_id"]
    assert id in result.content
    assert "repeat the same call" in result.content
    assert (desk.ask(), desk.last()) == (id, ("pending", None, "large"))
    (request,) = desk.approvals.list(ANA)
    assert request.pop("expires")
    assert request == {
        "id": id,
        "caller": "kim",
        "tool": "refund",
        "rule": "large",
        "message": "It is large.",
        "approvers": ["finance"],
        "arguments": {"amount": 100},
    }
    desk.approvals.decide(id, True, ANA)
    assert desk.approvals.list(ANA) == []
    assert asyncio.run(desk.kim.acall(*CALL)).success
    assert desk.last() == ("given", "ana", "large")
    assert desk.ask() != id
    assert desk.ran == [100]


def test_nothing_waives_it_and_nobody_is_asked_in_vain():
    class Answering:
        def toolcrib_before_call(self, call):
            return ToolResult("from a hook")

    asked = []
    for options in ({"auto_approve": True}, {"approve": asked.append}, {"hooks": [Answering()]}):
        result = Desk(**options).kim.call(*CALL, approved=True, as_host=True)
        assert result.error.kind == "approval_required"
    assert asked == []


def test_an_unknown_caller_is_denied_as_in_a_registry():
    desk, registry = Desk(), toolcrib.ToolRegistry()
    registry.register(desk.catalog.get("refund"))
    assert desk.executor.call(*CALL, as_host=True).error.kind == "denied"
    assert registry.execute(*CALL).error.kind == "denied"
    assert desk.approvals.list(ANA) == desk.ran == []


def test_the_cache_neither_waives_it_nor_saves_it():
    desk = Desk({"cache": 60})
    for _ in range(2):
        desk.approved()
        assert desk.kim.call(*CALL).success
    assert desk.ran == [100, 100]


def test_a_dry_run_queues_and_spends_nothing():
    desk = Desk()
    assert desk.kim.call(*CALL, dry_run=True, approved=True).data["decision"] == "ask"
    assert desk.approvals.list(ANA) == []
    desk.approved()
    assert desk.kim.call(*CALL, dry_run=True).data["decision"] == "run"
    assert desk.kim.call(*CALL).success


def test_search_mode_keeps_the_id():
    desk = Desk()
    result = desk.kim.with_search().call("call_tool", {"name": "refund", "arguments": CALL[1]})
    assert result.metadata["approval_id"] == desk.ask()


def test_it_is_for_one_caller_and_the_final_arguments():
    desk = Desk({"params": {"key": {"from": "caller.claims.desk"}}})
    north, south = (Caller("kim", claims={"desk": each}) for each in ("north", "south"))
    id = desk.approved(by=north)
    others = Caller("max", claims={"desk": "north"})
    assert id not in {desk.ask(north, amount=101), desk.ask(south), desk.ask(others)}
    renewed = Caller("kim", claims={"desk": "north", "exp": 2})
    assert desk.executor.for_caller(renewed).call(*CALL, state={"token": "new"}).success


def test_who_may_list_and_decide():
    desk = Desk()
    id = desk.ask()
    assert [desk.approvals.list(each) for each in (KIM, LEE, MAX)] == [[], [], []]
    for own in (KIM, Caller("KIM", ["finance"])):
        with pytest.raises(PermissionError):
            desk.approvals.decide(id, True, own)
    for which, by in ((id, LEE), ("0" * 16, ANA)):
        with pytest.raises(LookupError, match="waits for you"):
            desk.approvals.decide(which, True, by)
    for answer, by in (("false", ANA), (1, ANA), (True, "ana"), (True, None)):
        with pytest.raises(TypeError):
            desk.approvals.decide(id, answer, by)
    desk.approvals.decide(id, False, ANA)
    with pytest.raises(ValueError, match="decided already"):
        desk.approvals.decide(id, True, ANA)
    refusal = desk.kim.call(*CALL).error
    assert (refusal.kind, desk.last()) == ("denied", ("refused", None, "large"))
    assert f'"ana" denied the request {id}' in refusal.reason
    assert desk.ask() != id


def test_each_rule_needs_its_own():
    desk = Desk(rules={"large": LARGE, "legal": LEGAL})
    first, second = desk.approved(), desk.ask()
    assert [each["id"] for each in desk.approvals.list(LEE)] == [second] != [first]
    desk.approvals.decide(second, True, LEE)
    assert desk.kim.call(*CALL).success
    assert desk.last() == ("given", "ana, lee", "large")


def test_a_plain_rule_still_asks_and_a_no_spends_nothing():
    answers = [True, False]
    desk = Desk(rules={"large": LARGE, "sure": {"action": "ask"}}, approve=lambda _: answers.pop())
    desk.approved()
    assert desk.kim.call(*CALL).error.kind == "denied"
    assert desk.kim.call(*CALL).success
    assert desk.last() == ("given", "ana", "large")


def test_a_call_past_its_rate_limit_spends_nothing():
    desk = Desk({"rate_limit": "1/hour"})
    desk.approved()
    assert desk.kim.call("refund", {"amount": 1}, approved=True).success
    assert desk.kim.call(*CALL).error.kind == "rate_limited"
    assert desk.kim.call(*CALL, dry_run=True).data["decision"] == "run"


def test_a_call_that_finds_the_tool_busy_spends_nothing():
    started, release = threading.Event(), threading.Event()
    own = {"max_concurrent": 1, "timeout": 0.2}
    desk = Desk(own, during=lambda: (started.set(), release.wait()))
    desk.approved()
    try:
        while (
            not started.is_set()
        ):  # a call whose time passes before its thread runs is never started
            assert desk.kim.call("refund", {"amount": 1}, approved=True).error.kind == "timeout"
            started.wait(10)
        assert "busy" in desk.kim.call(*CALL).error.reason
    finally:
        release.set()
    assert desk.kim.call(*CALL, dry_run=True).data["decision"] == "run"


def test_of_identical_calls_that_race_one_runs():
    together = threading.Barrier(4, timeout=60)
    rules = {"large": LARGE, "sure": {"action": "ask"}}
    desk = Desk(rules=rules, approve=lambda _: together.wait() >= 0)
    desk.approved()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: desk.kim.call(*CALL), range(4)))
    assert desk.ran == [100]
    (again,) = desk.approvals.list(ANA)
    assert [each.metadata["approval_id"] for each in results if each.error] == [again["id"]] * 3


def test_it_lasts_an_hour(monkeypatch):
    desk, now = Desk(), time.time
    id = desk.approved()
    monkeypatch.setattr(time, "time", lambda: now() + 3400)
    assert desk.kim.call(*CALL, dry_run=True).data["decision"] == "run"
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    assert desk.ask() != id


def test_the_approver_sees_no_secret(monkeypatch):
    monkeypatch.setenv("BANK_KEY", "very-secret-key")
    desk = Desk({"pin": {"key": "${BANK_KEY}"}})
    desk.ask(note="is it very-secret-key?")
    shown = desk.approvals.list(ANA)[0]["arguments"]
    assert shown == {"amount": 100, "note": "is it ${BANK_KEY}?", "key": "${BANK_KEY}"}


def test_a_caller_cannot_fill_the_queue():
    desk = Desk()
    first = desk.ask(MAX, note="x" * 600_000)
    as_max = desk.executor.for_caller(MAX)
    assert (
        as_max.call("refund", {"amount": 101, "note": "x" * 600_000}).error.kind == "rate_limited"
    )
    assert as_max.call("refund", {"amount": 101, "note": "x" * 1_100_000}).error.kind == "denied"
    kinds = [desk.kim.call("refund", {"amount": 100 + n}).error.kind for n in range(22)]
    assert kinds == ["approval_required"] * 20 + ["rate_limited"] * 2
    assert desk.approvals.list(ANA)[0]["id"] == first
    desk.approved()
    assert desk.ask(amount=500)


def test_a_full_queue_drops_nobodys_request():
    desk = Desk()
    id, large = desk.ask(), {"amount": 100, "note": "x" * 1_000_000}
    crowd = (desk.executor.for_caller(Caller(f"c{n}")) for n in range(36))
    assert [each.call("refund", large).error.kind for each in crowd][-1] == "unavailable"
    desk.approvals.decide(id, True, ANA)
    assert desk.kim.call(*CALL).success


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"action": "deny"}, "it denies the call"),
        ({"approvers": []}, "an empty list of approvers"),
        ({"approvers": [" "]}, "empty"),
        ({"approvers": ["${GROUP}"]}, "a variable"),
    ],
)
def test_mistakes(change, cause):
    with pytest.raises(toolcrib.CompileError, match=cause):
        Desk(rules={"large": LARGE | change})
