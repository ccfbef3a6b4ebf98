"""Reading the bodies of requests, within limits on their size, their sum and their time."""

from __future__ import annotations

import asyncio

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message

from toolcrib._base.log import logger
from toolcrib._base.values import MAX_ARGUMENT_BYTES, MIB

MAX_BODY = MAX_ARGUMENT_BYTES + MIB
MOST_BYTES = 64 * MIB  # in the bodies of all requests under way
_ALWAYS_FITS = 64 * 1024  # so that large uploads cannot keep the usual calls out
_MOST_VALUES = 1_000_000
_BYTES_OF_A_VALUE = 48  # once parsed, `{},` is far more than three bytes
SECONDS_OF_SILENCE = 10
_SECONDS_IN_ALL = 60
HAS_ARRIVED = "toolcrib.has_arrived"  # in a request's scope, once the server holds all of its body


class Refused(Exception):
    """A request that gets this response, and no other answer."""

    def __init__(self, response: Response) -> None:
        self.response = response


def overloaded(what: str) -> Response:
    logger().warning("a request got 503, because there are too many %s", what)
    reason = f"The server has too many {what}. Nothing was run; try again shortly."
    return PlainTextResponse(reason, 503, {"Retry-After": "1"})


class Intake:
    """The room that the bodies of one server's requests share."""

    def __init__(self) -> None:
        self.taken = 0


class Upload:
    """A request's body, which holds its room until the `with` block ends."""

    def __init__(self, intake: Intake, request: Request, longest: int = MAX_BODY) -> None:
        self._intake, self._request, self._longest = intake, request, longest
        self.room = 0

    def __enter__(self) -> Upload:
        return self

    def __exit__(self, *_: object) -> None:
        self._intake.taken -= self.room

    async def read(self) -> bytes:
        """The whole body. Raises `Refused`."""
        is_here = HAS_ARRIVED in self._request.scope
        body = _piece(await self._request.receive()) if is_here else await self._all()
        if len(body) * _BYTES_OF_A_VALUE > _ALWAYS_FITS:
            self._make_room(len(body), _count_values(body))
        return body

    async def _all(self) -> bytes:
        declared = self._request.headers.get("content-length", "")
        self._make_room(int(declared) if declared.isdecimal() else 0)
        now, body = asyncio.get_running_loop().time, bytearray()
        deadline = now() + _SECONDS_IN_ALL
        while True:
            try:
                async with asyncio.timeout_at(min(now() + SECONDS_OF_SILENCE, deadline)):
                    message = await self._request.receive()
            except TimeoutError:
                late = PlainTextResponse("The body came too slowly.", 408, {"Connection": "close"})
                raise Refused(late) from None
            body += _piece(message)
            self._make_room(len(body))
            if not message.get("more_body"):
                return bytes(body)

    def _make_room(self, length: int, values: int = 0) -> None:
        if length > self._longest and self._longest < MAX_BODY:
            raise Refused(PlainTextResponse(f"A form has at most {self._longest:,} bytes.", 413))
        size = max(length, values * _BYTES_OF_A_VALUE)
        if size <= max(self.room, _ALWAYS_FITS):
            return
        if length > MAX_BODY or values > _MOST_VALUES:
            limit = f"A body has at most {MAX_BODY // MIB} MiB and {_MOST_VALUES:,} values."
            raise Refused(PlainTextResponse(limit, 413))
        if self._intake.taken + size - self.room > MOST_BYTES:
            raise Refused(overloaded("large requests under way"))
        self._intake.taken += size - self.room
        self.room = size


def _piece(message: Message) -> bytes:
    if message["type"] != "http.request":  # nobody hears this, but middleware expects it
        raise Refused(Response(status_code=400))
    piece: bytes = message.get("body", b"")
    return piece


def _count_values(body: bytes) -> int:
    """About how many values a body of JSON holds, without parsing it."""
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * _MOST_VALUES)
    return sum(map(b"".join(pieces[::2]).count, (b",", b"[", b"{")))
