"""All the resources of one executor: finding, opening and closing them."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Awaitable, Callable, Collection, Hashable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

from toolcrib._base.errors import FAULTS
from toolcrib._context import Context, Wanted
from toolcrib._execute.resources import tenants
from toolcrib._execute.resources.resource import Resource, User, key_of, kind_of, tenant_of
from toolcrib._execute.resources.running import SECONDS_TO_FINISH, finish_writes
from toolcrib._execute.resources.tenants import Sweeper, Tenancy, Tenant, too_many, undecided
from toolcrib._execute.scheduling.scheduler import Scheduler
from toolcrib._execute.scheduling.waiter import closed, discard, running_loop

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolcrib._execute.resources.holder import Holder
    from toolcrib._execute.scheduling.loop_thread import LoopThread


class Resources:
    """Opens each resource at first use, and closes them in reverse order."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._by_key: dict[Hashable, list[Resource]] = {}
        self._opened: list[Resource] = []
        self._stacks: WeakKeyDictionary[AbstractEventLoop, list[Holder]] = WeakKeyDictionary()
        self._homes: dict[object, WeakSet[AbstractEventLoop]] = {}
        # Not the loop that runs async tools, which any one of them may block.
        self._shared_loop: LoopThread | None = None
        self._tenancies: dict[object, dict[Tenant, Tenancy]] = {}  # by scope
        self._first_callers: dict[object, Tenant] = {}  # of the tables that should say `shared`
        self._sweeper: Sweeper | None = None
        self._lock = threading.Lock()
        self._closed = False

    def are_on_own_loop(self, scope: object) -> bool:
        """Whether a table's async resources are on the executor's loop, and none on this one."""
        own, homes = self._scheduler.loop, self._homes.get(scope, ())
        return own is not None and own.loop in homes and running_loop() not in homes

    def get(self, user: User, wanted: Wanted, awaited: bool) -> Resource:
        """The resource, whose value is to come. Once it has, ask whether it `serves` the call."""
        context, tenant = wanted.context, self._tenant_for(user, wanted)
        key = (user.scope, tenant, kind_of(wanted.factory), key_of(wanted.args))
        while True:
            with self._lock:
                if self._closed:
                    raise closed()
                found = self._find(key, wanted, user, awaited)
                if found is None:
                    self._check_room(key, user, tenant, context)
                    found = Resource(self, key, user, wanted)
                    found.tenant = tenant
                    self._by_key.setdefault(key, []).append(found)
                    self._use(found, context)
                    break
                if found.placed.is_set():
                    self._use(found, context)
                    return found
            found.placed.wait()
        try:
            self._open(found, wanted.factory(*wanted.args), user, awaited)
        except BaseException as error:
            if found.value.done():
                raise
            found.opened((None, error))
        return found

    def _tenant_for(self, user: User, wanted: Wanted) -> Tenant | None:
        if wanted.per_caller is False or user.shared:
            return None
        tenant = tenant_of(wanted.context)
        if wanted.per_caller or user.shared is False:
            return tenant
        is_call = wanted.context.call_id  # a listing tells the resource nothing of any caller
        if is_call and self._first_callers.setdefault(user.scope, tenant) != tenant:
            raise undecided(user.table)
        return None

    def _check_room(
        self, key: Hashable, user: User, tenant: Tenant | None, context: Context
    ) -> None:
        """Raises `ToolError` if one more tenant would be too many for the table."""
        # It will be as personal as another from this factory is.
        if kin := next((each.tenant for each in self._by_key.get(key, ()) if each.tenant), None):
            tenant = tenant_of(context)._replace(state=kin.state and key_of(context.state))
        if tenant is None:
            return
        present = self._tenancies.get(user.scope, {})
        if tenant.stays or tenant in present or len(present) < user.max_callers:
            return
        every = [r for same in self._by_key.values() for r in same if r.user.scope is user.scope]
        holding = present.keys() & {each.tenant for each in every}  # not one that failed to open
        if len(holding) < user.max_callers:
            return
        # A state may differ at each call. What was only made from one can be made again.
        kept = {each.tenant for each in every if each.remembers}
        needed = {e.tenant for e in every if not e.has_account}
        needed -= {each for each in holding - kept if each and each.state}
        spare = [each for each in holding - needed if not present[each].users]
        if not spare:
            raise too_many(user.table, user.max_callers)
        del present[oldest := min(spare, key=lambda each: present[each].last_used)]
        theirs = [each for each in every if each.tenant == oldest]
        for each in theirs:
            self._withdraw(each)
        self._scheduler.threads.start(partial(self._retire, theirs), lambda _: None)

    def _use(self, resource: Resource, context: Context | None) -> None:
        """Note, under the lock, that a tenant's resources are not idle."""
        if resource.tenant is None or resource.tenant.stays:
            return
        present = self._tenancies.setdefault(resource.user.scope, {})
        release = present.setdefault(resource.tenant, Tenancy()).lease()
        if context is not None and context._leases is not None:
            context._leases.append(release)
        else:
            release()
        if self._sweeper is None:
            self._sweeper = Sweeper(self._close_idle)
            self._sweeper.start()

    def _close_idle(self) -> float:
        """Close the resources of idle tenants, and say how long it is until the next may be."""
        with self._lock:
            left = {
                (scope, tenant): tenancy.seconds_left
                for scope, present in self._tenancies.items()
                for tenant, tenancy in present.items()
            }
            idle = {pair for pair, seconds in left.items() if seconds <= 0}
            for scope, tenant in idle:
                del self._tenancies[scope][tenant]
            theirs = [each for each in self._opened if (each.user.scope, each.tenant) in idle]
            for each in theirs:
                self._withdraw(each)
        self._retire(theirs)
        return min((each for each in left.values() if each > 0), default=tenants.IDLE_SECONDS)

    async def on_shared_loop(self, work: Awaitable[Any]) -> Any:
        """Run `work` on the loop that holds the resources of `Context.with_resource`."""
        from toolcrib._execute.scheduling.loop_thread import LoopThread

        with self._lock:
            if self._closed:
                discard(work)
                raise closed()
            self._shared_loop = home = self._shared_loop or LoopThread()
        return await home.result_of(work)

    def _find(self, key: Hashable, wanted: Wanted, user: User, awaited: bool) -> Resource | None:
        for each in self._by_key.get(key, ()):
            if (
                each.serves(wanted.context)
                and each.factory.matches(wanted.factory)
                and (each.loop is None or each.loop is self._loop_for(user, awaited))
            ):
                return each
        return None

    def _loop_for(self, user: User, awaited: bool) -> AbstractEventLoop | None:
        """Where this caller's async resources live. None if it cannot wait for one."""
        running = running_loop()
        if awaited:
            return running
        if running is not None and (user.is_async or self._scheduler.on_a_loop_thread()):
            return None
        return self._scheduler.loop_thread().loop

    def _open(self, resource: Resource, manager: Any, user: User, awaited: bool) -> None:
        if hasattr(manager, "__aenter__") and (awaited or not hasattr(manager, "__enter__")):
            from toolcrib._execute.resources.holder import Holder

            loop = self._loop_for(user, awaited)
            if loop is None:
                raise TypeError("in an async tool, write: await ctx.aresource(factory)")
            with self._lock:
                resource.loop = loop
                self._homes.setdefault(user.scope, WeakSet()).add(loop)
                stack = self._stacks.setdefault(loop, [])
            resource.placed.set()
            Holder(manager, loop, resource, stack)
            self._close_orphans()
            return
        if not hasattr(manager, "__enter__"):
            discard(manager)
            raise TypeError(f"a resource is a context manager, not {type(manager).__name__}")
        resource.close = partial(_exit, manager)
        resource.placed.set()
        if awaited:
            self._scheduler.threads.start(manager.__enter__, resource.opened, resource)
        else:
            resource.opened((manager.__enter__(), None))

    def _close_orphans(self) -> None:
        """Let go of the resources on loops that were closed without cancelling their tasks."""
        with self._lock:
            orphans = [each for each in self._opened if each.loop and each.loop.is_closed()]
            self._opened = [each for each in self._opened if each not in orphans]
            for loop in [each for each in self._stacks if each.is_closed()]:
                del self._stacks[loop]

        def close() -> None:
            for each in reversed(orphans):
                self.withdraw(each)
                _close(each)

        if orphans:
            self._scheduler.threads.start(close, lambda _: None)

    def keep(self, resource: Resource, opener: Context | None) -> bool:
        """Note that a resource has opened. If the executor has closed meanwhile, close it again."""
        with self._lock:
            if not self._closed:
                self._opened.append(resource)
                self._use(resource, opener)
                atexit.unregister(self.close)
                atexit.register(self.close)
                return True
        _close(resource)
        return False

    def withdraw(self, resource: Resource) -> None:
        """Give the resource to no later call."""
        with self._lock:
            self._withdraw(resource)

    def _withdraw(self, resource: Resource) -> None:
        resource.is_on_offer = False
        others = [each for each in self._by_key.pop(resource.key, ()) if each is not resource]
        if others:
            self._by_key[resource.key] = others

    def forget(self, resource: Resource) -> bool:
        """Drop a resource, so that `close` passes over it. False if it was not open any more."""
        self.withdraw(resource)
        with self._lock, suppress(ValueError):
            self._opened.remove(resource)
            return True
        return False

    def wait_for_writes(self) -> None:
        """Give the writes that have outlived their calls some time to end, with their resources."""
        finish_writes(SECONDS_TO_FINISH, {each.user.scope for each in self._opened[:]})

    def close(self, resume: Callable[[], object] = lambda: None) -> bool:
        """Close them all. False if one is on the running loop: its end then calls `resume`."""
        with self._lock:
            self._closed = True
            opened, self._opened = self._opened, []
            for each in opened:
                each.is_on_offer = False
        if self._sweeper is not None:
            self._sweeper.stopping.set()
        if self._shared_loop is not None:
            self._shared_loop.cancel_submitted()
        while opened:
            if not _close(opened[-1], resume):
                with self._lock:
                    self._opened = opened
                return False
            opened.pop()
        if self._shared_loop is not None:
            self._shared_loop.stop()
        atexit.unregister(self.close)
        return True

    def close_scopes(self, scopes: Collection[object]) -> None:
        """Close the resources of some tables, last first. It blocks, so no loop may call it."""
        finish_writes(SECONDS_TO_FINISH, scopes)
        with self._lock:
            theirs = [each for each in self._opened if each.user.scope in scopes]
            for scope in scopes:
                for kept in (self._homes, self._tenancies, self._first_callers):
                    kept.pop(scope, None)
        self._retire(theirs)

    def _retire(self, resources: list[Resource]) -> None:
        for each in reversed(resources):
            each.is_retired = True
            if self.forget(each):
                _close(each)

    def disown(self) -> None:
        """In a forked child, leave them to the parent. Not even collection may close them."""
        atexit.unregister(self.close)
        _inherited.append(self)
        with suppress(ImportError, AttributeError):
            import ctypes

            # An ending Python collects even that list, which would run the resources' clean-up.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))


_inherited: list[Resources] = []


def _exit(manager: Any, resume: Callable[[], object]) -> bool:
    manager.__exit__(None, None, None)
    return True


def _close(resource: Resource, resume: Callable[[], object] = lambda: None) -> bool:
    try:
        return resource.close(resume)
    except FAULTS as error:
        resource.failed_to_close(error)
        return True
