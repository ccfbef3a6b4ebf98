import asyncio
import json
import sys
from dataclasses import asdict, dataclass
from datetime import date

import pytest
from pydantic import BaseModel, field_serializer

from toolcrib import Image, ToolError, ToolFailure, ToolResult, tool

PICTURE = Image(b"\x89PNG", "image/png")


class Day(BaseModel):
    on: date
    heat: float = 1.5


@dataclass
class Note:
    text: str


class Unwilling(BaseModel):
    x: int = 1

    @field_serializer("x")
    def _refuse(self, x):
        raise ValueError("private detail")


@pytest.fixture(params=["sync", "async"])
def outcome(request, serve, call):
    """The result of a tool that returns this value, or raises it."""

    def run(value, **rules):
        def give():
            if isinstance(value, BaseException):
                raise value
            return value

        async def give_later():
            await asyncio.sleep(0)
            return give()

        handler = give if request.param == "sync" else give_later
        return call(serve(tool(handler, name="give"), rules=rules), "give")

    return run


@pytest.mark.parametrize(
    ("value", "content", "data"),
    [
        ("blåbær", "blåbær", "blåbær"),
        (None, "null", None),
        ({"a": (1, "é")}, '{"a": [1, "é"]}', {"a": [1, "é"]}),
        ([float("nan")], "[null]", [None]),
        (Day(on=date(2020, 1, 2)), '{"on": "2020-01-02", "heat": 1.5}', None),
        (ToolResult("one", {"n": 1}), "one", {"n": 1}),
        (ToolResult(data={"n": 1}), '{"n": 1}', {"n": 1}),
    ],
)
def test_a_value_becomes_text_and_json(outcome, value, content, data):
    result = outcome(value)
    assert (result.content, result.success, result.is_error) == (content, True, False)
    assert result.data == (json.loads(content) if data is None else data)


def test_images_are_attached(outcome):
    alone, mixed = outcome(PICTURE), outcome(["a cat", PICTURE])
    assert alone.attachments == mixed.attachments == (PICTURE,)
    assert (alone.content, mixed.content) == ("[image: image/png, 4 bytes]", "a cat")


def test_a_tool_error_is_shown_even_when_errors_are_masked(outcome):
    result = outcome(ToolError("no such city", data={"near": "Oslo"}), mask_errors=True)
    assert result.error == ToolFailure("failed", "give", "no such city")
    assert (result.content, result.data) == ('Tool "give" failed: no such city', {"near": "Oslo"})


def test_a_tool_error_with_its_own_constructor(outcome):
    class Missing(ToolError):
        def __init__(self, city):
            self.city = city

        def __str__(self):
            return f"no {self.city}"

    assert outcome(Missing("Oslo")).error == ToolFailure("failed", "give", "no Oslo")


def test_the_model_gets_type_and_message_and_the_log_the_traceback(outcome, caplog):
    assert outcome(KeyError("city")).content == "Tool \"give\" failed: KeyError: 'city'"
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("value", [ValueError("private detail"), Unwilling()])
def test_masked_errors_reach_only_the_log(outcome, caplog, value):
    result = outcome(value, mask_errors=True)
    assert result.error.kind == "failed"
    assert "private" not in repr(result) and "ValueError" not in repr(result)
    assert "private detail" in caplog.text


def test_a_group_of_one_exception_is_that_exception(outcome):
    if sys.version_info >= (3, 11):
        from builtins import ExceptionGroup
    else:
        from exceptiongroup import ExceptionGroup

    assert outcome(ExceptionGroup("tasks", [ToolError("no city")])).error.reason == "no city"


class Mute(Exception):
    def __str__(self):
        raise RuntimeError


CIRCLE = []
CIRCLE.append(CIRCLE)


@pytest.mark.parametrize("rules", [{}, {"timeout": 60}])
def test_whatever_a_tool_does_wrong_is_a_failure(outcome, rules):
    for value in (
        *(SystemExit(3), StopIteration(), TimeoutError(), Mute()),
        *(object(), CIRCLE, b"\xff", ToolResult(5), ToolResult("x", object())),
        *(ToolResult("x", metadata=None), ToolResult("x", metadata={"a": object()})),
    ):
        assert outcome(value, **rules).error.kind == "failed"


@pytest.mark.parametrize("rules", [{}, {"timeout": 60}])
@pytest.mark.parametrize("kind", [KeyboardInterrupt, asyncio.CancelledError])
def test_interrupts_and_cancellation_pass_through(outcome, kind, rules):
    with pytest.raises(kind):
        outcome(kind(), **rules)


def test_surrogates_and_nul_leave_valid_json(outcome, caplog):
    odd = "a\ud800\0z"
    for value in (
        *(odd, {odd: [odd]}, Note(odd), {odd}),
        ToolResult(odd, odd, metadata={odd: odd, "n": float("inf")}),
        *(ValueError(odd), ToolError(odd, data=odd)),
    ):
        result = outcome(value)
        assert result.success != isinstance(value, Exception), result
        assert "a\ufffd" in result.content
        json.dumps(asdict(result), ensure_ascii=False, allow_nan=False).encode()
    assert b"ValueError" in caplog.text.encode()


def test_generators_are_gathered_up_to_a_limit(serve, call):
    def count(n: int):
        yield from range(n)

    async def acount(n: int):
        for each in range(n):
            yield each

    executor = serve(count, acount)
    for name in ("count", "acount"):
        assert call(executor, name, {"n": 3}).data == [0, 1, 2]
        assert "100,000" in call(executor, name, {"n": 10**12}).error.reason


def test_a_sync_wrapper_of_an_async_function_is_awaited(serve, call):
    def later():
        return asyncio.sleep(0, "done")

    assert call(serve(later), "later").content == "done"


def test_long_output_keeps_head_and_tail_and_states_the_cut(outcome):
    assert outcome("x" * 50_000).content == "x" * 50_000
    text = "head" + "x" * 60_000 + "tail"
    result = outcome(text)
    assert len(result.content) <= 50_000
    assert result.content.startswith("head") and result.content.endswith("tail")
    assert f"{60_000 - result.content.count('x'):,} characters cut" in result.content
    assert (result.data, result.metadata) == (text, {"truncated": True, "full_length": 60_008})


@pytest.mark.parametrize("limit", [1, 9, 40])
def test_the_cap_holds_for_errors_and_small_limits(outcome, limit):
    for value in ("x" * 500, ToolError("x" * 500)):
        content = outcome(value, max_output=limit).content
        assert len(content) <= limit and "…" in content
    assert len(outcome("x", max_output=limit, approval="always").content) <= limit
