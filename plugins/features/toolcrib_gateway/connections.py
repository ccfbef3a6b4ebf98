"""A uvicorn server that keeps its connections within limits, and loses no request as it stops."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

import anyio
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from toolcrib._base.log import logger
from toolcrib._base.values import MIB
from toolcrib._execute.resources.running import SECONDS_TO_FINISH
from toolcrib_gateway.http_protocol import LimitedProtocol
from toolcrib_gateway.limits import SECONDS_OF_SILENCE, overloaded
from toolcrib_network.batches import Batch

_MOST_CONNECTIONS = 4000
_AT_ONCE = 32  # connections accepted before others get a turn
_TURNS_OF_A_CALL = 3  # of the loop: to read, to run and to write
_SECONDS_UNREAD = 30
# Longer than proxies keep a connection, or their requests would race with its closing.
_SECONDS_BETWEEN_REQUESTS = 75
_MOST_UNREAD = 128 * MIB  # in the answers that have stalled
_SECONDS_TO_BEGIN = 1  # at a stop, for a connection whose first request is on its way
_NO_ROOM = (
    b"HTTP/1.1 503 Service Unavailable\r\n"
    b"retry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
)


@dataclass(eq=False, slots=True)
class _Connection:
    since: float  # when it opened, or last got anywhere
    transport: Any = None
    protocol: Any = None
    requests: int = 0  # under way
    is_new: bool = True
    unsent: int = 0  # bytes, at the last sweep


def room_for_connections() -> int:
    """Half of the files that the process may open, after asking the system for enough."""
    try:
        import resource
    except ImportError:  # Windows
        return _MOST_CONNECTIONS
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (2**31 if each == resource.RLIM_INFINITY else each for each in limits)
    if soft < (wanted := min(2 * _MOST_CONNECTIONS, hard)):
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, limits[1]))
            soft = wanted
    return min(_MOST_CONNECTIONS, soft // 2)


class LimitedServer(uvicorn.Server):
    """It accepts connections itself, because asyncio would take them until no file is left.

    A quarter of `most` never holds a request, so a new connection can always replace an idle one,
    and be told that the server is alive, or is full. `on_stop` is called before the calls that are
    under way are waited for.
    """

    def __init__(
        self, app: ASGIApp, listener: socket.socket, most: int, on_stop: Callable[[], object]
    ) -> None:
        settings = uvicorn.Config(
            self._counted,
            interface="asgi3",
            http=LimitedProtocol,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        super().__init__(settings)
        self._app, self._listener, self._most, self._on_stop = app, listener, most, on_stop
        self._open: set[_Connection] = set()
        self._idle: dict[_Connection, None] = {}  # longest idle first
        self._requests = 0
        self._writes = Batch(_TURNS_OF_A_CALL)
        self.on_overload: Callable[[], object] = lambda: None

    async def _counted(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: _Connection = scope["state"].pop("connection")
        is_full = self._requests >= self._most * 3 // 4 and scope["path"].rstrip("/") != "/health"
        if is_full:
            self.on_overload()
        self._idle.pop(connection, None)
        connection.is_new = False
        connection.requests += 1
        self._requests += 1
        try:
            await (overloaded("requests") if is_full else self._app)(scope, receive, send)
        finally:
            self._requests -= 1
            connection.requests -= 1
            connection.since = monotonic()
            if not connection.requests and connection in self._open:
                self._idle[connection] = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self._listener.setblocking(False)
        self._waiting = anyio.CancelScope()
        self._accepting = asyncio.create_task(self._keep_accepting())

    async def _keep_accepting(self) -> None:
        while not self.should_exit:
            with anyio.CancelScope() as self._waiting:
                await anyio.wait_readable(self._listener)
            await self._adopt(await self._accepted(_AT_ONCE))
        last = await self._accepted(self._most // 4)
        self._listener.close()
        await self._adopt(last)

    async def _accepted(self, most: int) -> list[socket.socket]:
        accepted: list[socket.socket] = []
        try:
            while len(accepted) < most:
                accepted.append(self._listener.accept()[0])
        except (BlockingIOError, ConnectionError):
            pass
        except OSError as error:
            logger().warning("cannot accept a connection: %s", error.strerror)
            self._drop_an_idle_one()
            await asyncio.sleep(0.1)
        return accepted

    async def _adopt(self, accepted: list[socket.socket]) -> None:
        for _ in range(len(self.server_state.connections) + len(accepted) - self._most):
            self._drop_an_idle_one()
        await asyncio.gather(*map(self._connect, accepted))

    async def _connect(self, accepted: socket.socket) -> None:
        connection = _Connection(monotonic())
        state = {"connection": connection}  # uvicorn gives each request a copy
        protocol = LimitedProtocol(self.config, self.server_state, state)
        protocol.writes = self._writes
        try:
            loop = asyncio.get_running_loop()
            connection.transport, _ = await loop.connect_accepted_socket(lambda: protocol, accepted)
        except OSError:  # the client has gone already
            accepted.close()
            return
        connection.protocol = protocol
        self._open.add(connection)
        if not connection.requests:
            self._idle[connection] = None

    def _drop_an_idle_one(self) -> None:
        while self._idle:
            connection = next(iter(self._idle))
            protocol = connection.protocol
            if protocol not in self.server_state.connections:
                self._drop(connection)
            elif protocol.cycle and not protocol.cycle.response_complete:
                del self._idle[connection]  # a request has just come
            else:
                if connection.is_new:
                    protocol.transport.write(_NO_ROOM)
                protocol.transport.close()  # which sends what an abort would drop
                self._drop(connection)
                return

    def _drop(self, connection: _Connection) -> None:
        if connection.protocol in self.server_state.connections:
            connection.transport.abort()
        self._open.discard(connection)
        self._idle.pop(connection, None)

    async def on_tick(self, counter: int) -> bool:
        if counter % 5 == 0:  # twice a second
            self._sweep()
        return await super().on_tick(counter)

    def _sweep(self) -> None:
        """Drop the connections that send no request, and those that do not read their answers."""
        now, stalled = monotonic(), 0
        for each in list(self._open):
            if each.protocol not in self.server_state.connections:
                self._drop(each)
                continue
            before, each.unsent = each.unsent, each.transport.get_write_buffer_size()
            if each.unsent < before or (each.unsent and not before):
                each.since = now
            elif each.unsent:
                stalled += each.unsent
                if now - each.since > _SECONDS_UNREAD or stalled > _MOST_UNREAD:
                    logger().warning(
                        "a client was disconnected, because it did not read its answer"
                    )
                    self._drop(each)
            elif (answered_at := each.protocol.answered_at) is not None:
                each.since = now
                if now - answered_at > _SECONDS_BETWEEN_REQUESTS and not each.requests:
                    self._drop(each)
            elif not each.requests and now - each.since > SECONDS_OF_SILENCE:
                self._drop(each)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._waiting.cancel()
        await self._accepting
        self._on_stop()
        while any(self._is_expected(each) for each in self._idle):
            await asyncio.sleep(0.01)
        await super().shutdown()

    def _is_expected(self, connection: _Connection) -> bool:
        is_young = connection.is_new and monotonic() - connection.since < _SECONDS_TO_BEGIN
        return is_young and connection.protocol in self.server_state.connections
