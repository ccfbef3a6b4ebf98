"""The Model Context Protocol: `tools/list` entries, and `tools/call` in and out."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from toolcrib._base.attachments import decoded, essence, is_text
from toolcrib._base.results import BLOCKS, RELAYED, Attachment, Image, ToolResult, checksum
from toolcrib._catalog.descriptor import ToolDescriptor, with_deprecation
from toolcrib._catalog.formats import Answer, Answers, Json, ToolRequest
from toolcrib._schema.walk import Schema, all_nodes
from toolcrib_providers.limits import FileLimits
from toolcrib_providers.provider import Provider, base64
from toolcrib_providers.replies import field, has

_HINTS = {"title": str, "destructiveHint": bool, "idempotentHint": bool, "openWorldHint": bool}
_LONGEST_TITLE = 200


def promised_schema(tool: ToolDescriptor) -> Schema | None:
    """The output schema that a client is told of, and to which it holds each success."""
    # A root that is no object breaks the whole listing for clients before 2026-07-28.
    output = tool.output_schema
    if not output or output.get("type") != "object":
        return None
    # A client would throw away the answer that has only the id of a call in the background.
    return None if tool._rules.get("background") else output


def _without_formats(schema: Schema) -> Schema:
    """No result is held to a `format`, and some clients throw away one that breaks it."""
    for node in all_nodes(schema):
        node.pop("format", None)
    return schema


def _typed(schema: Schema) -> Schema:
    """The protocol wants an object for each property, where JSON Schema also takes a boolean."""
    for name, child in schema.get("properties", {}).items():
        if isinstance(child, bool):
            schema["properties"][name] = {} if child else {"not": {}}
    return schema


def blocks_of(result: ToolResult) -> list[Json]:
    """The blocks in their first order, if they came from MCP. Else the text, then attachments."""
    record = result.metadata.get(RELAYED)
    if not isinstance(record, list):
        return [_text(result.content), *map(_attached, result.attachments)]
    text, at, blocks = f"\n{result.content}\n", 0, list[Json]()
    unsent = [(checksum(each.data), each) for each in result.attachments]
    for entry in record:
        says, block, wanted = (field(entry, key) for key in ("says", "block", "checksum"))
        if not (isinstance(says, str) and isinstance(block, dict)):
            continue
        place = _find(text, says, at, result.is_error and block.get("type") != "text")
        held = next((pair for pair in unsent if pair[0] == wanted), None)
        if place is None or (wanted is not None and held is None):
            continue
        if between := text[at + 1 : place[0]]:
            blocks.append(_text(between))
        if held:
            unsent.remove(held)
        blocks.append(_filled(block, says, held[1] if held else None))
        at = place[1]
    rest = text[at + 1 : -1]
    blocks += [_text(rest)] if rest or not blocks else []
    return [*blocks, *(_attached(each) for _, each in unsent)]


def _find(text: str, lines: str, at: int, after_wording: bool) -> tuple[int, int] | None:
    """The breaks before and after these whole lines. An error's wording may precede the first."""
    if not lines:
        return at, at
    start = text.find(f" {lines}\n", 0, text.find("\n", 1) + len(lines) + 1)
    if start < 0 or at or not after_wording:
        start = text.find(f"\n{lines}\n", at)
    return None if start < 0 else (start, start + 1 + len(lines))


