"""Running the tool itself. Whatever it does wrong becomes a result."""

from __future__ import annotations

import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from itertools import islice
from queue import Empty, SimpleQueue
from types import CoroutineType
from typing import Any

from toolcrib._base.errors import FAULTS, QuotingError, ToolError
from toolcrib._base.log import logger
from toolcrib._base.results import ToolResult
from toolcrib._base.text import well_formed
from toolcrib._context import Context
from toolcrib._execute.binding import BoundTool
from toolcrib._execute.call import Call, Step
from toolcrib._execute.faults import pass_interrupt, unexpected, ungrouped
from toolcrib._execute.output import DID_RUN, failure, to_result
from toolcrib._execute.resources.running import Running
from toolcrib._execute.scheduling.countdown import Countdown
from toolcrib._execute.scheduling.waiter import TimedOut, Waiter

_FINAL = (str, dict, list, ToolResult)  # there is nothing to await or collect
_MOST_ITEMS = 100_000
_SECONDS_OF_GRACE = 3
_LONGEST_GRACE = 60


def run(tool: BoundTool) -> Step:
    live, limit, scope = tool.live, tool.rules.timeout, tool.descriptor._origin.scope

    async def step(call: Call) -> ToolResult:
        if call.answer is not None:
            return call.answer
        wait, keywords, context = call.wait, call.keywords, None
        timeout = limit and limit - call.waited
        if timeout is not None and timeout <= 0:
            reason = f"it did not run within {limit:g} s. Try again."
            return failure(tool.name, ToolError(reason, kind="timeout"))
        if call.is_too_late is not None and call.is_too_late():
            reason = "it did not run, because the call that asks for it has ended"
            return failure(tool.name, ToolError(reason, kind="unavailable"))
        if live.context_names:
            if timeout:
                timeout = call.countdown = Countdown(timeout)
            context = tool.context(call)
            keywords.update(dict.fromkeys(live.context_names, context))
        call.started += 1
        outer = call.outer
        while outer is not None and not tool.descriptor.read_only:
            outer.started += 1
            outer = outer.outer
        try:
            # With no timeout to keep, a tool of the caller's own kind runs right here.
            is_away = context and live.is_async and tool.runtime.has_resources_on_own_loop(scope)
            if live.is_async != wait.is_async or timeout or is_away:
                value = await _run_elsewhere(tool, call, context, timeout)
            elif context is not None and live.is_async:
                with call.slot, Running(tool.descriptor, context):
                    value = live.handler(**keywords)
                    value = await value if type(value) is CoroutineType else value
                    value = value if type(value) in _FINAL else await finished(value)
            elif context is not None:
                with Running(tool.descriptor, context):
                    value = collected(live.handler(**keywords))
            else:
                value = live.handler(**keywords)
                if wait.is_async and type(value) is CoroutineType:
                    value = await value
            if type(value) not in _FINAL:
                value = collected(value)
                if isinstance(value, AsyncIterator) or isawaitable(value):
                    value = await _on_a_loop(tool, call, context, timeout, lambda: value)
            result = to_result(value, tool.name, tool.scrub_for(call))
        except BaseException as error:
            if context is not None:
                context._cancelled = True
            if not isinstance(error, FAULTS):
                raise
            pass_interrupt(error, call)
            result = failure(tool.name, _for_the_model(error, tool, call), tool.scrub_for(call))
        finally:
            if context is not None:
                context._call = context._inner = None
        return result

    return step


def _run_elsewhere(
    tool: BoundTool, call: Call, context: Context | None, timeout: float | None
) -> Any:
    """Start the handler on a thread or as a task, and return what to await."""
    start = partial(tool.live.handler, **call.keywords)
    if tool.live.is_async:
        return _on_a_loop(tool, call, context, timeout, start)
    slot = call.slot

    def work() -> Any:
        with slot, Running(tool.descriptor, context):
            return collected(start())

    if context and timeout and tool.descriptor.metadata.get("needs_sandbox"):
        return run_with_grace(call.wait, work, timeout, tool, context)
    return call.wait.function(work, timeout, share=tool)


