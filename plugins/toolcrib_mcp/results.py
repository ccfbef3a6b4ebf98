"""A server's result as toolcrib's."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

from toolcrib import Image, ToolFailure, ToolResult
from toolcrib_mcp.wire import Json, mapping


def to_result(name: str, result: Json) -> ToolResult:
    content = result.get("content") or []
    parts = [_part(each) for each in (content if isinstance(content, list) else [content])]
    text = "\n".join(each for each in parts if isinstance(each, str))
    images = tuple(each for each in parts if isinstance(each, Image))
    data = result.get("structuredContent")
    if result.get("isError"):
        failure = ToolFailure("failed", name, text or "the server gave no reason")
        return ToolResult("", data, images, error=failure)
    return ToolResult(text, (text or None) if data is None else data, images)


def _part(given: Any) -> str | Image:
    if not isinstance(given, dict):
        return str(given)
    kind = given.get("type")
    block = mapping(given.get("resource")) if kind == "resource" else given
    text, encoded = block.get("text"), block.get("data", block.get("blob"))
    if kind == "text" and isinstance(text, str):
        return text
    facts = [block.get(key) for key in ("name", "uri", "mimeType", "description")]
    if isinstance(encoded, str):
        with suppress(ValueError):
            return Image(b64decode(encoded), block.get("mimeType", ""))
        facts.append(f"{len(encoded.rstrip('=')) * 3 // 4:,} bytes left out")
    label = f"[{kind}: {', '.join(map(str, filter(None, facts))) or 'not shown'}]"
    return f"{label}\n{text}" if isinstance(text, str) else label
