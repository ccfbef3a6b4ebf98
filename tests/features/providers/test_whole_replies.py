"""A call runs only if it is ours and its reply is whole. None goes unanswered in silence."""

import asyncio
import copy
import json
from enum import Enum
from types import SimpleNamespace

import pytest

from support.provider_rules import FORMATS
from toolcrib import Executor, ToolCatalog


@pytest.fixture
def purged():
    return []


@pytest.fixture
def executor(purged):
    def purge(folder: str = "ALL"):
        """Purge a folder."""
        purged.append(folder)

    return Executor(ToolCatalog.from_tools([purge]), auto_approve=True)


def as_objects(value):
    if isinstance(value, list):
        return [as_objects(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = ("input", "args")
    return SimpleNamespace(**{k: v if k in kept else as_objects(v) for k, v in value.items()})


def chat_call(name="purge", arguments="{}", **more):
    return {"id": "c", "function": {"name": name, "arguments": arguments}, **more}


def item(name="purge", arguments="{}", **more):
    return {"type": "function_call", "call_id": "c", "name": name, "arguments": arguments, **more}


def use(name="purge", arguments=None, **more):
    return {"type": "tool_use", "id": "c", "name": name, "input": arguments or {}, **more}


def ended(format, ending, name="purge", arguments=None):
    """A whole response with two calls and then some text."""
    given = arguments or {}
    text = json.dumps(given)
    part = {"functionCall": {"id": "c", "name": name, "args": given}}
    block = {"toolUse": {"toolUseId": "c", "name": name, "input": given}}
    choice = {"message": {"tool_calls": [chat_call(name, text)] * 2}, "finish_reason": ending}
    candidate = {"content": {"parts": [part, part, {"text": "a"}]}, "finishReason": ending}
    message = {"content": [block, block, {"text": "a"}]}
    return {
        "openai": {"choices": [choice]},
        "openai-responses": {"status": ending, "output": [item(name, text)] * 2},
        "anthropic": {"stop_reason": ending, "content": [use(name, given)] * 2 + [{"text": "a"}]},
        "gemini": {"candidates": [candidate]},
        "bedrock": {"stopReason": ending, "output": {"message": message}},
    }[format]


Reason = Enum("Reason", {"STOP": 1, "SAFETY": 3})
WHOLE = {
    "openai": ["stop", "tool_calls", "function_call", "eos", "TOOL_CALL"],
    "openai-responses": ["completed", None],
    "anthropic": ["tool_use", "end_turn"],
    "gemini": ["STOP", Reason.STOP],
    "bedrock": ["tool_use", "end_turn"],
}
NOT_WHOLE = {
    "openai": ["length", "content_filter", "error", "model_length", "", None],
    "openai-responses": ["incomplete", "failed", "cancelled", "in_progress", "queued"],
    "anthropic": ["refusal", "max_tokens", "pause_turn", "stop_sequence", "server_timeout", None],
    "gemini": ["MAX_TOKENS", "MALFORMED_FUNCTION_CALL", Reason.SAFETY, None],
    "bedrock": ["max_tokens", "guardrail_intervened", "malformed_tool_use", None],
}


@pytest.mark.parametrize("form", [dict, as_objects])
@pytest.mark.parametrize("format", WHOLE)
def test_the_calls_of_a_whole_reply_run(executor, purged, format, form):
    for ending in WHOLE[format]:
        executor.respond(format, form(ended(format, ending)))
    assert len(purged) == 2 * len(WHOLE[format])


@pytest.mark.parametrize("form", [dict, as_objects])
@pytest.mark.parametrize("format", NOT_WHOLE)
def test_after_any_other_ending_they_are_answered_and_do_not_run(executor, purged, format, form):
    for ending in [*NOT_WHOLE[format], "not_yet_invented", '": 1}', ["stop"]]:
        reply = form(ended(format, ending))
        answers = executor.respond(format, reply)
        assert str(answers).count("they may be incomplete, because the reply") == 2
        assert asyncio.run(executor.arespond(format, reply)) == answers
        for _, name, arguments in json.loads(json.dumps(executor.read_calls(format, reply))):
            assert executor.call(name, arguments).error.kind == "invalid_arguments"
    assert purged == []


@pytest.mark.parametrize("format", WHOLE)
def test_the_same_holds_in_search_mode(executor, purged, format):
    searching, call = executor.with_search(), ("call_tool", {"name": "purge"})
    assert "did not run" in str(searching.respond(format, ended(format, "refusal", *call)))
    assert purged == []
    searching.respond(format, ended(format, WHOLE[format][0], *call))
    assert purged == ["ALL", "ALL"]


PART = {"functionCall": {"name": "purge", "args": {}}}
FIRST_PIECE = chat_call(arguments="", index=0)
OLLAMA = {"message": {"tool_calls": [chat_call(arguments={})]}}


@pytest.mark.parametrize(
    ("format", "reply"),
    [
        ("openai", {"refusal": "No.", "tool_calls": [chat_call()]}),
        ("openai", {"choices": [{"message": {"tool_calls": [chat_call(arguments="")]}}]}),
        ("openai", {**OLLAMA, "finish_reason": "stop", "native_finish_reason": "max_tokens"}),
        ("openai", {**OLLAMA, "finish_reason": "stop", "error": {"code": 502}}),
        ("openai", {"role": "assistant", "content": None, "tool_calls": [FIRST_PIECE]}),
        ("openai", {**OLLAMA, "done": False}),
        ("openai", {**OLLAMA, "done": True, "done_reason": "length"}),
        ("openai-responses", item(status="in_progress")),
        ("openai-responses", {"status": "completed", "output": [item(status="incomplete")]}),
        ("openai-responses", {"incomplete_details": {"reason": "x"}, "output": [item()]}),
        ("openai-responses", [{"type": "message", "content": [{"type": "refusal"}]}, item()]),
        ("anthropic", {"content": [use(), {"type": "fallback"}], "stop_reason": "end_turn"}),
        ("anthropic", {"content": [use()], "usage": {}}),
        ("anthropic", {"content": [use()], "response_metadata": {"stop_reason": "refusal"}}),
        ("gemini", {"candidates": [{"content": {"parts": [PART]}}], "modelVersion": "m"}),
        ("gemini", {"content": {"parts": [PART]}, "finish_reason": "SAFETY"}),
        ("gemini", {**ended("gemini", "STOP"), "promptFeedback": {"blockReason": "OTHER"}}),
    ],
)
def test_other_signs_that_a_call_is_not_whole(executor, purged, format, reply):
    assert "did not run" in str(executor.respond(format, reply))
    assert purged == []


@pytest.mark.parametrize(
    ("format", "reply"),
    [
        ("openai", {"tool_calls": [chat_call(arguments="")]}),
        ("openai", {"tool_calls": [chat_call(index=0)]}),
        ("openai", {"choices": [{"message": {"tool_calls": [chat_call()]}}]}),
        ("openai", {**OLLAMA, "done": True, "done_reason": "stop"}),
        ("openai", {**OLLAMA, "finish_reason": "stop", "native_finish_reason": "completed"}),
        ("openai", {"choices": [{"message": {}, "finish_reason": "tool_calls"}, OLLAMA]}),
        ("openai", type("ChatCompletionMessage", (dict,), {})(tool_calls=[FIRST_PIECE])),
        ("openai-responses", item(namespace="purge")),
        ("anthropic", {"content": [{"type": "fallback"}, use()], "stop_reason": "tool_use"}),
        ("gemini", {"parts": [PART]}),
    ],
)
def test_what_only_looks_like_such_a_sign(executor, purged, format, reply):
    executor.respond(format, reply)
    assert purged == ["ALL"]


DELTA = {"tool_calls": [chat_call(arguments="", index=0)]}
START = {"toolUse": {"toolUseId": "c", "name": "purge"}}
UNREAD = [
    DELTA,
    {"choices": [{"delta": DELTA}]},
    [{"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "{"}}]}}]}],
    {"role": "assistant", "function_call": {"name": "purge", "arguments": "{}"}},
    {"type": "ai", "content": "", "tool_calls": [{"name": "purge", "args": {}, "id": "c"}]},
    [{"role": "assistant", "tool_calls": [chat_call()]}],
    {"type": "response.output_item.added", "item": item(arguments="")},
    {"type": "response.function_call_arguments.delta", "delta": "{"},
    {"type": "response.completed", "response": {"output": [item()]}},
    {"output": [{"type": "custom_tool_call", "call_id": "c", "name": "purge", "input": ""}]},
    {"type": "content_block_start", "content_block": use()},
    {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{"}},
    {"result": {"message": {"content": [use()]}}},
    {"parts": [{"functionCall": {"name": "purge", "willContinue": True}}]},
    {"parts": [{"function_call": {"partial_args": [{"json_path": "$.folder"}]}}]},
    {"toolCall": {"functionCalls": [{"name": "purge"}]}},
    START,
    {"contentBlockStart": {"start": START}},
    {"contentBlockDelta": {"delta": {"toolUse": {"input": "{"}}}},
    {"stream": iter(())},
]


@pytest.mark.parametrize("reply", UNREAD)
def test_a_call_that_cannot_be_read_is_an_error_that_says_what_to_pass(executor, purged, reply):
    for format in FORMATS:
        for given in (reply, SimpleNamespace(message=None, inner=as_objects(reply))):
            with pytest.raises(ValueError, match=r"\n  pass "):
                executor.respond(format, given)
    assert purged == []


def test_a_call_of_the_providers_own_tool_is_left_to_the_host(executor):
    patch = {"type": "apply_patch_call", "call_id": "p"}
    assert len(executor.respond("openai-responses", [item(), patch])) == 1
    assert executor.respond("openai-responses", [patch]) == []
    assert executor.respond("openai-responses", [item("grep", type="custom_tool_call")]) == []


@pytest.mark.parametrize("format", WHOLE)
def test_only_a_token_limit_spares_the_calls_before_the_last(executor, purged, format):
    executor.respond(format, ended(format, "content_filter", arguments={"folder": "a"}))
    executor.respond(format, ended(format, "max_tokens", arguments={"folder": "b"}))
    assert purged == ["b"]


def test_mcp_does_not_run_another_formats_call_without_its_arguments(executor, purged):
    with pytest.raises(ValueError, match='"gemini", not "mcp"'):
        executor.respond("mcp", {"name": "purge", "args": {"folder": "tmp"}})
    assert purged == []


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"delta": {"content": "Hi", "tool_calls": None}}]},
        {"choices": [], "usage": {"tool_calls": [1]}},
        {"role": "assistant", "content": "Hi", "tool_calls": [], "function_call": None},
        {"output": [{"type": "mcp_call", "name": "purge", "arguments": "{}"}], "tools": [use()]},
        {"output": [{"type": t, "call_id": "c"} for t in ("shell_call", "shell_call_output")]},
        {"content": [use(type="server_tool_use"), use(type="mcp_tool_use")]},
        {"content": [{"toolUse": {**START["toolUse"], "input": {}, "type": "server_tool_use"}}]},
        {"candidates": [], "automatic_function_calling_history": [{"parts": [PART]}]},
    ],
)
def test_text_and_calls_that_the_provider_ran_need_no_answer(executor, reply):
    assert [executor.respond(format, reply) for format in FORMATS] == [[]] * len(FORMATS)


@pytest.mark.parametrize("form", [copy.copy, as_objects])
@pytest.mark.parametrize(
    ("format", "call"),
    [
        ("anthropic", use(toolset_name="browser")),
        ("anthropic", use("call_tool", {"name": "purge"}, toolset_name="browser")),
        ("openai-responses", item(namespace="crm")),
        ("openai", {"id": "c", "type": "custom", "custom": {"name": "purge", "input": ""}}),
    ],
)
def test_a_call_for_another_toolset_does_not_run_our_tool(executor, purged, format, call, form):
    for view in (executor, executor.with_search()):
        answer = str(view.respond(format, form([call])))
        assert "There is no tool" in answer and "Did you mean" not in answer
        ((_, name, arguments),) = view.read_calls(format, form([call]))
        assert view.call(name, arguments).error.kind == "unknown_tool"
    assert purged == []


@pytest.mark.parametrize("form", [copy.copy, as_objects])
def test_toolset_and_caller_are_echoed_where_the_provider_wants_them(executor, form):
    caller = {"type": "program", "caller_id": "p"}
    for status in ("completed", "incomplete"):
        reply = form([item(caller=caller, status=status), item()])
        first, second = executor.respond("openai-responses", reply)
        assert first["caller"] == caller and "caller" not in second

    reply = form([use(toolset_name="browser"), use(caller={"type": "direct"})])
    calls = [each._replace(arguments={}) for each in executor.read_calls("anthropic", reply)]
    results = [executor.call(each.name) for each in calls]
    (message,) = executor.write_results("anthropic", copy.deepcopy(calls), results)
    first, second = message["content"]
    assert first["toolset_name"] == "browser"
    assert not second.keys() & {"toolset_name", "caller"}
