"""The executor: a catalogue that can be called."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, Protocol

from toolcrib._base.caller import Caller
from toolcrib._base.features import part
from toolcrib._base.results import ToolResult
from toolcrib._base.text import did_you_mean, listing, quote
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._context import Progress
from toolcrib._execute.call import Approver, Asker, Call, Mode, Step, View, id_for
from toolcrib._execute.events import Publisher
from toolcrib._execute.hooks import host_hooks
from toolcrib._execute.pipeline import Pipeline
from toolcrib._execute.scheduling.waiter import Waiter, finish

if TYPE_CHECKING:
    from typing_extensions import Self

    from toolcrib._catalog.descriptor import ToolDescriptor
    from toolcrib._catalog.formats import Format, ToolRequest

Arguments = Mapping[str, Any] | str | bytes | None


class Approvals(Protocol):
    def history(self, by: Caller) -> list[dict[str, Any]]: ...

    def list(self, by: Caller) -> list[dict[str, Any]]: ...

    def decide(self, id: str, approve: bool, by: Caller, reason: str | None = None) -> None: ...


class Executor:
    """Calls the tools of a catalogue under its rules. Threads and tasks may share one.

    Args:
        catalog: The tools.
        approve: Asked, sync or async, before a call that needs approval. Only `True` approves.
        auto_approve: Ask nobody, unless a hook asks. Every other rule still holds.
        ask: Gets, sync or async, each `Question` of a tool. It returns a mapping, or None.
        events: An `EventBus`, or any object with `publish`. It gets one event for each call.
        hooks: Objects with `toolcrib_before_call` or `toolcrib_after_call`. They follow plugins'.
        stubs: For tests, a function that stands in for each tool, by its final name. It gets the
            arguments as keywords. Every rule applies, and a tool with no stub is `unavailable`.
    """

    def __init__(
        self,
        catalog: ToolCatalog,
        *,
        approve: Approver | None = None,
        auto_approve: bool = False,
        ask: Asker | None = None,
        events: Publisher | None = None,
        hooks: Iterable[object] = (),
        stubs: Mapping[str, Callable[..., object]] | None = None,
    ) -> None:
        if not isinstance(catalog, ToolCatalog):
            raise TypeError(f"an Executor takes a ToolCatalog, not {type(catalog).__name__}")
        if approve is not None and not callable(approve):
            raise TypeError("approve must be a function; to ask nobody, pass auto_approve=True")
        if ask is not None and not callable(ask):
            raise TypeError("ask must be a function, which gets a toolcrib.Question")
        if events is not None and not callable(getattr(events, "publish", None)):
            raise TypeError("events must have a publish method, as an EventBus has")
        if stubs is not None:
            catalog = part("executor.stubs")(catalog, stubs)
        view = View(catalog, events, approve, auto_approve is True, ask=ask)
        self._set_up(catalog, view, Pipeline(host_hooks(hooks)))
        self._deliver_events()

    def _set_up(self, catalog: ToolCatalog, view: View, pipeline: Pipeline) -> None:
        audit_log = next(filter(None, (each._origin.shared.audit_log for each in catalog)), None)
        stores = tuple({each._origin.shared.store: None for each in catalog}) or (None,)
        self._catalog = catalog
        self._view = view._replace(
            tools=catalog, audit_log=audit_log, stores=stores, start=pipeline.start
        )
        self._pipeline = pipeline
        self._start: Step = pipeline.start
        self._is_view = False

    def _deliver_events(self) -> None:
        """From now on, the runtime's events go to this catalogue's `toolcrib_event` hooks."""
        sinks = (sink for each in self._catalog for sink in each._origin.shared.sinks)
        self._pipeline.runtime.outbox.deliver_to(sinks)

    def _successor(self, catalog: ToolCatalog) -> Executor:
        """An executor of another catalogue with this one's runtime. To close either closes both."""
        successor = self._with()
        successor._set_up(catalog, self._view, self._pipeline.successor())
        return successor

    @property
    def catalog(self) -> ToolCatalog:
        """The tools of this executor or view."""
        return self._catalog

    @property
    def approvals(self) -> Approvals:
        """The calls that wait for a second person. All views of an executor share them.

        `list(by)` gives the requests that a `Caller` may decide, `decide(id, approve, by, reason)`
        answers one, and `history(by)` says what became of them. All raise `ToolError` if a shared
        store is down, and `decide` also if the audit log cannot be written.
        """
        found: Approvals = part("executor.approvals")(
            self._pipeline.runtime, self._view.stores, self._view.audit_log
        )
        return found

    def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        state: Any = None,
        approved: bool | str = False,
        approved_by: str | None = None,
        refused: str | None = None,
        as_host: bool = False,
        on_progress: Progress | None = None,
        call_id: str | None = None,
        dry_run: bool = False,
    ) -> ToolResult:
        """Make one call. What a model or a tool did wrong is in the result, and never raised.

        Args:
            name: The tool's final name.
            arguments: A mapping, or JSON text.
            state: The host's own, for `ctx.state` and `call.state`.
            approved: The host has asked already. With a held call's `metadata["approval_token"]`,
                this holds only if the call is still the one that was shown.
            approved_by: Who gave the answer in `approved` or `refused`, for the records.
            refused: The user's reason for refusing the call. It is recorded, and does not run.
            as_host: The call is the host's own: it reaches hidden tools, and nobody is asked.
            on_progress: Gets `(done, total, message)` from `ctx.progress`.
            call_id: The call's id, such as the provider's. By default it gets a new one.
            dry_run: Go as far as approval, but ask nobody, run nothing and record nothing. Unless
                the call is refused, `data` has `decision` (`"run"` or `"ask"`) and `arguments`.
        """
        wait, id = self._pipeline.runtime.sync_waiter, id_for(call_id)
        is_given, as_host = approved is True, as_host is True
        call = Call(
            self._view, wait, id, name, arguments, state, is_given, as_host, on_progress, dry_run
        )
        if approved or refused is not None:
            _note_answer(call, approved, approved_by, refused)
        return finish(self._start(call))

    async def acall(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        state: Any = None,
        approved: bool | str = False,
        approved_by: str | None = None,
        refused: str | None = None,
        as_host: bool = False,
        on_progress: Progress | None = None,
        call_id: str | None = None,
        dry_run: bool = False,
    ) -> ToolResult:
        """`call`, for asyncio. A sync tool runs on a thread, so other tasks go on."""
        wait, id = self._pipeline.runtime.async_waiter.checked(), id_for(call_id)
        is_given, as_host = approved is True, as_host is True
        call = Call(
            self._view, wait, id, name, arguments, state, is_given, as_host, on_progress, dry_run
        )
        if approved or refused is not None:
            _note_answer(call, approved, approved_by, refused)
        return await self._start(call)

    def respond(
        self,
        format: str | Format,
        message: Any,
        *,
        state: Any = None,
        on_progress: Progress | None = None,
    ) -> list[Any]:
        """Run the calls in a model's reply, in order, and return what to append after it.

        The calls of a reply that was refused, cut off or has not ended are answered, and do not
        run. Only the whole reply shows how it ended, so pass that and not the message in it.

        Args:
            format: As for `ToolCatalog.export`.
            message: The reply, or the message in it: the SDK's own object, or a dict.
            state: As for `call`.
            on_progress: As for `call`. It hears from every call of the reply.

        Raises:
            ValueError: It holds a call that cannot be read, as a stream's chunk does. None has run.
        """
        calls = self.read_calls(format, message)
        wait = self._pipeline.runtime.sync_waiter
        results = [finish(self._answer(wait, each, state, on_progress)) for each in calls]
        return self._reply_to(format, message, calls, results)

    async def arespond(
        self,
        format: str | Format,
        message: Any,
        *,
        state: Any = None,
        on_progress: Progress | None = None,
    ) -> list[Any]:
        """`respond`, for asyncio. Read-only calls that stand together run together."""
        import asyncio

        calls = self.read_calls(format, message)
        view = self._with(asking=asyncio.Lock())  # a hook may ask about calls that overlap
        results: list[ToolResult] = []
        for together, group in groupby(calls, lambda each: self._may_overlap(each.name)):
            coming = (view._aanswer(each, state, on_progress) for each in group)
            results += await asyncio.gather(*coming) if together else [await e for e in coming]
        return self._reply_to(format, message, calls, results)

    def read_calls(self, format: str | Format, message: Any) -> list[ToolRequest]:
        """The first half of `respond`: the calls in a reply, each ready for `call`.

        A call that must not run has a name or arguments that `call` refuses.
        """
        from toolcrib._catalog.formats import read_calls

        return read_calls(format, message, self._catalog.get)

    def write_results(
        self, format: str | Format, calls: Sequence[ToolRequest], results: Sequence[ToolResult]
    ) -> list[Any]:
        """The second half of `respond`: one result for each call, as the provider's messages."""
        return self._reply_to(format, None, calls, results)

    def _reply_to(
        self,
        format: str | Format,
        message: Any,
        calls: Sequence[ToolRequest],
        results: Sequence[ToolResult],
    ) -> list[Any]:
        from toolcrib._catalog.formats import Answer, as_format, write_results

        if len(calls) != len(results):
            raise ValueError(
                f"every call needs a result: {len(calls)} calls, {len(results)} results"
            )
        answers = [
            Answer(call, result, self._catalog.get(call.name), self._tool_behind(call))
            for call, result in zip(calls, results, strict=True)
        ]
        return write_results(as_format(format), answers, message)

    def _tool_behind(self, call: ToolRequest) -> ToolDescriptor | None:
        """The tool that a call runs. In a mode, that may be one that the call names."""
        whole, mode = self._view.searched, self._view.mode
        behind = mode.behind(whole, call.name, call.arguments) if mode and whole else None
        return behind or self._catalog.get(call.name)

    def _answer(
        self, wait: Waiter, request: ToolRequest, state: Any, on_progress: Progress | None
    ) -> Awaitable[ToolResult]:
        id, name, sent = id_for(request.id), request.name, request.arguments
        return self._start(Call(self._view, wait, id, name, sent, state, on_progress=on_progress))

    async def _aanswer(
        self, request: ToolRequest, state: Any, on_progress: Progress | None
    ) -> ToolResult:
        return await self._answer(
            self._pipeline.runtime.async_waiter.checked(), request, state, on_progress
        )

    def _may_overlap(self, name: str) -> bool:
        """Whether a tool only reads, and needs no question: a person is asked one at a time."""
        tool, asks = self._catalog.get(name), self._view.approve and not self._view.auto_approve
        return tool is not None and tool.read_only and not (asks and tool._may_need_approval)

    def subset(self, names: Iterable[str]) -> Executor:
        """A view of these tools alone. It shares resources and limits; closing it does nothing."""
        if (whole := self._view.searched) is not None and self._view.mode:
            return self._in_mode(self._view.mode, whole.subset(names))
        view = self._with(tools=(catalog := self._catalog.subset(names)))
        view._catalog = catalog
        return view

    def for_profile(self, name: str) -> Executor:
        """The `subset` of this executor's or view's tools that are in a profile of `tools.toml`.

        Raises:
            ValueError: The catalogue's file has no such profile.
        """
        searched = self._view.searched
        profiles = (self._catalog if searched is None else searched)._profiles
        if name not in profiles:
            advice = did_you_mean(str(name), profiles) or f"it has {listing(profiles) or 'none'}"
            raise ValueError(f"the catalogue has no profile {quote(name)}; {advice}")
        return self.subset(profiles[name])

    def for_caller(self, caller: Caller | None) -> Executor:
        """A view whose calls are made for this caller. It is as cheap as a `subset`."""
        if not (caller is None or isinstance(caller, Caller)):
            raise TypeError(f"for_caller takes a toolcrib.Caller, not {type(caller).__name__}")
        return self._with(caller=caller)

    def with_search(self) -> Executor:
        """A view that offers `search_tools`, `call_tool`, and the tools that are `always_in_view`.

        Every rule of a tool holds when it is called through `call_tool`. A `subset` of the view
        narrows what can be found and called.
        """
        return self._in_mode(part("executor.with_search"))

    def with_code(self) -> Executor:
        """A view that offers `search_tools`, `run_code`, and the tools that are `always_in_view`.

        A model's Python calls the visible tools as functions, each under its own rules, within the
        limits of `[code]`. A `subset` of the view narrows what can be found and called. It needs
        the extra `code`.
        """
        return self._in_mode(part("executor.with_code"))

    def _in_mode(self, mode: Mode, whole: ToolCatalog | None = None) -> Executor:
        if whole is None:
            if mode is self._view.mode:
                return self._with()
            whole = self._catalog if self._view.searched is None else self._view.searched
        view = self._with(tools=(catalog := mode.in_view(whole)), searched=whole, mode=mode)
        view._catalog, view._start = catalog, mode.in_front(whole, self._pipeline.start)
        return view

    def _with(self, **changes: Any) -> Executor:
        """A view that differs from this one in some fields of `View`."""
        view = object.__new__(type(self))
        view.__dict__ = {**self.__dict__, "_view": self._view._replace(**changes), "_is_view": True}
        return view

    def close(self) -> None:
        """Close every resource, last first. Later calls are `unavailable`."""
        if not self._is_view:
            self._pipeline.runtime.close()

    async def aclose(self) -> None:
        """`close`, for asyncio. It also waits for resources that live on the running loop."""
        if not self._is_view:
            await self._pipeline.runtime.async_waiter.checked().function(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def _note_answer(call: Call, approved: object, by: str | None, refused: str | None) -> None:
    if not (isinstance(by, str | None) and isinstance(refused, str | None)):
        raise TypeError("approved_by takes a person's id, and refused takes a reason, both as text")
    if approved and refused is not None:
        raise TypeError("a call is either approved or refused")
    call.approval_token = approved if isinstance(approved, str) else None
    call.approved_by, call.refusal = by, refused
