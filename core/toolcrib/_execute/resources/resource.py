"""The record of one open resource."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from toolcrib._base.log import log_fault
from toolcrib._context import Context, Wanted
from toolcrib._execute.resources.tenants import Tenant
from toolcrib._execute.scheduling.waiter import Outcome, closed, running_loop

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_DEPTH = 6
_COMPOSITE = (Context, partial, MethodType, FunctionType, dict)


class User(NamedTuple):
    """What must be known of the tool that asks for a resource."""

    scope: object  # tools with one scope share their resources
    scrub: Callable[[str], str]
    is_async: bool
    table: str
    shared: bool | None
    max_callers: int


class Owner(Protocol):
    def keep(self, resource: Resource, opener: Context | None) -> bool: ...

    def withdraw(self, resource: Resource) -> None: ...

    def forget(self, resource: Resource) -> bool: ...


class Resource:
    """One opening of one factory. An async one lives on `loop`; a sync one has none."""

    def __init__(self, owner: Owner, key: Hashable, user: User, wanted: Wanted) -> None:
        self.user = user
        # Whose it is. With none it serves all, unless its factory turns out to be personal.
        self.tenant: Tenant | None = None
        self.remembers = wanted.per_caller is not False  # what it is told, as a session does
        # A session that has an account ends at each renewal, so nothing may count on it.
        self.has_account = bool(wanted.per_caller and wanted.context._account)
        self._opener: Context | None = wanted.context
        self._state: Likeness | None = None  # keeps alive whatever the tenant knows by `id`
        self._read: set[str] = set()
        wanted.context._openings += (self._read,)
        self._args = Likeness(wanted.args)  # keeps alive whatever the key knows by `id`
        self.owner = owner
        self.is_on_offer = True  # to later calls
        self.is_retired = False  # it closes alone, and later ones stay open
        self.key = key
        self.factory = Likeness(wanted.factory)
        self.loop: AbstractEventLoop | None = None
        self.placed = threading.Event()  # until then, `loop` says nothing
        self.held: Any = None  # the result of `value`, to be read without its lock
        self.value: Future[Any] = Future()
        self.value.set_running_or_notify_cancel()  # one caller's cancellation is not the others'
        # False means that it will close later, and then call the function that it was given.
        self.close: Callable[[Callable[[], object]], bool] = lambda resume: True

    def opened(self, outcome: Outcome) -> None:
        """Hand the value, or the failure to open it, to all who wait."""
        value, error = outcome
        opener, self._opener = self._opener, None
        if opener is not None:
            self._settle_tenant(opener)
        if error is None and self.owner.keep(self, opener):
            self.held = value
            self.value.set_result(value)
        else:
            self.owner.withdraw(self)  # the next call tries again
            self.value.set_exception(error or closed())
        self.placed.set()

    def _settle_tenant(self, opener: Context) -> None:
        """A factory that has read who calls, or their state, has made something of theirs."""
        opener._openings = tuple(each for each in opener._openings if each is not self._read)
        if "state" in self._read:
            self._state = Likeness(opener._state)
        if self._read:
            self.tenant = tenant_of(opener)._replace(state=self._state and key_of(opener._state))

    def serves(self, context: Context) -> bool:
        """Whether a call may have it, as far as is known while it may still be opening."""
        if self.tenant is None:
            return True
        if self.tenant.caller != tenant_of(context).caller:
            return False
        return self._state is None or self._state.matches(context.state)

    def is_still(self, wanted: Wanted) -> bool:
        """Whether it is open to all on this loop, and the very same objects ask for it again."""
        return (
            self.is_on_offer
            and self.held is not None
            and self.tenant is None
            and wanted.per_caller is False
            and wanted.factory is self.factory.value
            and self._args.has_same_leaves(wanted.args)
            and self.loop is running_loop()
        )

    def failed_to_close(self, error: BaseException) -> None:
        log_fault("a resource failed to close", error, self.user.scrub)


def tenant_of(context: Context) -> Tenant:
    """It reads `caller` as a tool would, so what is built on a caller's resource is theirs too."""
    return Tenant(caller.id if (caller := context.caller) else None)


class Likeness:
    """A value, and what it held when it was seen. It keeps alive all that it knows by `id`."""

    __slots__ = ("_leaves", "_parts", "kind", "value")

    def __init__(self, value: Any, depth: int = _DEPTH) -> None:
        self.value = value
        self.kind, parts = _take_apart(value) if depth else (_leaf(value), [])
        self._parts = [Likeness(part, depth - 1) for part in parts]
        is_flat = not any(isinstance(part, (list, tuple, *_COMPOSITE)) for part in parts)
        self._leaves = [*map(id, parts)] if is_flat else None

    def has_same_leaves(self, values: tuple[Any, ...]) -> bool:
        """Whether it held these very objects, none of which is known by what it holds."""
        return self._leaves == [*map(id, values)]

    def matches(self, value: Any, depth: int = _DEPTH) -> bool:
        """An object is itself even after a change: a factory may well write to what it holds."""
        if value is self.value:
            return True
        kind, parts = _take_apart(value) if depth else (_leaf(value), [])
        return (
            kind == self.kind
            and len(parts) == len(self._parts)
            and all(a.matches(b, depth - 1) for a, b in zip(self._parts, parts, strict=True))
        )


def key_of(value: Any, depth: int = _DEPTH) -> Hashable:
    """Equal for values that hold the same, for as long as a `Likeness` keeps one of them alive."""
    kind, parts = _take_apart(value) if depth else (_leaf(value), [])
    return (kind, *[key_of(part, depth - 1) for part in parts]) if parts else kind


def kind_of(value: Any) -> Hashable:
    """Equal for any two factories that could match."""
    return _take_apart(value)[0]


def _take_apart(value: Any) -> tuple[Hashable, list[Any]]:
    if type(value) in (list, tuple):
        return id(type(value)), list(value)
    if not isinstance(value, _COMPOSITE):
        return _leaf(value), []
    if isinstance(value, Context):
        return Context, []
    if isinstance(value, partial):
        return partial, [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return MethodType, [value.__func__, value.__self__]
    if isinstance(value, FunctionType) and "<" in value.__qualname__:
        held = [value.__defaults__, value.__kwdefaults__]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                held.append(cell.cell_contents)
        return id(value.__code__), held
    if type(value) is dict:
        return dict, [part for pair in value.items() for part in pair]
    return _leaf(value), []


def _leaf(value: Any) -> Hashable:
    if type(value).__hash__ is None:
        return id(value)
    try:
        hash(value)
    except TypeError:  # for something that it holds
        return id(value)
    return id(type(value)), value
