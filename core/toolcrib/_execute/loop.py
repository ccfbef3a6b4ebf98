"""An event loop on a thread of its own, for async tools that are called from sync code."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from toolcrib._execute.threads import Outcome

# How long a cancelled tool gets to clean up before its caller goes on without it.
GRACE_SECONDS = 0.25


async def outcome_of(awaitable: Awaitable[Any]) -> Outcome:
    """Keeps an exit or an interrupt from ending the loop: the caller raises it instead."""
    try:
        return await awaitable, None
    except (asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        return None, error


class LoopThread:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="toolcrib-loop", daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def run(self, awaitable: Awaitable[Any], timeout: float | None = None) -> Outcome | None:
        """Wait for the outcome. None if time ran out; the work is then cancelled."""
        ended = threading.Event()

        async def watched() -> Outcome:
            try:
                return await outcome_of(awaitable)
            except asyncio.CancelledError as error:
                return None, error
            finally:
                ended.set()

        future = asyncio.run_coroutine_threadsafe(watched(), self.loop)
        try:
            return future.result() if ended.wait(timeout) else None
        finally:
            if future.cancel():
                ended.wait(GRACE_SECONDS)

    def stop(self) -> None:
        self._stopping = True
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.loop.stop)

    def _serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self._stopping:
            with suppress(SystemExit, KeyboardInterrupt):  # from a task that a tool left running
                self.loop.run_forever()
        with suppress(BaseException):
            self.loop.run_until_complete(self._cancel_all())
        self.loop.close()

    async def _cancel_all(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=5)
        await self.loop.shutdown_asyncgens()
