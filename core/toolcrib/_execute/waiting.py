"""The one thing in which `call` and `acall` differ: how they wait.

The steps of a call are one coroutine. Given `Blocking`, it never suspends, so it needs no loop.
"""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Coroutine
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from toolcrib._base.errors import ToolError
from toolcrib._execute.threads import Outcome, unwrap

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolcrib._execute.runtime import Runtime

T = TypeVar("T")


class TimedOut(Exception):
    """The executor's own limit was reached. A tool's `TimeoutError` is just a failure."""

    def __init__(self, still_running: bool) -> None:
        self.still_running = still_running


class Waiter(Protocol):
    async def function(self, function: Callable[[], T], timeout: float | None = None) -> T:
        """The value of a function that may block."""

    async def awaitable(
        self, awaitable: Awaitable[T], timeout: float | None = None, own_loop: bool = False
    ) -> T:
        """The value of an awaitable. `own_loop` asks for the executor's loop."""


class Blocking:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def function(self, function: Callable[[], Any], timeout: float | None = None) -> Any:
        if timeout is None:
            return function()
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        job = self._runtime.workers.start(function, outcomes.put)
        try:
            outcome = outcomes.get(timeout=timeout)
        except Empty:
            raise TimedOut(still_running=True) from None
        finally:
            job.abandoned = True
        return unwrap(outcome)

    async def awaitable(
        self, awaitable: Awaitable[Any], timeout: float | None = None, own_loop: bool = False
    ) -> Any:
        return unwrap(self._runtime.run_on_loop(awaitable, timeout))


def closed() -> ToolError:
    return ToolError("the executor is closed", kind="unavailable")


def discard(awaitable: object) -> None:
    """For what may never be awaited, so that Python does not warn of it."""
    if isinstance(awaitable, Coroutine):
        awaitable.close()


def running_loop() -> AbstractEventLoop | None:
    asyncio = sys.modules.get("asyncio")
    # Another thread may be halfway through importing it.
    find = getattr(asyncio, "_get_running_loop", None)
    return find() if find else None


def finish(steps: Coroutine[Any, Any, T]) -> T:
    """Run steps that wait through `Blocking`."""
    try:
        steps.send(None)
    except StopIteration as done:
        value: T = done.value
        return value
    raise RuntimeError("a blocking call was suspended")
