"""`[rules]` in a call: what is denied, who is asked, and what the model is told."""

import asyncio
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pydantic import BaseModel

import toolcrib
from toolcrib import Caller, Executor, ToolResult, tool


class Line(BaseModel):
    sku: str
    rush: bool = True


@tool(read_only=True)
def refund(
    amount: int = 1,
    price: Decimal = Decimal(1),
    note: str | None = None,
    key: str = "",
    lines: list[Line] = [],  # noqa: B006
    words: list[str] = [],  # noqa: B006
) -> str:
    """Give money back."""
    return "done"


def catalog(own=None, tools=(refund,), **rules):
    plugins = {"host": {"tools": {"refund": own or {}}}}
    head = {"discover": False, "approval": "never"}
    return toolcrib.compile({"catalog": head, "plugins": plugins, "rules": rules}, tools=tools)


def deny(when, **more):
    return {"when": when, "action": "deny", **more}


def ask(when, **more):
    return {"when": when, "action": "ask", **more}


def kind(result):
    return result.error and result.error.kind


LARGE = {
    "large": ask("args.amount >= 100", message="Refunds from 100 need approval."),
    "too_large": deny("args.amount > 5000", message="The most is 5000."),
}


@pytest.mark.parametrize("way", ["as_host", "approved", "auto_approve"])
def test_what_skips_approval_skips_ask_but_not_deny(way):
    executor = Executor(catalog(**LARGE), auto_approve=way == "auto_approve")
    options = {} if way == "auto_approve" else {way: True}
    assert executor.call("refund", {"amount": 100}, **options).content == "done"
    refused = executor.call("refund", {"amount": 5001}, **options)
    assert (kind(refused), refused.error.reason) == ("denied", "The most is 5000.")


def test_the_approver_hears_each_reason_and_nothing_of_a_denied_call():
    reasons = []
    rules = catalog(odd=ask("args.amount % 2 == 1"), **LARGE)
    executor = Executor(rules, approve=lambda call: reasons.append(call.reason))
    results = [executor.call("refund", {"amount": each}) for each in (2, 100, 101, 5001)]
    assert list(map(kind, results)) == [None, "denied", "denied", "denied"]
    assert "Refunds from 100 need approval." in results[1].content
    assert reasons == [
        "Refunds from 100 need approval.",
        'Refunds from 100 need approval.; the rule "odd" asks for approval',
    ]


def test_a_deferral_gives_the_message_and_the_audit_log_the_rule(tmp_path):
    head = {"discover": False, "approval": "never", "audit_log": str(tmp_path / "log")}
    with Executor(toolcrib.compile({"catalog": head, "rules": LARGE}, tools=[refund])) as executor:
        results = [executor.call("refund", {"amount": each}) for each in (1, 100, 5001)]
    assert "did not run: Refunds from 100 need approval. Ask the user" in results[1].content
    lines = [json.loads(each) for each in (tmp_path / "log").read_text().splitlines()]
    assert [(each["rule"], each["approval"]) for each in lines] == [
        (None, "not_needed"),
        ("large", "pending"),
        ("too_large", "not_needed"),
    ]


def test_a_dry_run_says_what_the_rules_decide():
    call = Executor(catalog(**LARGE)).call
    small, large, huge = (call("refund", {"amount": n}, dry_run=True) for n in (1, 100, 5001))
    assert (small.data["decision"], large.data["decision"], kind(huge)) == ("run", "ask", "denied")


@pytest.mark.parametrize("said, amount", [({"amount": 5001}, 1), (ToolResult("mine"), 5001)])
def test_a_hook_cannot_get_round_a_denial(said, amount):
    class Hook:
        def toolcrib_before_call(self, call):
            return said

    executor = Executor(catalog(**LARGE), hooks=[Hook()])
    assert kind(executor.call("refund", {"amount": amount})) == "denied"


def test_a_cached_result_is_asked_about_again():
    answers = [True, False]
    executor = Executor(catalog({"cache": 60}, **LARGE), approve=lambda call: answers.pop(0))
    assert [kind(executor.call("refund", {"amount": 100})) for _ in "12"] == [None, "denied"]


def test_rules_go_with_subsets_and_search_mode():
    whole = catalog(**LARGE)
    for executor in (Executor(whole.subset(["refund"])), Executor(whole).subset(["refund"])):
        assert kind(executor.call("refund", {"amount": 5001})) == "denied"
    call = Executor(whole).with_search().call
    calls = [{"name": "refund", "arguments": {"amount": each}} for each in (1, 100, 5001)]
    assert [kind(call("call_tool", e)) for e in calls] == [None, "approval_required", "denied"]


def test_a_pickle_keeps_its_rules_in_another_process(project):
    project.write("shop.py", "import toolcrib\n@toolcrib.tool\ndef pay(amount: int): 'Pay.'")
    toml = 'plugins.shop.module = "shop.py"\n[rules.a]\naction = "deny"\nwhen = "args.amount > 5"'
    whole = project.compile("catalog.discover = false\n" + toml)
    assert kind(Executor(whole).call("pay", {"amount": 6})) == "denied"
    (project.folder / "kept").write_bytes(pickle.dumps(whole))
    program = (
        "import pickle, toolcrib; call = toolcrib.Executor(pickle.load(open('kept', 'rb'))).call\n"
        "print([call('pay', {'amount': n}).error.kind for n in (5, 6)])"
    )
    assert project.python("-c", program).stdout.strip() == "['approval_required', 'denied']"


