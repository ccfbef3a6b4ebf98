"""HTTP/1.1 on the parser httptools, with the limits that it lacks."""

from __future__ import annotations

import asyncio
from time import monotonic
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from toolcrib_gateway.limits import HAS_ARRIVED
from toolcrib_gateway.responses import SEND_WHOLE
from toolcrib_network.batches import Batch

# Of a head, or of trailers, whose end has not come yet.
_MOST_BYTES, _MOST_FIELDS = 64 * 1024, 200
_WHOLE = b"HTTP/1.1 200 OK\r\n%scontent-type: %s\r\ncontent-length: %d\r\n\r\n%s"


class LimitedProtocol(HttpToolsProtocol):
    """It holds one request at a time, and only so much of a head.

    A request that comes before the answer to the last is not read. That answer closes the
    connection, which tells the client to send it again (RFC 9112, 9.3.2).
    """

    writes: Batch  # the server's
    _unfinished = 0  # bytes since the last head, or the last piece of a body
    _is_pipelined = False
    answered_at: float | None = None  # None from the first byte of the next request

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(self.writes.joining(transport))

    def data_received(self, data: bytes) -> None:
        if self._is_pipelined:
            return
        self.answered_at = None
        self._unfinished += len(data)
        try:
            self.parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except HttpParserError:
            if not self._is_pipelined:
                self._refuse("Invalid HTTP request received.")
        else:
            if self._unfinished > _MOST_BYTES or len(self.headers or ()) > _MOST_FIELDS:
                self._refuse("The request's headers are too large.")

    def on_message_begin(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            self._is_pipelined, self.cycle.keep_alive = True, False
            raise HttpParserError  # the only way to stop the parser
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self.headers = []  # or trailers would join the headers, after those were checked

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            scope = cast(Scope, self.scope)
            scope[HAS_ARRIVED] = True
            scope.setdefault(SEND_WHOLE, self._send_whole)
            super().on_message_complete()

    def on_response_complete(self) -> None:
        """The server's sweep closes idle connections. Uvicorn would make a timer for each."""
        self.answered_at = monotonic()
        self.flow.resume_reading()

    def _send_whole(self, media_type: bytes, body: bytes) -> bool:
        """Answer with 200 in one step. False if uvicorn must see to the connection as it sends."""
        cycle = self.cycle
        is_plain = cycle.keep_alive and not (cycle.disconnected or cycle.response_started)
        if self.flow.write_paused or not is_plain:
            return False
        fields = b"".join([b"%s: %s\r\n" % each for each in cycle.default_headers])
        self.transport.write(_WHOLE % (fields, media_type, len(body), body))
        cycle.response_started = cycle.response_complete = True
        cycle.message_event.set()
        self.on_response_complete()
        return True

    def _decline_upgrade(self, rest: bytes) -> None:
        """Read the request again without its offer, or the parser would skip its body.

        Java's client offers HTTP/2 in this way.
        """
        fields = [b"%s: %s\r\n" % each for each in self.headers if each[0] != b"upgrade"]
        if len(fields) == len(self.headers):  # CONNECT
            self._refuse("Invalid HTTP request received.")
            return
        version = self.parser.get_http_version().encode()
        start = b"%s %s HTTP/%s\r\n" % (self.parser.get_method(), self.url, version)
        self.parser = HttpRequestParser(self)
        self.data_received(b"".join([start, *fields, b"\r\n", rest]))

    def _refuse(self, reason: str) -> None:
        self.logger.warning(reason)
        self.send_400_response(reason)
