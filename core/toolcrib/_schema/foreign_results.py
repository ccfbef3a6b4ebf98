"""Recognising an output schema that describes another framework's result or image object.

Such an object is read into text and attachments, so a result's data does not fit that schema.
It is dropped where a tool or a lock is read, so no declaration holds one.
"""

from __future__ import annotations

from typing import Any

from toolcrib._base.frozen import FrozenJson

# For each kind of object, the properties that give it away.
_SIGNS = (
    {"type", "annotations", "_meta"},  # MCP's content blocks, which its results hold
    {"uri", "mimeType", "blob", "_meta"},  # MCP's resource contents
    {"tool_call_id", "artifact", "additional_kwargs"},  # LangChain
    {"media_type", "vendor_metadata"},  # Pydantic AI
    {"type", "image_url", "file_id", "detail"},  # OpenAI Agents
    {"type", "file_data", "file_url", "file_id"},
)
_RARE = ("_meta", "tool_call_id", "vendor_metadata", "file_id")  # one is in each sign


def may_hold_one(schemas: list[Any]) -> bool:
    """A quick test, which spares a walk through every schema of a lock."""
    return any(map(FrozenJson(schemas).may_hold, _RARE))


def describes_foreign_result(schema: Any) -> bool:
    if isinstance(schema, list):
        return any(map(describes_foreign_result, schema))
    if not isinstance(schema, dict):
        return False
    names = schema.get("properties")
    if isinstance(names, dict) and any(sign <= names.keys() for sign in _SIGNS):
        return True
    return any(map(describes_foreign_result, schema.values()))
