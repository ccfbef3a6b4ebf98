"""What a `Context` reaches: the resources and the sandbox of its tool's table."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from toolcrib._base.errors import FAULTS
from toolcrib._base.features import part
from toolcrib._catalog.source import Origin
from toolcrib._context import Context, InnerCalls, Wanted
from toolcrib._execute.resources.resource import Resource, User
from toolcrib._execute.runtime import Runtime


class TableServices:
    def __init__(self, runtime: Runtime, origin: Origin, is_async: bool) -> None:
        self.runtime, self.origin = runtime, origin
        self.shared = origin.sharing.shared
        self._user = User(origin.scope, origin.environment.scrub, is_async, *origin.sharing)
        self._last: Resource | None = None

    def resource(self, wanted: Wanted) -> Any:
        while True:
            found = self.runtime.resources().get(self._user, wanted, awaited=False)
            found.value.exception()  # only once it has opened is it known whose it is
            if found.serves(wanted.context):
                return found.value.result()

    async def aresource(self, wanted: Wanted) -> Any:
        if (last := self._last) and last.is_still(wanted):
            return last.held
        while True:
            found = self._last = self.runtime.resources().get(self._user, wanted, awaited=True)
            if found.held is None and not found.value.done():
                import asyncio

                with suppress(*FAULTS):
                    await asyncio.wrap_future(found.value)
            if found.serves(wanted.context):
                return found.value.result() if found.held is None else found.held

    async def with_resource(self, work: Callable[[Any], Awaitable[Any]], wanted: Wanted) -> Any:
        async def use() -> Any:
            return await work(await self.aresource(wanted))

        return await self.runtime.resources().on_shared_loop(use())

    def inner_calls(self, context: Context) -> InnerCalls:
        from toolcrib._execute.inner import granted_calls

        return granted_calls(self.runtime, context)

    def sandbox(self, context: Context) -> Any:
        return part("ctx.sandbox")(self, context)
