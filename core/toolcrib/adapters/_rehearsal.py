"""A call that goes as far as its approval and never runs, for a framework that asks beforehand."""

from __future__ import annotations

from typing import Any, cast

from toolcrib._base.results import ToolResult
from toolcrib._catalog.call import ToolCall
from toolcrib._execute.binding import needs_approval
from toolcrib._execute.executor import Executor
from toolcrib._execute.gates import NoAnswerYet
from toolcrib._execute.path import CallPath, Tools
from toolcrib._execute.search_mode import SearchPath
from toolcrib._execute.waiting import Waiter
from toolcrib._formats.format import ToolRequest
from toolcrib.adapters._bridge import ASKING, may_pause


async def rehearse(executor: Executor, request: ToolRequest, state: Any) -> ToolResult:
    """The call's refusal or its `approval_required`; a blank success if nobody need be asked."""
    if not may_pause(executor, request.name):
        return ToolResult()
    view = executor._asking(_not_yet)
    if isinstance(path := view._path, SearchPath):
        view._path = SearchPath(cast(CallPath, _GuardedOnly(path.usual)), path.whole)
    else:
        view._path = cast(CallPath, _GuardedOnly(path))
    return await view._aanswer(request, state)


def awaits_approval(result: ToolResult) -> bool:
    """A hook's refusal may have that kind too, but no arguments to show."""
    return result.is_error and "arguments" in result.metadata


async def _not_yet(call: ToolCall) -> bool:
    raise NoAnswerYet(ASKING)


class _GuardedOnly:
    """Lets only those calls down the path that are sure to be stopped on it."""

    def __init__(self, path: CallPath) -> None:
        self._path = path

    async def steps(
        self, wait: Waiter, tools: Tools, events: Any, name: str, *rest: Any, **named: Any
    ) -> ToolResult:
        tool = tools.get(name)
        # The search mode's `call_tool` gets this far only with arguments that name no tool.
        if tool and (needs_approval(tool) or (tool.plugin, name) == ("toolcrib", "call_tool")):
            return await self._path.steps(wait, tools, events, name, *rest, **named)
        return ToolResult()
