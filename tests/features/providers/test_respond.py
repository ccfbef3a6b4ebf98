import asyncio
import base64
import json

import pytest

from support.pictures import png
from toolcrib import Executor, Image, ToolCatalog, ToolRequest, ToolResult, tool

PROVIDERS = ("openai", "openai-responses", "anthropic", "gemini", "bedrock")


def reply(format, *calls):
    """A model's message with these (name, arguments), under the ids c0, c1 and so on."""
    calls = [(f"c{index}", *call) for index, call in enumerate(calls)]
    as_text = [(i, n, a if isinstance(a, str) else json.dumps(a)) for i, n, a in calls]
    return {
        "openai": {
            "tool_calls": [
                {"id": i, "function": {"name": n, "arguments": a}} for i, n, a in as_text
            ]
        },
        "openai-responses": {
            "output": [
                {"type": "function_call", "call_id": i, "name": n, "arguments": a}
                for i, n, a in as_text
            ]
        },
        "anthropic": {
            "content": [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
        },
        "gemini": {
            "parts": [{"functionCall": {"id": i, "name": n, "args": a}} for i, n, a in calls]
        },
        "bedrock": {
            "content": [{"toolUse": {"toolUseId": i, "name": n, "input": a}} for i, n, a in calls]
        },
    }[format]


def add(a: int, b: int = 1):
    return a + b


def executor(*tools, **options):
    return Executor(ToolCatalog.from_tools(tools), **{"auto_approve": True, **options})


@pytest.fixture(params=["respond", "arespond"])
def respond(request):
    def run(executor, *arguments, **options):
        answer = getattr(executor, request.param)(*arguments, **options)
        return asyncio.run(answer) if request.param == "arespond" else answer

    return run


@pytest.mark.parametrize("format", PROVIDERS)
def test_every_id_is_answered_in_order_though_some_calls_are_bad(respond, format):
    calls = [("add", {"a": 100}), ("nothing", {}), ("add", '{"a": '), ("add", {"a": 200})]
    text = json.dumps(respond(executor(add), format, reply(format, *calls)))
    for expected in (['"c0"', '"c1"', '"c2"', '"c3"'], ["101", "no tool", "Invalid arg", "201"]):
        places = [text.index(each) for each in expected]
        assert places == sorted(places)


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_reply_with_no_call_needs_no_answer(respond, format):
    assert respond(executor(add), format, {"role": "assistant", "content": "Hello."}) == []


def test_a_reply_in_another_format_is_not_taken_for_one_with_no_call():
    with pytest.raises(ValueError, match='"anthropic", not "openai"'):
        executor(add).respond("openai", reply("anthropic", ("add", {"a": 1})))
    with pytest.raises(TypeError, match="object or a dict"):
        executor(add).respond("openai", "Hello.")


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_hidden_tool_is_answered_as_one_that_does_not_exist(format):
    message = reply(format, ("add", {"a": 1}))
    hidden = executor(tool(add, visibility="hidden")).respond(format, message)
    assert hidden == executor().respond(format, message)


def test_the_approver_sees_the_providers_id_and_the_state(respond):
    seen = []
    asking = executor(add, auto_approve=False, approve=lambda call: seen.append(call) or True)
    respond(asking, "openai", reply("openai", ("add", {"a": 1})), state="user-7")
    assert [(call.id, call.state) for call in seen] == [("c0", "user-7")]


def test_reads_overlap_and_writes_keep_their_place():
    log = []

    async def main():
        both = asyncio.Event()

        @tool(read_only=True)
        async def read(n: int):
            log.append(f"start {n}")
            if len(log) == 2:
                both.set()
            await asyncio.wait_for(both.wait(), 30)
            log.append(f"end {n}")

        async def write(n: int):
            await asyncio.sleep(0.02 if n == 3 else 0)
            log.append(f"write {n}")

        names = ["read", "read", "write", "write", "read"]
        calls = [(name, {"n": n}) for n, name in enumerate(names, 1)]
        await executor(read, write).arespond("openai", reply("openai", *calls))

    asyncio.run(main())
    assert sorted(log[:2]) == ["start 1", "start 2"]
    assert log[4:] == ["write 3", "write 4", "start 5", "end 5"]


@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
def test_renamed_keys_are_put_back_but_not_inside_an_open_dictionary(format):
    text = {"type": "string"}
    rows = {"type": "array", "items": {"properties": {"año": text}}}
    properties = {"$filter": text, "filter": text, "rows": rows, "free": {"type": "object"}}
    got = []
    declared = tool(
        lambda **given: got.append(given), name="t", parameters={"properties": properties}
    )
    running = executor(declared)
    assert "$filter" not in running.catalog.export("anthropic")[0]["input_schema"]["properties"]
    sent = {"filter2": "a", "filter": "b", "rows": [{"ano": "c"}], "free": {"ano": "d"}}
    running.respond(format, reply(format, ("t", sent)))
    assert got == [{"$filter": "a", "filter": "b", "rows": [{"año": "c"}], "free": {"ano": "d"}}]


def test_openai_images_follow_all_the_tool_messages():
    def shot():
        return Image(png(), "image/png")

    messages = executor(shot, add).respond(
        "openai", reply("openai", ("shot", {}), ("add", {"a": 1}))
    )
    assert [each["role"] for each in messages] == ["tool", "tool", "user"]
    url = "data:image/png;base64," + base64.b64encode(png()).decode()
    assert messages[2]["content"][1]["image_url"]["url"] == url


@pytest.mark.parametrize("format", PROVIDERS)
def test_blank_text_odd_characters_and_odd_images_reach_no_provider(format):
    def odd(n: int):
        return ["", "a\ud800\0", Image(b"<svg/>", "image/svg+xml")][n]

    messages = executor(odd).respond(format, reply(format, *(("odd", {"n": n}) for n in range(3))))
    text = json.dumps(messages, ensure_ascii=False).encode().decode()
    assert "(no output)" in text
    assert "a\ufffd\\u0000" in text
    assert "image/svg+xml cannot be shown" in text


def test_the_two_halves_let_a_host_run_the_calls_itself():
    running = executor(add)
    calls = running.read_calls("anthropic", reply("anthropic", ("add", {"a": 1})))
    assert calls == [ToolRequest("c0", "add", {"a": 1})]
    (message,) = running.write_results("anthropic", calls, [ToolResult("mine")])
    assert message["content"][0]["content"] == "mine"
    with pytest.raises(ValueError, match="every call needs a result"):
        running.write_results("anthropic", calls, [])


def test_mcp_takes_a_request_and_gives_its_result():
    def stats():
        return {"n": 1}

    request = {"id": 1, "method": "tools/call", "params": {"name": "stats"}}
    assert executor(stats).respond("mcp", request) == [
        {
            "content": [{"type": "text", "text": '{"n": 1}'}],
            "isError": False,
            "structuredContent": {"n": 1},
        }
    ]


@pytest.mark.parametrize(
    ("format", "whole"),
    [
        ("openai", lambda m: {"choices": [{"message": m, "finish_reason": "length"}]}),
        (
            "openai-responses",
            lambda m: [m["output"][0], {**m["output"][1], "status": "incomplete"}],
        ),
        ("anthropic", lambda m: {**m, "stop_reason": "max_tokens"}),
        ("bedrock", lambda m: {"output": {"message": m}, "stopReason": "max_tokens"}),
    ],
)
def test_a_call_that_was_cut_off_does_not_run_on_its_defaults(format, whole):
    wiped = []

    def wipe(path: str = "everything"):
        wiped.append(path)

    message = reply(format, ("wipe", {"path": "one"}), ("wipe", "" if "openai" in format else {}))
    assert "Invalid arguments" in json.dumps(executor(wipe).respond(format, whole(message)))
    assert wiped == ["one"]


def test_bare_calls_are_read_and_what_is_no_reply_is_refused():
    running = executor(add)
    assert running.read_calls("gemini", [{"name": "add", "args": {}}]) == [(None, "add", {})]
    assert running.respond("openai", reply("openai", ("add", {"a": 1}))["tool_calls"][0])
    with pytest.raises(TypeError, match="object or a dict"):
        running.respond("openai", iter([]))


@pytest.mark.parametrize(("format", "key"), [("openai", "choices"), ("gemini", "candidates")])
def test_alternatives_that_are_no_list_hold_no_calls(format, key):
    assert Executor(ToolCatalog()).respond(format, {key: 1}) == []


def test_half_a_surrogate_pair_in_a_name_is_not_sent_back():
    answer = Executor(ToolCatalog()).respond("gemini", reply("gemini", ("a\ud800", {})))
    assert "There is no tool" in json.dumps(answer, ensure_ascii=False).encode().decode()
