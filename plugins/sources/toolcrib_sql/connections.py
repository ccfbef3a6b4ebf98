"""Pooled connections to PostgreSQL, on which several commands take one round trip.

They use libpq's pipeline through `psycopg.pq`. Cursors would cost more than all the rest of a call.
"""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from toolcrib import ToolError
from toolcrib_sql.database import MAX_BYTES

T = TypeVar("T")

_SECONDS_TO_CANCEL = 3
_SECONDS_TO_LOOK = 0.1
_MOST_RECEIVED = 4 * MAX_BYTES  # for what no statement can bound, such as an error's text
_PIECE = 8192  # what any system's pair of sockets holds
_DEFAULTS = {"connect_timeout": "10", "fallback_application_name": "toolcrib"}
_SYNC, _IDLE = ExecStatus.PIPELINE_SYNC.value, TransactionStatus.IDLE.value
_COPYING = (ExecStatus.COPY_IN.value, ExecStatus.COPY_OUT.value)
_SETUP = (
    b"set intervalstyle = iso_8601",
    b"set bytea_output = hex",
    b"set extra_float_digits = 3",
    b"set standard_conforming_strings = on",
    b"set client_min_messages = error",
)
# This stops a statement whose client has died. Some servers lack it.
_WATCH_CLIENT = b"set client_connection_check_interval = 1000"


class Lost(ToolError):
    """The connection broke."""

    def __init__(self) -> None:
        super().__init__("the connection to the database was lost", kind="unavailable")


class Connection:
    """Queue commands with `send` or on `pq`, and then await their `results`."""

    def __init__(self, connection: psycopg.AsyncConnection[object]) -> None:
        self.pq = connection.pgconn
        self.prepared: set[bytes] = set()
        self.is_set_up = False
        self.is_open = True
        self._connection, self._socket = connection, self.pq.socket
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[list[PGresult]] | None = None
        self._results: list[PGresult] = []
        self._received = 0
        self._needs_sync = False
        self._timer: asyncio.TimerHandle | None = None
        self.pq.enter_pipeline_mode()
        self._loop.add_reader(self._socket, self._read)

    @property
    def is_reusable(self) -> bool:
        is_idle = self.is_open and not self._waiter and self.pq.transaction_status == _IDLE
        return is_idle and self.is_set_up

    def send(self, command: bytes) -> None:
        self.pq.send_query_params(command, None)

    def results(self) -> Awaitable[list[PGresult]]:
        """One for each command. Those after an error were skipped."""
        # Sending wakes the server, which may take the processor from the other calls of this turn.
        self._loop.call_soon(self._sync)
        self._needs_sync = True
        self._results, self._received = [], 0
        self._waiter = self._loop.create_future()
        return self._waiter

    async def run(self, *commands: bytes) -> list[PGresult]:
        for command in commands:
            self.send(command)
        return await self.results()

    async def set_up(self) -> None:
        self.prepared.clear()
        await self.run(*_SETUP)
        await self.run(_WATCH_CLIENT)
        self.is_set_up = True

    async def stop(self) -> None:
        """Close it, and stop the statement that it may be running."""
        try:
            if self.is_open and self._waiter:
                self._unwatch()
                with suppress(psycopg.Error):
                    await self._connection.cancel_safe(timeout=_SECONDS_TO_CANCEL)
        finally:
            self._unwatch()
            self.pq.finish()

    def _unwatch(self) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)

    def _fail(self, error: ToolError) -> None:
        self._unwatch()
        self.pq.finish()
        if self._waiter and not self._waiter.done():
            self._waiter.set_exception(error)

    def _sync(self) -> None:
        is_due, self._needs_sync = self._needs_sync, False
        try:
            if is_due and self.is_open:
                self.pq.pipeline_sync()
                if self.pq.flush():
                    self._loop.add_writer(self._socket, self._write)
        except psycopg.OperationalError:
            self._fail(Lost())

    def _write(self) -> None:
        try:
            if not self.pq.flush():
                self._loop.remove_writer(self._socket)
        except psycopg.OperationalError:
            self._fail(Lost())

    def _read(self) -> None:
        if self._needs_sync:  # the server spoke first, and results end only at a sync
            self._sync()
        try:
            if self._received and not self.pq.flush() and (piece := os.read(self._socket, _PIECE)):
                self._feed(piece)
            else:
                self._consume()
                if self._waiter and not self.pq.flush():
                    self._feed(b"")
            self._received = self._received + _PIECE if self._waiter else 0
            if self._received > _MOST_RECEIVED:
                raise ToolError("the database's answer is too large. Ask for less.")
        except BlockingIOError:
            pass
        except (psycopg.OperationalError, OSError):
            self._fail(Lost())
        except ToolError as error:
            self._fail(error)
        if self._waiter and self.is_open and not self._timer:
            self._timer = self._loop.call_later(_SECONDS_TO_LOOK, self._look)

    def _look(self) -> None:
        """uvloop calls a reader only once after a reset, and that read may end before the break."""
        self._timer = None
        if self.is_open and self._waiter:
            self._read()

    def _feed(self, piece: bytes) -> None:
        """Let libpq read only this. From its own socket it takes a message of any size at once."""
        ours, theirs = socket.socketpair()
        with ours, theirs, open(os.dup(self._socket), "rb", buffering=0) as real:
            ours.sendall(piece)
            theirs.setblocking(False)
            os.dup2(theirs.fileno(), self._socket, inheritable=False)
            try:
                with suppress(BlockingIOError):
                    while theirs.recv(1, socket.MSG_PEEK):
                        self._consume()
                # TLS may hold the rest of a record, of which no socket shows a sign.
                for _ in range(2 * self.pq.ssl_in_use):
                    self._consume()
            finally:
                if not self.pq.status:  # else libpq has closed it
                    os.dup2(real.fileno(), self._socket, inheritable=False)

    def _consume(self) -> None:
        self.pq.consume_input()
        self._collect()

    def _collect(self) -> None:
        pq, waiter = self.pq, self._waiter
        while waiter and not pq.is_busy():
            result = pq.get_result()
            if result is None:
                if pq.status:
                    raise Lost
            elif (status := result.status) == _SYNC:
                self._waiter, results, self._results = None, self._results, []
                if not waiter.done():
                    waiter.set_result(results)
                return
            elif status in _COPYING:
                raise ToolError("a tool cannot copy to or from its client")
            else:
                self._results.append(result)


