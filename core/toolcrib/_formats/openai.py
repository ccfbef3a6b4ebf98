"""OpenAI's Chat Completions, which many other servers speak too."""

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
    data_url,
    field,
    first_of,
    items,
    parts,
    with_last_cut_off,
)
from toolcrib._schema.walk import Schema

_NUMBERS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_TIMES = {"date-time", "time", "date", "duration"}


def _entry(tool: Tool, description: str, schema: Schema, strict: bool) -> Json:
    function: Json = {"name": tool.name, "description": description, "parameters": schema}
    if strict:
        function["strict"] = True
    return {"type": "function", "function": function}


def _requests(reply: Any) -> list[ToolRequest]:
    reply = first_of(reply, "choices")
    found = [
        ToolRequest(field(call, "id"), field(body, "name"), field(body, "arguments", "input"))
        for call in items(field(reply, "message") or reply, "tool_calls") or [reply]
        if (body := field(call, "function", "custom")) is not None
    ]
    # Arguments that were cut halfway show it by themselves.
    ran_out = field(reply, "finish_reason") == "length" and found and not found[-1].arguments
    return with_last_cut_off(found) if ran_out else found


def _messages(answers: Answers) -> list[Json]:
    messages: list[Json] = []
    pictures: list[Json] = []
    for request, result in answers:
        text, images = parts(result, COMMON_IMAGES)
        messages.append({"role": "tool", "tool_call_id": request.id, "content": text})
        if images:
            caption = f"Images from the tool call {request.id} ({request.name}):"
            pictures.append({"type": "text", "text": caption})
            pictures += ({"type": "image_url", "image_url": {"url": data_url(i)}} for i in images)
    # A tool message holds no image, and nothing may come between the tool messages.
    return [*messages, {"role": "user", "content": pictures}] if pictures else messages


FORMAT = Format(
    "openai",
    r"[A-Za-z0-9_-]{1,64}",
    _entry,
    _requests,
    _messages,
    most_tools=128,
    strictness=Strictness(
        keywords=frozenset({*_NUMBERS, "pattern", "minItems", "maxItems"}),
        formats=frozenset({*_TIMES, "email", "hostname", "ipv4", "ipv6", "uuid"}),
        all_required=True,
        recursion=True,
        for_each_tool={
            "properties": 5000,
            "levels": 10,
            "enum values": 1000,
            "characters of names and values": 120_000,
        },
    ),
)
