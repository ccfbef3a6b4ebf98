"""A server's definition as a tool."""

import logging
from typing import Any

from mcp.types import CallToolResult

from toolcrib import CompileError, Context, ToolDescriptor, ToolError, tool
from toolcrib.network import Headers
from toolcrib_mcp.access import credentials_in, sends_login
from toolcrib_mcp.call import Origin
from toolcrib_mcp.connection import connected
from toolcrib_mcp.session import Session
from toolcrib_mcp.settings import Settings
from toolcrib_mcp.wire import Json, mapping

DRIFTED = (
    "its server has changed or withdrawn it since the catalogue was made; "
    "the operator must review it and run `toolcrib lock`"
)
_SCHEMAS = ("inputSchema", "outputSchema")
_MOST_ICONS_TRIED = 32
_NOT_YOUR_LOGIN = (
    "it would act as the operator, who signed in with `toolcrib login`. If every caller may do "
    "that, the operator must write shared = true in the plugin's table. Otherwise the table needs "
    "an `account` table, so that each caller connects their own, or client credentials, or each "
    "caller's own Authorization in settings.state_headers"
)


def own_headers(ctx: Context, settings: Settings) -> dict[str, str]:
    """A caller's own headers. Raises `ToolError` if it would act as the operator."""
    headers = settings.state_headers.from_state(ctx.state)
    for credential in credentials_in(headers, settings):
        ctx.redact(credential)
    if ctx.account is not None:
        return headers | Headers(ctx.account_headers).lowered()
    if ctx.caller is not None and not ctx.shared and sends_login(settings, headers):
        raise ToolError(_NOT_YOUR_LOGIN, kind="denied")
    return headers


def declare(definition: Json, settings: Settings) -> Any:
    name, hints = definition["name"], definition["annotations"]
    metadata = {"annotations": hints, "mcp_meta": definition.get("meta")}

    async def handler(arguments: Json, ctx: Context) -> CallToolResult:
        headers, origin = own_headers(ctx, settings), Origin(ctx)

        async def send(session: Session, current: dict[str, Json]) -> Json:
            if ctx.account is not None and name not in current:
                raise ToolError("its server does not offer it to your account", kind="denied")
            if not _is_same(current.get(name), definition):
                raise ToolError(DRIFTED, kind="drifted")
            return await session.call({"name": name, "arguments": arguments}, origin)

        result = await connected(ctx, settings, headers, send)
        # It is not validated, because the executor reads what it can of a malformed result.
        return CallToolResult.model_construct(
            content=result.get("content") or [],
            structured_content=result.get("structuredContent"),
            is_error=bool(result.get("isError")),
            meta={"toolcrib/forward": result.get("_meta")} if "meta" in settings.forward else None,
        )

    return tool(
        handler,
        name=name,
        description=definition["description"],
        parameters=definition["inputSchema"],
        raw=True,
        output_schema=_usable(definition["outputSchema"]),
        visibility="visible" if definition["forModel"] else "hidden",
        read_only=settings.trust_hints and hints.get("readOnlyHint") is True,
        metadata={key: value for key, value in metadata.items() if value} or None,
        icons=_usable_icons(definition["icons"]),
    )


def _usable_icons(given: Any) -> list[Json]:
    """Those that `tool` takes. Any other would fail the tool, which works as well without."""
    usable: list[Json] = []
    for each in map(mapping, given[:_MOST_ICONS_TRIED] if isinstance(given, list) else ()):
        icon = {key: each[key] for key in ("src", "mimeType", "sizes", "theme") if each.get(key)}
        if isinstance(icon.get("sizes"), str):  # as a draft of the protocol had it
            icon["sizes"] = icon["sizes"].split()
        if isinstance(icon.get("mimeType"), str):
            icon["mimeType"] = icon["mimeType"].partition(";")[0].strip()
        if _trial(icons=[*usable, icon]) is not None:
            usable.append(icon)
    return usable


def _usable(output_schema: Any) -> Any:
    """The schema, or None where it would fail the tool, which works well enough without."""
    if output_schema is not None and _trial(output_schema=output_schema) is None:
        logging.getLogger("toolcrib.mcp").info("an unusable outputSchema was left out")
        return None
    return output_schema


def _is_same(current: Json | None, declared: Json) -> bool:
    """Whether they differ at most in an order that means nothing, such as that of `required`."""
    return current is not None and all(
        current[key] == value or (key in _SCHEMAS and _same_schema(current[key], value))
        for key, value in declared.items()
        if key != "icons"  # the core compares them, since only it knows whether they are locked
    )


def _same_schema(one: Json | None, other: Json | None) -> bool:
    first = _trial(output_schema=one)
    return first is not None and first == _trial(output_schema=other)


def _trial(**options: Any) -> ToolDescriptor | None:
    """A tool with these options, as the catalogue would have it, or None if they are refused."""
    try:
        return ToolDescriptor.from_tool(tool(lambda: None, name="trial", **options))
    except CompileError:
        return None
