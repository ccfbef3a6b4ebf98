"""Resources: context managers opened at first use, shared, and closed in reverse order."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

from toolcrib._base.context import Context, Factory
from toolcrib._base.errors import FAULTS, ToolError
from toolcrib._base.log import log_fault

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolcrib._execute.runtime import Runtime


class Resource:
    """One opening of one factory. An async one lives on `loop`; a sync one has none."""

    def __init__(self, opener: Callable[[], Any]) -> None:
        self.opener = opener  # also keeps alive whatever its key knows by `id`
        self.loop: AbstractEventLoop | None = None
        self.value: Future[Any] = Future()
        self.value.set_running_or_notify_cancel()  # one caller's cancellation is not the others'
        self.close: Callable[[], object] = lambda: None


class Resources:
    """All that one executor has open."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._by_key: dict[Hashable, list[Resource]] = {}
        self._opened: list[Resource] = []
        self._lock = threading.Lock()
        self._closed = False
        self.scopes_on_own_loop: set[object] = set()

    def get(
        self, scope: object, factory: Factory[Any], args: tuple[Any, ...], loop: Any
    ) -> Future[Any]:
        """The resource's value, to come. `loop` is the caller's, or None for sync code."""
        key = (scope, _identity(factory), *map(_identity, args))
        with self._lock:
            if self._closed:
                raise ToolError("the executor is closed", kind="unavailable")
            openings = self._by_key.setdefault(key, [])
            for each in openings:
                if each.loop is None or each.loop is (loop or self._runtime.loop_thread().loop):
                    return each.value
            resource = Resource(partial(factory, *args))
            # Until its kind is known, it is taken for async: callers on other loops open their own.
            openings.append(resource)
        self._open(resource, partial(self._forget, openings, resource), scope, loop)
        return resource.value

    def _open(
        self, resource: Resource, forget: Callable[[], None], scope: object, loop: Any
    ) -> None:
        def opened(outcome: tuple[Any, BaseException | None]) -> None:
            value, error = outcome
            if error is not None:
                forget()  # the next call tries again
                resource.value.set_exception(error)
            else:
                self._keep(resource)
                resource.value.set_result(value)

        try:
            manager = resource.opener()
            if hasattr(manager, "__aenter__") and (loop or not hasattr(manager, "__enter__")):
                from toolcrib._execute.keeper import Keeper

                resource.loop = loop or self._runtime.loop_thread().loop
                if self._runtime.owns(resource.loop):
                    self.scopes_on_own_loop.add(scope)
                resource.close = Keeper(manager, resource.loop, opened, forget).close
                return
            if not hasattr(manager, "__enter__"):
                raise TypeError(f"a resource is a context manager, not {type(manager).__name__}")
            resource.close = partial(manager.__exit__, None, None, None)
            if loop is not None:
                self._runtime.workers.start(manager.__enter__, opened)
                return
            value = manager.__enter__()
        except BaseException as error:
            opened((None, error))
        else:
            opened((value, None))

    def _forget(self, openings: list[Resource], resource: Resource) -> None:
        with self._lock:
            for holder in (openings, self._opened):
                with suppress(ValueError):
                    holder.remove(resource)

    def _keep(self, resource: Resource) -> None:
        with self._lock:
            self._opened.append(resource)
            late = self._closed
            atexit.unregister(self.close)
            atexit.register(self.close)
        if late:
            self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            opened, self._opened = self._opened, []
            atexit.unregister(self.close)
        for resource in reversed(opened):
            try:
                resource.close()
            except FAULTS as error:
                log_fault("a resource failed to close", error)


class TableServices:
    """What a `Context` reaches: the resources of one table."""

    def __init__(self, resources: Resources, scope: object) -> None:
        self._resources = resources
        self._scope = scope

    def resource(self, factory: Factory[Any], args: tuple[Any, ...]) -> Any:
        asyncio = sys.modules.get("asyncio")
        running = asyncio and asyncio._get_running_loop()
        if running is None:
            return self._resources.get(self._scope, factory, args, None).result()
        raise TypeError("in an async tool, write: await ctx.aresource(factory)")

    async def aresource(self, factory: Factory[Any], args: tuple[Any, ...]) -> Any:
        import asyncio

        coming = self._resources.get(self._scope, factory, args, asyncio.get_running_loop())
        return coming.result() if coming.done() else await asyncio.wrap_future(coming)


def _identity(value: Any, depth: int = 3) -> Hashable:
    """A key under which a lambda or partial that each call makes anew is still one factory."""
    if isinstance(value, Context):
        return Context
    if depth and isinstance(value, partial):
        parts = [value.func, *value.args, *(x for pair in value.keywords.items() for x in pair)]
    elif depth and isinstance(value, FunctionType) and "<" in value.__qualname__:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [id(value.__code__), *cells, *(value.__defaults__ or ())]
    elif depth and type(value) in (dict, list):
        parts = [x for pair in value.items() for x in pair] if isinstance(value, dict) else value
    else:
        try:
            hash(value)
        except TypeError:
            return id(value)
        key: Hashable = value
        return key
    return tuple(_identity(part, depth - 1) for part in parts)
