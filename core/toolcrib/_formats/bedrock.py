"""Amazon Bedrock's Converse."""

from __future__ import annotations

from typing import Any

from toolcrib._formats import anthropic
from toolcrib._formats.format import (
    COMMON_IMAGES,
    Answers,
    Json,
    Tool,
    ToolRequest,
    field,
    items,
    parts,
    with_last_cut_off,
)
from toolcrib._schema.walk import Schema


def _entry(tool: Tool, description: str, schema: Schema, strict: bool) -> Json:
    spec: Json = {
        "name": tool.name,
        "description": description if description.strip() else tool.name,
        "inputSchema": {"json": schema},
    }
    return {"toolSpec": {**spec, "strict": True} if strict else spec}


def _requests(reply: Any) -> list[ToolRequest]:
    output = field(reply, "output") or reply
    blocks = items(field(output, "message") or output, "content") or [reply]
    found = [
        ToolRequest(field(use, "toolUseId"), field(use, "name"), field(use, "input"))
        for block in blocks
        if (use := field(block, "toolUse")) is not None and field(use, "type") != "server_tool_use"
    ]
    ran_out = field(reply, "stopReason") in anthropic.RAN_OUT and field(blocks[-1], "toolUse")
    return with_last_cut_off(found) if ran_out else found


def _messages(answers: Answers) -> list[Json]:
    blocks = []
    for request, result in answers:
        text, images = parts(result, COMMON_IMAGES if result.success else ())
        # Bytes, not base64: boto3 does the encoding.
        pictures = (
            {"image": {"format": each.media_type.partition("/")[2], "source": {"bytes": each.data}}}
            for each in images
        )
        body = {"toolUseId": request.id, "content": [{"text": text}, *pictures]}
        blocks.append({"toolResult": {**body, "status": "error" if result.error else "success"}})
    return [{"role": "user", "content": blocks}]


# It passes schemas on to the model, and Anthropic's are the most particular of those it serves.
FORMAT = anthropic.FORMAT._replace(
    name="bedrock", entry=_entry, requests=_requests, messages=_messages
)
