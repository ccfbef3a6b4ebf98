"""The `mcp` plugin: the tools of one MCP server for each table."""

from importlib.util import find_spec
from typing import Any

from toolcrib import Context, ToolError, hookimpl
from toolcrib_mcp.settings import Settings


class _Tools(list[Any]):
    toolcrib_upstream: tuple[str, str] | None
    toolcrib_instructions: str | None
    toolcrib_notes: list[str]


def _require_sdk() -> None:
    if not (find_spec("mcp") and find_spec("mcp_types")):  # version 1 of the SDK lacks the second
        raise ToolError("it needs the extra toolcrib[mcp]")


@hookimpl
async def toolcrib_login(settings: Settings) -> None:
    _require_sdk()
    from toolcrib_mcp.oauth import log_in

    await log_in(settings)


@hookimpl
async def toolcrib_tools(settings: Settings, ctx: Context) -> list[Any]:
    _require_sdk()
    from toolcrib_mcp.forwarding import forwarded, notes, survey
    from toolcrib_mcp.tools import declare

    offer = await survey(ctx, settings)
    tools = _Tools(declare(_passed_on(each, settings), settings) for each in offer.definitions)
    tools += forwarded(offer, settings)
    tools.toolcrib_notes = notes(offer, settings)
    tools.toolcrib_upstream = offer.server
    tools.toolcrib_instructions = offer.instructions if settings.instructions else None
    return tools


def _passed_on(definition: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Without its `_meta` unless that is forwarded, since what is not passed on cannot drift."""
    return {k: v for k, v in definition.items() if k != "meta" or "meta" in settings.forward}
