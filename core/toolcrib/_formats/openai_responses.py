"""OpenAI's Responses."""

from __future__ import annotations

from typing import Any

from toolcrib._formats import openai
from toolcrib._formats.format import (
    COMMON_IMAGES,
    CUT_OFF,
    Answers,
    Json,
    Tool,
    ToolRequest,
    data_url,
    field,
    items,
    parts,
)
from toolcrib._schema.walk import Schema


def _entry(tool: Tool, description: str, schema: Schema, strict: bool) -> Json:
    # Left out, `strict` would be on.
    body = {"name": tool.name, "description": description, "parameters": schema, "strict": strict}
    return {"type": "function", **body}


def _requests(reply: Any) -> list[ToolRequest]:
    return [
        ToolRequest(
            field(item, "call_id"),
            field(item, "name"),
            CUT_OFF if field(item, "status") == "incomplete" else field(item, "arguments"),
        )
        for item in items(reply, "output") or [reply]
        if field(item, "type") == "function_call"
    ]


def _messages(answers: Answers) -> list[Json]:
    messages = []
    for request, result in answers:
        text, images = parts(result, COMMON_IMAGES)
        pictures = [{"type": "input_image", "image_url": data_url(each)} for each in images]
        output = [{"type": "input_text", "text": text}, *pictures] if images else text
        messages.append({"type": "function_call_output", "call_id": request.id, "output": output})
    return messages


FORMAT = openai.FORMAT._replace(
    name="openai-responses", entry=_entry, requests=_requests, messages=_messages
)
