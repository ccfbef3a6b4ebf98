"""A server object in this process, on a thread of its own so that it holds up no other plugin."""

import asyncio
import contextvars
import logging
import math
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.shared.message import SessionMessage

from toolcrib import ToolError
from toolcrib_mcp.importing import forget, forgetting
from toolcrib_mcp.log import Log
from toolcrib_mcp.stdio import as_message, decoded
from toolcrib_mcp.target import is_fastmcp, load_server

_loops: dict[tuple[int, str, str], asyncio.AbstractEventLoop] = {}
_lifespans: dict[tuple[int, int], "_Lifespan"] = {}
_running: list[tuple[int, str, str]] = []  # the process, module and folder of each run
_SECONDS_TO_END = 5


def _post(loop: asyncio.AbstractEventLoop, work: Callable[..., object], *arguments: Any) -> None:
    """In a clean context, so that the server sees nothing of a request that the host is serving."""
    with suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(work, *arguments, context=contextvars.Context())


class _Inbox:
    """The messages for one side, which are read on that side's loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._sender, self.stream = anyio.create_memory_object_stream[Any](math.inf)

    async def fill(self, messages: MemoryObjectReceiveStream[SessionMessage]) -> None:
        """Pass on what the other side writes. It runs on the other side's loop."""
        with messages:
            async for each in messages:
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                _post(self._loop, self._deliver, as_message(decoded(text.encode())))

    def close(self) -> None:
        _post(self._loop, self._sender.close)

    def _deliver(self, message: SessionMessage | None) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            if message is not None:
                self._sender.send_nowait(message)


class _Run:
    """One run of a server. It is made on the client's loop, which its events belong to."""

    def __init__(self, target: str, folder: str, log: Log, ended: Callable[[], None]) -> None:
        self._target, self._folder, self._log, self._ended = target, folder, log, ended
        self._here, self._there = asyncio.get_running_loop(), loop_for(target, folder)
        self.to_client, self.to_server = _Inbox(self._here), _Inbox(self._there)
        self.loaded, self.over = asyncio.Event(), asyncio.Event()
        self.refusal: ToolError | None = None
        _post(self._there, self._start)

    def cancel(self) -> None:
        _post(self._there, lambda: self._task.cancel())

    def _start(self) -> None:
        self._task = asyncio.create_task(self._serve())
        self._task.add_done_callback(self._end)

    async def _serve(self) -> None:
        try:
            server = await fresh_server(self._target, self._folder)
        except ToolError as error:
            self.refusal = error
            return
        _post(self._here, self.loaded.set)
        writing, written = anyio.create_memory_object_stream[SessionMessage]()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.to_client.fill, written)
            with writing:
                await serve(server, self._target, self._folder, self.to_server.stream, writing)

    def _end(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            logger = logging.getLogger("toolcrib.mcp")
            logger.warning("the server %r failed", self._target, exc_info=error)
            while inner := getattr(error, "exceptions", None):
                error = inner[0]
            _post(self._here, self._log.add, f"{type(error).__name__}: {error}".encode())
        self.to_server.stream.close()
        for tell in (self._ended, self.loaded.set, self.over.set):
            _post(self._here, tell)
        self.to_client.close()


@asynccontextmanager
async def in_process(
    target: str, folder: str, log: Log, ended: Callable[[], None]
) -> AsyncIterator[Any]:
    """A transport for the SDK's client. `ended` is told when the server stops."""
    run = _Run(target, folder, log, ended)
    leaving, left = anyio.create_memory_object_stream[SessionMessage]()
    writing = asyncio.create_task(run.to_server.fill(left))
    try:
        await run.loaded.wait()
        if run.refusal is not None:
            raise run.refusal
        yield run.to_client.stream, leaving
    finally:
        leaving.close()
        run.to_client.stream.close()
        with anyio.move_on_after(_SECONDS_TO_END, shield=True):
            await asyncio.wait([writing])
            run.to_server.close()
            if run.loaded.is_set():
                await run.over.wait()
        run.cancel()


def loop_for(target: str, folder: str) -> asyncio.AbstractEventLoop:
    """The loop of a server's module. It lasts as the module does, whose objects are bound to it."""
    key = (os.getpid(), target.partition(":")[0], folder)
    if key not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(key, loop) is loop:
            name = f"toolcrib-mcp-{key[1]}"
            threading.Thread(target=_spin, args=[loop], name=name, daemon=True).start()
        else:
            loop.close()
    return _loops[key]


def _spin(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # the task that raised it fails with it
            loop.run_forever()


async def fresh_server(target: str, folder: str) -> Any:
    """The server. One that ran when the host forked is imported again, as its tasks are gone."""
    with forgetting:
        for run in [each for each in _running if each[0] != os.getpid()]:
            _running.remove(run)
            forget(*run[1:])
    return await load_server(target, folder)


async def serve(server: Any, target: str, folder: str, incoming: Any, outgoing: Any) -> None:
    """Run the server on these streams until its input ends."""
    _running.append(run := (os.getpid(), target.partition(":")[0], folder))
    try:
        if is_fastmcp(server):
            # It is not told that this is stdio, where it would skip its tools' `auth` checks.
            async with _shared_lifespan(server):
                await _run(server._mcp_server, incoming, outgoing)
        else:
            await _run(getattr(server, "_lowlevel_server", server), incoming, outgoing)
    finally:
        _running.remove(run)


async def _run(server: Any, incoming: Any, outgoing: Any) -> None:
    await server.run(incoming, outgoing, server.create_initialization_options())


class _Lifespan:
    """A FastMCP server's lifespan, held by a task of its own until its last user leaves.

    FastMCP ends it when its first user leaves, although another executor may still be calling.
    """

    def __init__(self, server: Any) -> None:
        self.users = 0
        self.started: asyncio.Future[None] = asyncio.Future()
        self.over = asyncio.Event()
        self.task = asyncio.create_task(self._hold(server))

    async def _hold(self, server: Any) -> None:
        async with server._lifespan_manager():
            self.started.set_result(None)
            await self.over.wait()


@asynccontextmanager
async def _shared_lifespan(server: Any) -> AsyncIterator[None]:
    key = (id(asyncio.get_running_loop()), id(server))
    while (held := _lifespans.get(key)) and (held.over.is_set() or held.task.done()):
        await asyncio.wait([held.task])
    if held is None:
        held = _lifespans[key] = _Lifespan(server)
        held.task.add_done_callback(lambda _: _lifespans.pop(key))
    held.users += 1
    try:
        await asyncio.wait([held.started, held.task], return_when=asyncio.FIRST_COMPLETED)
        if held.task.done():
            held.task.result()
        yield
    finally:
        held.users -= 1
        if not held.users and not held.task.done():
            held.over.set()
            if not held.started.done():
                held.task.cancel()
            await held.task
