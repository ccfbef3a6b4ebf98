"""Anthropic's Messages."""

from __future__ import annotations

from typing import Any

from toolcrib._formats.format import (
    COMMON_IMAGES,
    Answers,
    Format,
    Json,
    Strictness,
    Tool,
    ToolRequest,
    base64,
    field,
    items,
    parts,
    with_last_cut_off,
)
from toolcrib._schema.walk import Schema

RAN_OUT = ("max_tokens", "model_context_window_exceeded")
_TIMES = {"date-time", "time", "date", "duration"}


def _entry(tool: Tool, description: str, schema: Schema, strict: bool) -> Json:
    entry: Json = {"name": tool.name, "description": description, "input_schema": schema}
    return {**entry, "strict": True} if strict else entry


def _requests(reply: Any) -> list[ToolRequest]:
    blocks = items(reply, "content") or [reply]
    found = [
        ToolRequest(field(block, "id"), field(block, "name"), field(block, "input"))
        for block in blocks
        if field(block, "type") == "tool_use"
    ]
    ran_out = field(reply, "stop_reason") in RAN_OUT and field(blocks[-1], "type") == "tool_use"
    return with_last_cut_off(found) if ran_out else found


def _messages(answers: Answers) -> list[Json]:
    blocks = []
    for request, result in answers:
        text, images = parts(result, COMMON_IMAGES)
        sources = (
            {"type": "base64", "media_type": i.media_type, "data": base64(i)} for i in images
        )
        pictures = [{"type": "image", "source": source} for source in sources]
        blocks.append(
            {
                "type": "tool_result",
                "tool_use_id": request.id,
                # An error's content may be text alone.
                "content": [{"type": "text", "text": text}, *pictures]
                if pictures and result.success
                else text,
                "is_error": result.is_error,
            }
        )
    return [{"role": "user", "content": blocks}]


FORMAT = Format(
    "anthropic",
    r"[A-Za-z0-9_-]{1,64}",
    _entry,
    _requests,
    _messages,
    plain_keys=True,
    strictness=Strictness(
        keywords=frozenset({"minItems"}),
        formats=frozenset({*_TIMES, "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}),
        largest_min_items=1,
        for_a_request={"strict tools": 20, "optional parameters": 24, "unions": 16},
    ),
)
