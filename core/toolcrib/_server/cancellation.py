"""Cancellation over HTTP before 2026-07-28, where it comes in a request of its own.

Every client numbers its calls alike, so each is given a session id to tell them apart. It is only a
label: nothing is kept under it between calls, and any replica takes it.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from anyio import CancelScope
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

_LABEL = "mcp-session-id"
_LONGEST = 65_536  # of a handshake or a cancellation
_CANCELLED = -32800

_running: dict[tuple[object, ...], CancelScope] = {}


@contextmanager
def cancellable(context: ServerRequestContext[Any, Any]) -> Iterator[None]:
    if context.request is None or _LABEL not in context.request.headers:
        yield
        return
    key = _key(context.request.headers, context.request_id)
    with CancelScope() as _running[key]:
        try:
            yield
            return
        finally:
            _running.pop(key, None)
    raise MCPError(_CANCELLED, "The call was cancelled.")  # only an answer ends its stream


def watched(scope: Scope, receive: Receive, send: Send) -> tuple[Receive, Send]:
    """Looks at a body as the SDK reads it, and acts once the SDK has accepted it."""
    body = bytearray()

    async def reading() -> Message:
        message = await receive()
        body.extend(message.get("body", b"")[: _LONGEST - len(body)])
        return message

    async def sending(message: Message) -> None:
        if message.get("status") in (200, 202) and (b"initialize" in body or b"cancelled" in body):
            match _parsed(body):
                case {"method": "initialize"}:
                    label = (_LABEL.encode(), secrets.token_hex(16).encode())
                    message = {**message, "headers": [*message.get("headers", ()), label]}
                case {"method": "notifications/cancelled", "params": {"requestId": number}}:
                    if call := _running.get(_key(Headers(scope=scope), number)):
                        call.cancel()
        await send(message)

    return reading, sending


def _key(headers: Headers, number: object) -> tuple[object, ...]:
    return headers.get("authorization"), headers.get(_LABEL), str(number)


def _parsed(body: bytearray) -> object:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