def _filled(block: Json, says: str, file: Attachment | None) -> Json:
    if file is None:
        return {**block, "text": says} if block.get("type") == "text" else block
    if isinstance(resource := block.get("resource"), dict):
        body = {**resource, "mimeType": file.media_type, "blob": base64(file)}
        return {**block, "resource": body}
    return {**block, "mimeType": file.media_type, "data": base64(file)}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _attached(file: Attachment) -> Json:
    if isinstance(file, Image):
        return {"type": "image", "data": base64(file), "mimeType": file.media_type}
    if essence(file).startswith("audio/"):
        kind = essence(file) + "".join(file.media_type.partition(";")[1:])
        return {"type": "audio", "data": base64(file), "mimeType": kind}
    from urllib.parse import quote

    # A resource needs an address. This one is no path, so that no client opens or writes a file.
    name = quote((file.name or "file")[:200], safe="")
    body: dict[str, Any] = {"uri": f"attachment:{checksum(file.data):08x}-{name}"}
    if is_text(file) and (text := decoded(file)).encode() == file.data:
        body |= {"mimeType": essence(file), "text": text}
    else:
        kind = file.media_type if is_text(file) else essence(file)
        body |= {"mimeType": kind, "blob": base64(file)}
    return {"type": "resource", "resource": body}


class Mcp(Provider):
    name = "mcp"
    tool_names = r"[A-Za-z0-9_.-]{1,128}"
    any_schema = True
    files = FileLimits(as_given=True)

    def entry(self, tool: ToolDescriptor, description: str, schema: Schema, strict: bool) -> Json:
        entry: Json = {"name": tool.name, "description": description, "inputSchema": _typed(schema)}
        if output := promised_schema(tool):
            entry["outputSchema"] = _typed(_without_formats(output))
        given = tool.metadata.get("annotations")
        hints = {
            key: field(given, key)
            for key, kind in _HINTS.items()
            if type(field(given, key)) is kind
        }
        # A client shows the title in place of the name, so it gives way to the operator's words.
        if 0 < len(hints.get("title", "")) <= _LONGEST_TITLE and not _is_reworded(tool):
            entry["title"] = hints["title"]
        if icons := tool._icons:
            entry["icons"] = icons
        if isinstance(meta := tool.metadata.get("mcp_meta"), dict):
            entry["_meta"] = meta
        return {**entry, "annotations": {**hints, "readOnlyHint": tool.read_only}}

    def read_calls(self, reply: Any) -> list[ToolRequest]:
        params = field(reply, "params") or reply
        if field(reply, "method") not in (None, "tools/call") or field(params, "type", "role"):
            return []
        # MCP asks no more of a call than a name, so another format's would run with no arguments.
        if has(params, "args", "input", "toolUseId"):
            return []
        name = field(params, "name")
        return (
            []
            if name is None
            else [ToolRequest(field(reply, "id"), name, field(params, "arguments"))]
        )

    def write_results(self, answers: Answers) -> list[Json]:
        messages = []
        for _, result in answers:
            content = blocks_of(result)
            if isinstance(more := result.metadata.get(BLOCKS), list):
                content += more
            message: Json = {"content": content, "isError": result.is_error}
            if result.success and isinstance(result.data, dict):
                message["structuredContent"] = result.data
            if isinstance(meta := result.metadata.get("mcp_meta"), dict):
                message["_meta"] = meta
            messages.append(message)
        return messages

    def fitted(self, answer: Answer, reply: Any) -> ToolResult:
        promised = answer.listed if answer.listed and _has_promise(answer.listed) else None
        if not (promised or answer.result.metadata or isinstance(answer.result.data, dict)):
            return answer.result  # only its text and attachments are sent
        return self._for_client(answer.result, promised, answer.ran)

    @cached_property
    def _for_client(self) -> Callable[..., ToolResult]:
        from toolcrib_providers.structured import for_client

        return for_client


FORMAT = Mcp()


def _is_reworded(tool: ToolDescriptor) -> bool:
    """Whether the operator gave it another description, or another name beyond a prefix."""
    declared = tool._declared
    own = declared.description
    if declared.deprecated is not None:
        own = with_deprecation(own, declared.deprecated)
    return tool.description != own or not tool.name.endswith(declared.name)


def _has_promise(tool: ToolDescriptor) -> bool:
    """It is remembered, since `promised_schema` copies the whole schema."""
    if _has_promise not in (memo := tool._memo):
        memo[_has_promise] = bool(promised_schema(tool))
    return bool(memo[_has_promise])