class Pool:
    """Opens connections as they are needed, up to `size`."""

    def __init__(self, url: str, size: int) -> None:
        self._options = {**_DEFAULTS, **_options(url), "client_encoding": "utf8"}
        self._slots = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._stopping: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def use(self, work: Callable[..., Awaitable[T]], *args: object) -> T:
        """`work(connection, *args)`, which may raise `Lost` only if it has committed nothing."""
        await self._slots.acquire()
        try:
            while True:
                is_kept = bool(self._idle)
                connection = self._idle.pop() if is_kept else await self._connect()
                try:
                    if not connection.is_set_up:
                        await connection.set_up()
                    return await work(connection, *args)
                except (Lost, psycopg.OperationalError):
                    if not is_kept:
                        raise Lost from None
                finally:
                    self._take_back(connection)
                self._drop_idle()  # the server has restarted, so the others are lost too
        finally:
            self._slots.release()

    async def close(self) -> None:
        self._is_closed = True
        self._drop_idle()
        await asyncio.gather(*self._stopping)

    def _take_back(self, connection: Connection) -> None:
        if connection.is_reusable and not self._is_closed:
            self._idle.append(connection)
        else:
            self._drop(connection)

    async def _connect(self) -> Connection:
        try:
            conninfo = psycopg.conninfo.make_conninfo("", **self._options)
            return Connection(await psycopg.AsyncConnection.connect(conninfo))
        except psycopg.Error as error:
            raise ToolError(" ".join(str(error).split()), kind="unavailable") from None

    def _drop_idle(self) -> None:
        while self._idle:
            self._drop(self._idle.pop())

    def _drop(self, connection: Connection) -> None:
        task = asyncio.ensure_future(connection.stop())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)


def _options(url: str) -> dict[str, str]:
    """libpq's errors would quote a malformed URL, or take a part of its password for the host."""
    with suppress(psycopg.Error, ValueError):
        options = {key: str(value) for key, value in conninfo_to_dict(url).items()}
        if not any("@" in options.get(key, "") for key in ("host", "port", "dbname")):
            return options
    raise ToolError(
        "settings.url is malformed; write postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with %40 for @, %2F for / and %25 for % in the password"
    )
