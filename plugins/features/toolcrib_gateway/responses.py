"""The response to one HTTP request, as JSON or as a stream of events."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from functools import cached_property, lru_cache
from typing import Any

from pydantic_core import to_json
from starlette.types import Receive, Send

from toolcrib_gateway.cancelling import Cancellable

# In a request's scope, what sends a whole answer at once, if no middleware must see that.
SEND_WHOLE = "toolcrib.send_whole"
_SECONDS_UNWATCHED = 0.02  # most calls end sooner, and so need no task to watch their client
_SECONDS_BETWEEN_PINGS = 15  # or a proxy would close a connection that seems idle
_EVENT = b"event: message\r\ndata: %s\r\n\r\n"
_LONGEST_EVENT = 1_000_000  # the Python SDK's client refuses one over 1 MiB
_CLIENT_MAY_HAVE_GONE = suppress(OSError)
_JSON, _EVENTS = (b"content-type", b"application/json"), (b"content-type", b"text/event-stream")
_STREAM = [_EVENTS, (b"cache-control", b"no-cache, no-transform"), (b"x-accel-buffering", b"no")]


class Answer(Cancellable):
    """Its `with` block is cancelled if the client goes. The request's body must have been read.

    With `prefers_json`, it becomes a stream only if something must be sent before the result.
    """

    def __init__(
        self,
        receive: Receive,
        send: Send,
        prefers_json: bool = False,
        send_whole: Callable[[bytes, bytes], bool] | None = None,
    ) -> None:
        self._receive, self._send, self._prefers_json = receive, send, prefers_json
        self._send_whole = send_whole
        self._tasks: list[asyncio.Task[None]] = []
        self._is_stream = self._is_over = False

    @cached_property
    def _turn(self) -> asyncio.Lock:
        return asyncio.Lock()

    def __enter__(self) -> None:
        loop = asyncio.get_running_loop()
        self._peers = _begun_in(loop, loop.time() // _SECONDS_UNWATCHED)
        self._peers[self] = copy_context()
        super().__enter__()

    def __exit__(self, *exception: Any) -> bool:
        del self._peers[self]
        for task in self._tasks:
            task.cancel()
        return super().__exit__(*exception)

    def watch(self) -> None:
        """Listen for the client's leaving, and keep its connection alive."""
        self._tasks += map(asyncio.create_task, (self._await_disconnect(), self._keep_pinging()))

    async def _await_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.cancel()

    async def _keep_pinging(self) -> None:
        if not self._prefers_json:
            await self._write(b"")
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_PINGS)
            await self.ping()

    async def ping(self) -> None:
        """Send a comment, which also starts the event stream."""
        await self._write(b": ping\r\n\r\n")

    async def add(self, **message: Any) -> None:
        """Send a JSON-RPC message as one event. It is lost if the client has gone."""
        await self._write(_event(message))

    async def end(self, message: dict[str, Any] | None = None) -> None:
        """Send the last message, if there is one. Call it after the block, however that ended."""
        if self._is_stream or not message:
            await self._write(_event(message) if message else b"", is_last=True)
            return
        self._is_over = True
        kind, body = _JSON, _json(message)
        if not self._prefers_json and len(body) < _LONGEST_EVENT:
            kind, body = _EVENTS, _EVENT % body
        if self._send_whole and self._send_whole(kind[1], body):
            return
        headers = [kind, (b"content-length", b"%d" % len(body))]
        with _CLIENT_MAY_HAVE_GONE:
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            await self._send({"type": "http.response.body", "body": body})

    async def _write(self, body: bytes, is_last: bool = False) -> None:
        async with self._turn:
            if self._is_over:
                return
            self._is_over = is_last
            with _CLIENT_MAY_HAVE_GONE:
                if not self._is_stream:
                    start = {"type": "http.response.start", "status": 200, "headers": [*_STREAM]}
                    await self._send(start)
                    self._is_stream = True
                await self._send(
                    {"type": "http.response.body", "body": body, "more_body": not is_last}
                )


@lru_cache(1)
def _begun_in(loop: asyncio.AbstractEventLoop, period: float) -> dict[Answer, Context]:
    """The open answers that began in one period. They share a timer, which is costly to make."""
    answers: dict[Answer, Context] = {}

    def watch() -> None:
        for answer, context in list(answers.items()):
            context.run(answer.watch)

    loop.call_later(2 * _SECONDS_UNWATCHED, watch)
    return answers


def encoded(value: object) -> bytes:
    """In ASCII, since some clients take other characters for the end of an event's line."""
    return to_json(value, ensure_ascii=True, inf_nan_mode="null")


def _json(message: dict[str, Any]) -> bytes:
    if isinstance(result := message.get("result"), bytes):  # it is JSON already
        id = b"%d" % message["id"] if type(message["id"]) is int else encoded(message["id"])
        return b'{"jsonrpc":"2.0","id":%s,"result":%s}' % (id, result)
    return encoded({"jsonrpc": "2.0", **message})


def _event(message: dict[str, Any]) -> bytes:
    return _EVENT % _json(message)
