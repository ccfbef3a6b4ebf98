"""From a model's reply to the calls in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from toolcrib._base.text import well_formed
from toolcrib._base.values import NotJson, OverLimit, PlainCopier
from toolcrib._formats.format import Tool, ToolRequest
from toolcrib._formats.keys import restore
from toolcrib._formats.known import NAMES, format_named
from toolcrib._formats.portable import portable

# An SDK's object has one of these. A stream, or a coroutine that nobody awaited, has none.
_OF_A_REPLY = (
    "model_dump",
    "choices",
    "message",
    "tool_calls",
    "function",
    "output",
    "content",
    "candidates",
    "parts",
)


def read_requests(name: str, reply: Any, find: Callable[[str], Tool | None]) -> list[ToolRequest]:
    """Each call, in order, with whatever the export renamed put back."""
    format = format_named(name)
    if not (
        isinstance(reply, Mapping | list | tuple) or any(hasattr(reply, n) for n in _OF_A_REPLY)
    ):
        raise TypeError(
            f"expected {name}'s reply, as its SDK's object or a dict; got {reply!r:.60}"
        )
    requests = [
        each._replace(name=well_formed(str(each.name or ""))) for each in format.requests(reply)
    ]
    if not requests:
        # With the wrong format, calls would go unanswered and nothing would say why.
        for other in NAMES:
            if format_named(other).requests(reply):
                raise ValueError(f'this reply holds calls in the format "{other}", not "{name}"')
    return (
        [_restored(each, find(each.name)) for each in requests] if format.plain_keys else requests
    )


def _restored(request: ToolRequest, tool: Tool | None) -> ToolRequest:
    if tool is None:
        return request
    try:
        arguments = PlainCopier().copy(request.arguments)
    except (NotJson, OverLimit):
        return request  # the executor refuses it, and says why
    try:
        return request._replace(arguments=restore(arguments, portable(tool.parameters)[0]))
    except Exception:
        from toolcrib._schema.given import flaw_in

        if flaw_in(tool.parameters):
            return request  # the executor finds that the tool has drifted
        raise
