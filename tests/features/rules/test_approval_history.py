"""Reasons for decisions, and who sees what became of a request."""

import time

import pytest

from features.rules.test_rules_approvers import ANA, CALL, KIM, LARGE, LEE, LEGAL, MAX, Desk
from toolcrib._execute.digest import digest
from toolcrib._execute.surfaces import Internals
from toolcrib_rules.approval_queue import Settings

# A stored request with any other field is dropped by the replicas of earlier releases.
FIELDS = "key caller tool rule message approvers arguments id expires status decided_by"


def statuses(desk, by):
    return {each["id"]: each["status"] for each in desk.approvals.history(by)}


def runtime(desk):
    return Internals(desk.executor).runtime


def test_a_requester_and_the_approvers_see_what_became_of_requests_and_nobody_else_does():
    desk = Desk(own={"pin": {"key": "pinned"}})
    waits, approved, run = desk.ask(note="1"), desk.approved(note="2"), desk.approved()
    assert desk.kim.call(*CALL).success
    desk.approvals.decide(denied := desk.ask(note="3"), False, ANA, ' Say "no".\n\ud800')
    told = desk.kim.call("refund", {"amount": 100, "note": "3"}).content
    assert 'in these words: "Say \\"no\\". \ufffd". It is large.' in told

    decided = {approved: "approved", run: "run", denied: "denied"}
    assert statuses(desk, KIM) == {waits: "waiting", **decided}
    assert statuses(desk, ANA) == decided
    assert statuses(desk, LEE) == statuses(desk, MAX) == {}
    assert "pinned" not in str(desk.approvals.history(KIM))
    assert {each["arguments"]["key"] for each in desk.approvals.history(ANA)} == {"pinned"}


def test_a_denial_closes_the_other_requests_of_its_call():
    desk = Desk(rules={"large": LARGE, "legal": LEGAL})
    desk.ask()
    (large,), (legal,) = desk.approvals.list(ANA), desk.approvals.list(LEE)
    desk.approvals.decide(legal["id"], False, LEE)
    assert desk.kim.call(*CALL).error.kind == "denied"
    assert statuses(desk, KIM) == {large["id"]: "closed", legal["id"]: "denied"}


@pytest.mark.parametrize(("reason", "error"), [(7, TypeError), ("n" * 501, ValueError)])
def test_an_unfit_reason_decides_nothing(reason, error):
    desk = Desk()
    with pytest.raises(error, match="reason"):
        desk.approvals.decide(id := desk.ask(), False, ANA, reason)
    assert statuses(desk, KIM) == {id: "waiting"}


def test_each_request_waits_as_long_as_was_set_when_it_was_made():
    desk = Desk()
    runtime(desk).kept[Settings] = Settings(86400)
    long = desk.ask()
    runtime(desk).kept[Settings] = Settings(600)
    short = desk.ask(note="short")
    runtime(desk).store.now = lambda: time.time() + 7200
    assert statuses(desk, KIM) == {long: "waiting", short: "expired"}
    assert [each["id"] for each in desk.approvals.list(ANA)] == [long]
    runtime(desk).store.now = lambda: time.time() + 9 * 86400
    assert statuses(desk, KIM) == {}


def test_the_history_is_bounded_and_keeps_what_waits():
    desk = Desk()
    waits = desk.ask(note="n" * 5000)
    for number in range(55):
        desk.approvals.decide(desk.ask(note=str(number)), False, ANA)
        desk.kim.call("refund", {"amount": 100, "note": str(number)})
    own = {each["id"]: each for each in desk.approvals.history(KIM)}
    assert (len(own), len(statuses(desk, ANA))) == (50, 50)
    assert (own[waits]["status"], own[waits]["arguments"]) == ("waiting", None)


def test_the_queue_is_shared_with_replicas_that_keep_no_history():
    desk = Desk()
    id, other = desk.ask(), desk.ask(note="other")
    desk.approvals.decide(other, False, ANA, "No.")
    store, place = runtime(desk).store, ("approvals", digest("kim"))
    first, second = store.get(*place)
    assert list(first) == list(second) == FIELDS.split()
    store.put(*place, [first | {"status": "approved", "decided_by": "bo", "arguments": None}], 600)
    store.put("approval_history", digest(["caller", "kim"]), [7, {"id": id}], 600)
    assert statuses(desk, KIM) == {id: "approved"}
    assert desk.kim.call(*CALL).success
    assert statuses(desk, KIM) == {id: "run"}
