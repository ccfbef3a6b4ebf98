"""Google's Gemini. The keys are those of its REST API, which its SDK takes too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolcrib._formats.format import (
    Answers,
    Format,
    Json,
    Tool,
    ToolRequest,
    base64,
    field,
    first_of,
    items,
    parts,
)
from toolcrib._schema.walk import Schema

_IMAGES = ("image/png", "image/jpeg", "image/webp")


def _entry(tool: Tool, description: str, schema: Schema, strict: bool) -> Json:
    return {"name": tool.name, "description": description, "parametersJsonSchema": schema}


def _gather(entries: list[Json]) -> list[Json]:
    return [{"functionDeclarations": entries}] if entries else []


def _requests(reply: Any) -> list[ToolRequest]:
    reply = first_of(reply, "candidates")
    return [
        ToolRequest(field(call, "id"), field(call, "name"), field(call, "args"))
        for part in items(field(reply, "content") or reply, "parts") or [reply]
        if (call := field(part, "function_call", "functionCall") or _bare(part)) is not None
    ]


def _bare(part: Any) -> Any:
    """The SDK's `response.function_calls` has the calls without their parts."""
    has_args = "args" in part if isinstance(part, Mapping) else hasattr(part, "args")
    return part if has_args and field(part, "name") else None


def _messages(answers: Answers) -> list[Json]:
    responses = []
    for request, result in answers:
        text, images = parts(result, _IMAGES)
        body: Json = {
            "name": request.name,
            "response": {"error" if result.error else "output": text},
        }
        if request.id:
            body["id"] = request.id
        if images:
            body["parts"] = [
                {"inlineData": {"mimeType": each.media_type, "data": base64(each)}}
                for each in images
            ]
        responses.append({"functionResponse": body})
    return [{"role": "user", "parts": responses}]


FORMAT = Format(
    "gemini",
    r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    _entry,
    _requests,
    _messages,
    gather=_gather,
    most_tools=512,
)
