"""Waiting without holding up the caller's event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from toolcrib._execute.loop import GRACE_SECONDS, start_task
from toolcrib._execute.threads import Outcome, unwrap
from toolcrib._execute.waiting import TimedOut

if TYPE_CHECKING:
    from toolcrib._execute.runtime import Runtime


class Awaiting:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def function(self, function: Callable[[], Any], timeout: float | None = None) -> Any:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Outcome] = loop.create_future()

        def report(outcome: Outcome) -> None:
            with suppress(RuntimeError):  # the loop has closed, and nobody waits
                loop.call_soon_threadsafe(_settle, future, outcome)

        job = self._runtime.workers.start(function, report)
        timer = timeout and loop.call_later(timeout, _settle, future, (None, TimedOut(True)))
        try:
            return unwrap(await future)
        finally:
            job.abandoned = True
            if timer:
                timer.cancel()

    async def awaitable(
        self, awaitable: Awaitable[Any], timeout: float | None = None, own_loop: bool = False
    ) -> Any:
        task: asyncio.Future[Outcome]
        cancel: Callable[[], object]
        if own_loop:
            outcome, cancel = self._runtime.loop_thread(awaitable).submit(awaitable)
            task = asyncio.wrap_future(outcome)
        elif timeout is None:
            return await awaitable
        else:
            task = start_task(awaitable)
            cancel = task.cancel
        try:
            # Not `wait_for`, which waits as long as a tool ignores being cancelled.
            finished, _ = await asyncio.wait([task], timeout=timeout)
        finally:
            if not task.done():
                cancel()
                await asyncio.wait([task], timeout=GRACE_SECONDS)
        if not finished:
            raise TimedOut(still_running=not task.done())
        return unwrap(task.result())


def _settle(future: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not future.done():
        future.set_result(outcome)
