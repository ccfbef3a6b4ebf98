"""An executor's tools for the OpenAI Agents SDK."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from toolcrib._base.extras import require_extra
from toolcrib._execute.executor import Executor
from toolcrib._formats.format import ToolRequest
from toolcrib.adapters._bridge import offers
from toolcrib.adapters._rehearsal import awaits_approval, rehearse

if TYPE_CHECKING:
    from agents import Tool, ToolApprovalItem

__all__ = ["pending_arguments", "tools"]


def tools(executor: Executor) -> list[Tool]:
    """The visible tools, for an agent's `tools`.

    If the executor has no `approve`, the run stops with `interruptions`.
    """
    require_extra("agents", "openai-agents")
    from toolcrib.adapters._openai_agents import function_tool

    return [function_tool(executor, offer) for offer in offers(executor)]


async def pending_arguments(
    executor: Executor, interruption: ToolApprovalItem, context: Any = None
) -> dict[str, Any] | None:
    """What would run, with pins and the hooks' changes, or None if it awaits no approval.

    The SDK's own `interruption.arguments` is only what the model sent.
    """
    request = ToolRequest(interruption.call_id, interruption.name or "", interruption.arguments)
    unobserved = executor._view(executor._path, executor.catalog)
    unobserved._events = None  # the pause has had its event
    result = await rehearse(unobserved, request, context)
    return result.metadata["arguments"] if awaits_approval(result) else None
