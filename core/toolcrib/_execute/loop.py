"""An event loop on a thread of its own, for async tools that are called from sync code."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from toolcrib._execute.threads import Outcome
from toolcrib._execute.waiting import TimedOut, closed, discard

# How long a cancelled tool gets to clean up before its caller goes on without it.
GRACE_SECONDS = 0.25
_LAST_SECONDS = 5


def start_task(awaitable: Awaitable[Any]) -> asyncio.Task[Outcome]:
    task = asyncio.ensure_future(_outcome_of(awaitable))
    task.add_done_callback(lambda _: discard(awaitable))  # it may be cancelled before it starts
    return task


async def _outcome_of(awaitable: Awaitable[Any]) -> Outcome:
    """Keeps an exit or an interrupt from ending the loop: the caller raises it instead."""
    try:
        return await awaitable, None
    except (asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        return None, error


class LoopThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="toolcrib-loop", daemon=True)
        self.loop = asyncio.new_event_loop()
        self._owed: set[Future[Outcome]] = set()
        self._guard = threading.Lock()
        self._accepting = self._serving = True
        self.start()

    def submit(self, awaitable: Awaitable[Any]) -> tuple[Future[Outcome], Callable[[], None]]:
        """The outcome, which comes even if the loop ends first, and what cancels the work."""
        outcome: Future[Outcome] = Future()
        outcome.set_running_or_notify_cancel()
        task: asyncio.Task[Outcome]

        def begin() -> None:
            nonlocal task
            task = start_task(awaitable)
            task.add_done_callback(end)

        def end(_: object) -> None:
            self._owed.discard(outcome)
            if not task.cancelled():
                outcome.set_result(task.result())
            else:
                outcome.set_result((None, asyncio.CancelledError() if self._serving else closed()))

        def cancel() -> None:
            with suppress(RuntimeError):  # the loop has closed
                self.loop.call_soon_threadsafe(lambda: task.cancel())

        with self._guard:
            if not self._accepting:
                discard(awaitable)
                raise closed()
            self._owed.add(outcome)
            self.loop.call_soon_threadsafe(begin)
        return outcome, cancel

    def wait_for(self, awaitable: Awaitable[Any], timeout: float | None) -> Outcome:
        outcome, cancel = self.submit(awaitable)
        try:
            finished = wait([outcome], timeout).done
        finally:
            if not outcome.done():
                cancel()
                wait([outcome], GRACE_SECONDS)
        return outcome.result() if finished else (None, TimedOut(not outcome.done()))

    def stop(self) -> None:
        """Cancel what still runs. A tool that will not end is left to itself."""
        with self._guard:
            if self._accepting:
                self._accepting = False
                self.loop.call_soon_threadsafe(self._leave)
        if threading.current_thread() is not self:
            self.join(4 * GRACE_SECONDS)

    def _leave(self) -> None:
        self._serving = False
        self.loop.stop()

    def run(self) -> None:
        asyncio.set_event_loop(self.loop)
        while self._serving:
            with suppress(SystemExit, KeyboardInterrupt):  # from a task that a tool left running
                self.loop.run_forever()
        with suppress(BaseException):
            self.loop.run_until_complete(self._cancel_all())
        self.loop.close()
        for outcome in self._owed:
            outcome.set_result((None, closed()))

    async def _cancel_all(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=_LAST_SECONDS)
        await self.loop.shutdown_asyncgens()