def _on_a_loop(
    tool: BoundTool, call: Call, context: Context | None, timeout: float | None, start: Any
) -> Any:
    scope = tool.descriptor._origin.scope
    own_loop = context is not None and tool.runtime.has_resources_on_own_loop(scope)
    slot = call.slot

    async def work() -> Any:
        with slot, Running(tool.descriptor, context):
            return await finished(start())

    return call.wait.awaitable(work(), timeout, own_loop)


def _for_the_model(error: BaseException, tool: BoundTool, call: Call) -> ToolError:
    if isinstance(error, TimedOut):
        if error.still_running:
            fate = "It could not be stopped and may still finish: check before you repeat it."
        elif tool.descriptor._writer:
            fate = "It was stopped."
        else:
            fate = "It was cancelled. Ask for less, or try again later."
        return ToolError(f"no answer within {tool.rules.timeout:g} s. {fate}", kind="timeout")
    error = ungrouped(error)
    culprit = f'tool "{tool.name}"'
    if not isinstance(error, ToolError):
        return unexpected(error, tool, call, culprit)
    if error.kind == "approval_required" and not call.has_inner_calls:  # no yes would get past it
        advice = "A tool cannot ask for approval: its author should use ctx.ask."
        return ToolError(f"{_without_details(error, tool, call, culprit).reason}\n{advice}")
    if tool.rules.mask_errors and isinstance(error, QuotingError):
        ran = f". {DID_RUN}" if DID_RUN in error.reason else ""
        return ToolError(unexpected(error, tool, call, culprit).reason + ran, kind=error.kind)
    return _without_details(error, tool, call, culprit)


def _without_details(error: ToolError, tool: BoundTool, call: Call, culprit: str) -> ToolError:
    """Logs an error that has notes. `mask_errors` hides those that its reason holds."""
    reason = whole = error.reason
    for note in map(str, getattr(error, "__notes__", ())):
        reason = reason.replace(note, "")
        whole += "" if note in error.reason else note
    if reason == whole:
        return error
    # An isolated plugin's host learns from this record that the reason quotes something.
    logger().error("%s failed: %s", culprit, well_formed(tool.scrub_for(call)(whole)))
    return ToolError(reason, kind=error.kind, data=error.data) if tool.rules.mask_errors else error


def collected(value: Any) -> Any:
    """An iterator's items, or any other value as it is."""
    if isinstance(value, Iterator):
        return _bounded(list(islice(value, _MOST_ITEMS + 1)))
    return value


async def finished(value: Any) -> Any:
    """Await or collect what an async handler has returned."""
    if type(value) is CoroutineType or isawaitable(value):
        value = await value
    if type(value) in _FINAL:
        return value
    if not isinstance(value, AsyncIterator):
        return collected(value)
    items = []
    async for item in value:
        items.append(item)
        _bounded(items)
    return items


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > _MOST_ITEMS:
        raise ToolError(f"it gave more than the limit of {_MOST_ITEMS:,} items; ask for less")
    return items


async def run_with_grace(
    wait: Waiter, function: Callable[[], Any], timeout: float, share: Hashable, context: Context
) -> Any:
    """Run a sync tool under its timeout. Only its own report of a timeout is accepted late."""
    errors: SimpleQueue[ToolError | None] = SimpleQueue()

    clocks: list[int] = []

    def watched() -> Any:
        if hasattr(time, "pthread_getcpuclockid"):
            clocks.append(time.pthread_getcpuclockid(threading.get_ident()))
        try:
            return function()
        except ToolError as error:
            errors.put(error)
            raise
        finally:
            errors.put(None)

    try:
        return await wait.function(watched, timeout, share)
    except TimedOut:
        context._cancelled = True
        with suppress(Empty, TimedOut):
            late = await wait.function(lambda: _late_error(errors, clocks), _LONGEST_GRACE, errors)
            if late is not None and late.kind == "timeout":
                raise late from None
        raise


def _late_error(errors: SimpleQueue[ToolError | None], clocks: list[int]) -> ToolError | None:
    """While the tool is at work, its time is counted in CPU time, which load does not use up."""

    def worked() -> float:
        with suppress(OSError):  # its thread has ended
            return sum(map(time.clock_gettime, clocks))
        return 0

    first = last = worked()
    while True:
        try:
            return errors.get(timeout=_SECONDS_OF_GRACE)
        except Empty:
            before, last = last, worked()
            if last - before < _SECONDS_OF_GRACE / 100 or last - first > _SECONDS_OF_GRACE:
                raise