def test_a_second_file_adds_rules_and_cannot_rename_its_way_out_of_the_first():
    own = {"params": {"amount": {"name": "euros"}}}
    first = catalog(own, a=deny("args.euros > 50 && tool.name == 'refund'"))
    again = {"name": "repay", "params": {"euros": {"name": "sum"}}}
    call = Executor(catalog(again, tools=list(first), a=deny("args.sum < 5"))).call
    results = [call("repay", {"sum": each}) for each in (4, 10, 51)]
    assert list(map(kind, results)) == ["denied", None, "denied"]
    assert '"sum"' in results[2].content


def test_a_condition_sees_the_caller_and_filled_values():
    own = {"params": {"key": {"from": "caller.claims.key"}}}
    rule = deny("args.key == 'a' && !('staff' in caller.groups) && caller.claims.level < 3")
    executor = Executor(catalog(own, a=rule))
    callers = [
        Caller("x", claims={"key": "a", "level": 1}),
        Caller("x", claims={"key": "a"}),
        Caller("x", claims={"key": "a", "level": 3, "unread": [2**80, "\0"]}),
        Caller("x", ["staff"], {"key": "a", "level": 1}),
    ]
    kinds = [kind(executor.for_caller(each).call("refund")) for each in callers]
    assert kinds == ["denied", "denied", None, None]


@pytest.mark.parametrize(
    "when", ["args.key == 'hunter22'", "int(args.key) > 1", "{'a': true}[args.key]"]
)
def test_a_denial_shows_nothing_of_a_pin(when, caplog):
    result = Executor(catalog({"pin": {"key": "hunter22"}}, a=deny(when))).call("refund")
    assert kind(result) == "denied" and 'the rule "a"' in result.content
    assert "hunter22" not in repr(result) + caplog.text and '"key"' not in result.content


@pytest.mark.parametrize(
    "when, passes, denied",
    [
        ("args.amount == 1", {"amount": 2}, {}),
        ("args.amount > 5", {"amount": -(2**80)}, {"amount": 2**2000}),
        ("args.amount > 5", {"note": "\0" * 2_000_000}, {"amount": "6"}),
        ("args.price >= 100", {"price": 99.5}, {"price": "9999"}),
        ("args.price == 9999", {"price": 1}, {"price": "9999"}),
        ("args.price in [9999]", {"price": 1}, {"price": "9999"}),
        ("double(args.price) >= 100.0", {"price": "99"}, {"price": "9_999"}),
        ("double(args.key) >= 100.0", {"key": "99"}, {"key": "NaN"}),
        ("args.key.contains('rm')", {"key": "ls"}, {"key": "ls\0rm"}),
        ("args.lines.exists(l, l.rush)", {"lines": []}, {"lines": [{"sku": "a"}]}),
        ("{'sku': 'a', 'rush': true} in args.lines", {}, {"lines": [{"sku": "a"}]}),
        ("has(args.note)", {"note": None}, {"note": "a"}),
        ("!has(args.note)", {"note": "a"}, {}),
        ("has(args.note) && args.note.contains('a')", {}, {"note": "a"}),
        ("args.note != null", {}, {"note": "a"}),
        ("has(args.note) && args.note == null", {}, {"note": None}),
        ("!has(args.note) || args.note != null", {"note": None}, {}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_condition_judges_what_will_run(when, passes, denied):
    call = Executor(catalog(a=deny(when))).call
    assert (kind(call("refund", passes)), kind(call("refund", denied))) == (None, "denied")


def test_an_ask_that_fails_denies_even_what_is_approved():
    executor = Executor(catalog(a=ask("args.price >= 100")))
    result = executor.call("refund", {"price": "9999"}, approved=True)
    assert kind(result) == "denied"
    assert 'the rule "a" could not judge' in result.content and '"price"' in result.content


@pytest.mark.parametrize(
    "when, fits, too_large",
    [
        ("args.key.matches('b')", {"key": "a" * 999_000}, {"key": "a" * 1_000_000}),
        ("args.words.exists(w, w == 'b')", {"words": ["a"] * 9_000}, {"words": ["a"] * 10_001}),
        ("args.words.map(w, w) == []", {"words": ["a"] * 500}, {"words": ["a"] * 1_500}),
        ("'b' in args.words", {"words": ["a"] * 40_000}, {"words": ["a"] * 50_000}),
        (
            "args.words.exists(w, !(w in args.words))",
            {"words": ["a"] * 1_000},
            {"words": ["a"] * 1_500},
        ),
        (
            "args.words.exists(v, args.words.exists(w, v != w))",
            {"words": ["a"] * 90},
            {"words": ["a"] * 110},
        ),
        (
            "args.key.contains(args.note)",
            {"key": "a" * 29_000, "note": "b"},
            {"key": "a" * 30_000, "note": "b"},
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_call_that_would_take_long_to_judge_is_denied(when, fits, too_large):
    call = Executor(catalog(a=deny(when))).call
    assert call("refund", fits).success
    assert "the arguments are too large for it" in call("refund", too_large).content


def test_threads_share_a_condition():
    call = Executor(catalog(a=deny("args.amount % 2 == 1"))).call
    with ThreadPoolExecutor(8) as pool:
        kinds = list(pool.map(lambda n: kind(call("refund", {"amount": n})), range(400)))
    assert kinds == [None, "denied"] * 200


def test_calls_that_a_rule_may_ask_about_take_turns():
    steps = []

    async def approve(call):
        steps.append("asked")
        return True

    @tool(name="refund", read_only=True)
    async def slow(amount: int):
        """Give money back."""
        await asyncio.sleep(0.01)
        steps.append("ran")

    use = {"type": "tool_use", "name": "refund", "input": {"amount": 100}}
    reply = {"role": "assistant", "content": [use | {"id": each} for each in "ab"]}
    executor = Executor(catalog(tools=[slow], **LARGE), approve=approve)
    asyncio.run(executor.arespond("anthropic", reply))
    assert steps == ["asked", "ran"] * 2
