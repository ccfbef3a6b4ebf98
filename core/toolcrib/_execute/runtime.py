"""What an executor shares with its subsets: bound tools, threads, a loop, resources."""

from __future__ import annotations

import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from toolcrib._base.errors import ToolError
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.binding import BoundTool, CallHooks
from toolcrib._execute.threads import Outcome, Workers
from toolcrib._execute.waiting import Blocking, Waiter

if TYPE_CHECKING:
    from toolcrib._execute.loop import LoopThread
    from toolcrib._execute.resources import Resources


class Runtime:
    """Each part is made when a call first needs it: a sync host never imports asyncio."""

    def __init__(self, hooks: CallHooks) -> None:
        self.bound: dict[str, BoundTool] = {}
        self.workers = Workers()
        self.blocking: Waiter = Blocking(self)
        self.awaiting: Waiter | None = None
        self._hooks = hooks
        self._loop: LoopThread | None = None
        self._resources: Resources | None = None
        self._lock = threading.Lock()
        self._closed = False

    def bind(self, descriptor: ToolDescriptor) -> BoundTool:
        self._check_open()
        # Of two threads that bind at once, both use the first's: it holds the rate limit.
        return self.bound.setdefault(descriptor.name, BoundTool(descriptor, self._hooks))

    def start_awaiting(self) -> Waiter:
        from toolcrib._execute.awaiting import Awaiting

        self.awaiting = Awaiting(self)
        return self.awaiting

    def resources(self) -> Resources:
        from toolcrib._execute.resources import Resources

        with self._lock:
            self._check_open()
            self._resources = self._resources or Resources(self)
            return self._resources

    def keeps_resources_of(self, scope: object) -> bool:
        """Whether a table has an async resource on the executor's loop, where its calls must go."""
        return self._resources is not None and scope in self._resources.scopes_on_own_loop

    def loop_thread(self) -> LoopThread:
        from toolcrib._execute.loop import LoopThread

        with self._lock:
            self._check_open()
            self._loop = self._loop or LoopThread()
            return self._loop

    def owns(self, loop: object) -> bool:
        return self._loop is not None and self._loop.loop is loop

    def run_on_loop(self, awaitable: Awaitable[Any], timeout: float | None) -> Outcome | None:
        home = self.loop_thread()
        if not home.is_current:
            return home.run(awaitable, timeout)
        spare = type(home)()  # an async tool has made a sync call, and blocks the usual loop
        try:
            return spare.run(awaitable, timeout)
        finally:
            spare.stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.bound.clear()
        if self._resources is not None:
            self._resources.close()
        if self._loop is not None:
            self._loop.stop()
        self.workers.stop()

    def release(self) -> None:
        """For an executor that was dropped unclosed. It may run anywhere, so it never waits."""
        if self._loop is not None or self._resources is not None:
            try:
                threading.Thread(target=self.close, name="toolcrib-close").start()
            except RuntimeError:  # Python is ending, and has closed the resources already
                return

    def _check_open(self) -> None:
        if self._closed:
            raise ToolError("the executor is closed", kind="unavailable")
