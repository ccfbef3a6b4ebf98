"""Holding an async resource open, in one task on one loop, as its library expects."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from toolcrib._base.errors import FAULTS, ToolError
from toolcrib._base.log import log_fault
from toolcrib._execute.threads import Outcome


class Keeper:
    """If its loop ends first, the task is cancelled: the resource closes, and is forgotten."""

    def __init__(
        self,
        manager: AbstractAsyncContextManager[Any],
        loop: asyncio.AbstractEventLoop,
        opened: Callable[[Outcome], None],
        forget: Callable[[], None],
    ) -> None:
        self._loop = loop
        self._release = asyncio.Event()
        self._ended = threading.Event()

        def start() -> None:
            self._task = loop.create_task(self._hold(manager, opened, forget))

        # In a clean context: it outlives the call that opened it, and serves other users.
        loop.call_soon_threadsafe(start, context=contextvars.Context())

    async def _hold(
        self,
        manager: AbstractAsyncContextManager[Any],
        opened: Callable[[Outcome], None],
        forget: Callable[[], None],
    ) -> None:
        entered = False
        try:
            async with manager as value:
                entered = True
                opened((value, None))
                try:
                    await self._release.wait()
                except asyncio.CancelledError:
                    pass  # as at a plain close, so that a generator's clean-up runs
                finally:
                    forget()
        except FAULTS as error:
            if entered:
                log_fault("a resource failed to close", error)
            else:
                opened((None, error))
        except asyncio.CancelledError:
            if not entered:
                opened((None, ToolError("its resource was cancelled", kind="unavailable")))
        finally:
            self._ended.set()

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self._loop.call_soon_threadsafe(self._release.set)
        current = asyncio._get_running_loop()
        if current is self._loop:
            return  # waiting would stop the loop that must do the closing; `aclose` waits
        while not self._ended.is_set() and self._loop.is_running():
            self._ended.wait(0.1)
        if current is None and not self._ended.is_set() and not self._loop.is_closed():
            self._loop.run_until_complete(self._task)
