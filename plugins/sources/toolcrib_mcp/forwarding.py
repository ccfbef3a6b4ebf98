"""A server's prompts and resources. Each is declared as a tool is, marked with its method."""

import json
from base64 import b64decode
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp.types import METHOD_NOT_FOUND, ServerCapabilities
from pydantic import BaseModel

from toolcrib import Context, File, ToolError, ToolResult, tool
from toolcrib_mcp.call import Origin
from toolcrib_mcp.connection import connected
from toolcrib_mcp.session import Session
from toolcrib_mcp.settings import Settings
from toolcrib_mcp.tools import DRIFTED, own_headers
from toolcrib_mcp.wire import Json, mapping

Work = Callable[[Client, Json], Awaitable[Json]]

_MOST_PAGES = 1000
_NO_PARAMETERS = {"type": "object"}
_ADDRESS = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}


class Offer(NamedTuple):
    """All that a server has, as far as its table needs to know."""

    definitions: list[Json]
    server: tuple[str, str] | None  # its own name and version
    instructions: str | None
    has: ServerCapabilities
    prompts: list[Json]


async def survey(ctx: Context, settings: Settings) -> Offer:
    """On one connection, since at compile each one starts the server anew."""
    origin = Origin(ctx)

    async def ask(client: Client) -> tuple[ServerCapabilities, list[Json]]:
        has = client.server_capabilities
        is_wanted = has.prompts is not None and "prompts" in settings.forward
        return has, await _prompts(client) if is_wanted else []

    async def read(session: Session, tools: dict[str, Json]) -> Offer:
        has, prompts = await session.use(ask, origin)
        return Offer(list(tools.values()), session.server, session.instructions, has, prompts)

    return await connected(ctx, settings, {}, read)


def forwarded(offer: Offer, settings: Settings) -> list[Any]:
    """What the table declares besides its tools. Any table can read what its results link."""
    declared = [_prompt(each, settings) for each in offer.prompts]
    declared.append(_declare("resources/read", _read, settings, _ADDRESS))
    if offer.has.resources is not None and "resources" in settings.forward:
        declared.append(_declare("resources/list", _resources, settings, _NO_PARAMETERS))
        declared.append(_declare("resources/templates/list", _templates, settings, _NO_PARAMETERS))
    return declared


def notes(offer: Offer, settings: Settings) -> list[str]:
    """What the server has, and the table does not pass on."""
    needs = {k: {k} for k in ("prompts", "resources") if getattr(offer.has, k) is not None}
    if any(map(_has_app, offer.definitions)):
        needs["an App"] = {"resources", "meta"}
    given = set[str](settings.forward)
    lost = " and ".join(what for what, keys in needs.items() if not keys <= given)
    line = f"settings.forward = {json.dumps(sorted(given.union(*needs.values())))}"
    return [f"its server offers {lost}, which clients get only with {line}"] if lost else []


def _has_app(definition: Json) -> bool:
    meta = mapping(definition.get("meta"))
    older = (meta.get("ui/resourceUri"), meta.get("openai/outputTemplate"))
    return any((mapping(meta.get("ui")).get("resourceUri"), *older))


def _declare(
    method: str, work: Work, settings: Settings, parameters: Json, prompt: Json | None = None
) -> Any:
    async def handler(arguments: Json, ctx: Context) -> ToolResult:
        headers, origin, files = own_headers(ctx, settings), Origin(ctx), list[File]()

        async def send(session: Session, tools: dict[str, Json]) -> Json:
            return await session.use(lambda client: work(client, arguments), origin)

        answer = await connected(ctx, settings, headers, send)
        data = _without_bytes(answer, files, "meta" in settings.forward)
        return ToolResult(data=data, attachments=tuple(files))

    return tool(
        handler,
        name=f"{method} {prompt['name']}" if prompt else method,
        description=prompt.get("description", "") if prompt else "",
        parameters=parameters,
        raw=True,
        visibility="hidden",
        read_only=True,
        metadata={"mcp_method": method, **({"prompt": prompt} if prompt else {})},
    )


def _prompt(definition: Json, settings: Settings) -> Any:
    async def get(client: Client, arguments: Json) -> Json:
        if definition not in await _prompts(client):
            raise ToolError(DRIFTED, kind="drifted")
        result = await client.get_prompt(definition["name"], arguments)
        return _json(result, "description", "messages")

    listed = definition.get("arguments", ())
    parameters = {
        "type": "object",
        "properties": {each["name"]: {"type": "string"} for each in listed},
        "required": sorted({each["name"] for each in listed if each.get("required")}),
    }
    return _declare("prompts/get", get, settings, parameters, definition)


async def _prompts(client: Client) -> list[Json]:
    fields = ("name", "title", "description", "arguments")
    every = await _pages(client.list_prompts, "prompts")
    by_name = {each["name"]: {k: each[k] for k in fields if k in each} for each in every}
    return list(by_name.values())


async def _read(client: Client, arguments: Json) -> Json:
    return _json(await client.read_resource(arguments["uri"]), "contents")


async def _resources(client: Client, arguments: Json) -> Json:
    return {"resources": await _pages(client.list_resources, "resources")}


async def _templates(client: Client, arguments: Json) -> Json:
    return {"resourceTemplates": await _pages(client.list_resource_templates, "resourceTemplates")}


async def _pages(fetch: Callable[..., Awaitable[BaseModel]], key: str) -> list[Json]:
    found, cursor = list[Json](), None
    for _ in range(_MOST_PAGES):
        try:
            page = _json(await fetch(cursor=cursor), key, "nextCursor")
        except MCPError as error:
            if error.code != METHOD_NOT_FOUND:  # many servers with resources have no templates
                raise
            return found
        found += page[key]
        if not (cursor := page.get("nextCursor")):
            return found
    raise ToolError(f"its list of {key} has more than {_MOST_PAGES:,} pages")


def _json(result: BaseModel, *keys: str) -> Json:
    whole = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return {key: whole[key] for key in keys if key in whole}


def _without_bytes(value: Any, files: list[File], keeps_meta: bool) -> Any:
    """Bytes join `files`, which redaction knows how to treat. A null stays in the place of each."""
    if isinstance(value, list):
        return [_without_bytes(each, files, keeps_meta) for each in value]
    if not isinstance(value, dict):
        return value
    kept: Json = {}
    for key, each in value.items():
        if key in ("blob", "data"):
            files.append(_file(b64decode(each), value.get("mimeType", "")))
            kept[key] = None
        elif key != "_meta":
            kept[key] = _without_bytes(each, files, keeps_meta)
        elif keeps_meta:
            kept[key] = each
    return kept


def _file(data: bytes, media_type: str) -> File:
    try:
        return File(data, media_type)
    except ValueError:
        return File(data, "application/octet-stream")
