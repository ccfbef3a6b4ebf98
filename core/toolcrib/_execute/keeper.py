"""Holding an async resource open, in one task on one loop, as its library expects."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING, Any

from toolcrib._base.errors import FAULTS, ToolError

if TYPE_CHECKING:
    from toolcrib._execute.resources import Resource


class _Holding(asyncio.Task[None]):
    closing = False

    def cancel(self, msg: Any = None) -> bool:
        """`asyncio.run` cancels from outside the loop, then waits: let a clean-up finish."""
        if self.closing and not self.get_loop().is_running():
            return False
        return super().cancel(msg)


class Keeper:
    """If its loop ends first, the task is cancelled: the resource closes, and is forgotten.

    `stack` holds the keepers that are open on this loop, oldest first.
    """

    def __init__(
        self,
        manager: AbstractAsyncContextManager[Any],
        loop: asyncio.AbstractEventLoop,
        resource: Resource,
        stack: list[Keeper],
    ) -> None:
        self._loop = loop
        self._resource = resource
        self._stack = stack
        self._release = asyncio.Event()
        self._ended = threading.Event()

        def start() -> None:
            self._task = _Holding(self._hold(manager), loop=loop)
            self._task.add_done_callback(self._end)

        # In a clean context: it outlives the call that opened it, and serves other users.
        loop.call_soon_threadsafe(start, context=contextvars.Context())

    async def _hold(self, manager: AbstractAsyncContextManager[Any]) -> None:
        resource, stack = self._resource, self._stack
        try:
            async with manager as value:
                stack.append(self)
                resource.keeper = self
                resource.opened((value, None))
                with suppress(asyncio.CancelledError):  # so that a generator's clean-up runs
                    await self._release.wait()
                self._task.closing = True
                resource.withdraw()
                # An ending loop cancels its tasks in no order, and a later one may need this one.
                while stack[-1] is not self:
                    stack[-1]._release.set()
                    await asyncio.wait([stack[-1]._task])
        except FAULTS as error:
            if resource.value.done():
                resource.failed_to_close(error)
            else:
                resource.opened((None, error))
        finally:
            if self in stack:
                stack.remove(self)

    def _end(self, _: object) -> None:
        if not self._resource.value.done():
            error = ToolError("its resource was cancelled", kind="unavailable")
            self._resource.opened((None, error))
        self._resource.forget()
        self._ended.set()

    def close(self, resume: Callable[[], object]) -> bool:
        """False on the keeper's own loop, where nothing may wait: `resume` is then called later."""
        if self._ended.is_set() or self._loop.is_closed():
            return True
        current = asyncio._get_running_loop()
        if current is self._loop:
            if self._task.done():
                return True
            self._release.set()
            self._task.add_done_callback(lambda _: resume())
            return False
        with suppress(RuntimeError):  # the loop has just closed
            self._loop.call_soon_threadsafe(self._release.set)
        while not self._ended.is_set() and self._loop.is_running():
            self._ended.wait(0.1)
        if current is None and not self._ended.is_set() and not self._loop.is_closed():
            self._loop.run_until_complete(self._task)
        return True
