"""What a framework's tool says of itself, as the options of `tool`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolcrib._declare.decorator import Mark, mark_of
from toolcrib._declare.live import hides

_APPROVAL = ("needs_approval", "requires_approval")


def mark_for(tool: Any, schema: Mapping[str, Any], function: Any, *, hidden: bool = False) -> Mark:
    """A condition has no run to look at here, so it counts as hidden, or as needing approval."""
    metadata = dict(getattr(tool, "metadata", None) or {})
    # A `@tool` that a framework wraps keeps what its author said to protect it.
    inner = mark_of(function) or Mark()
    records = (metadata, inner.metadata or {})
    if any(getattr(tool, key, None) or any(r.get(key) for r in records) for key in _APPROVAL):
        metadata["needs_approval"] = True
    hidden = (
        hidden
        or getattr(tool, "is_enabled", True) is not True
        or inner.visibility.lower() == "hidden"
        or any(hides(record, "visible_to_agents") for record in (tool, *records))
    )
    return Mark(
        name=tool.name,
        description=tool.description or "",
        visibility="hidden" if hidden else "visible",
        metadata=metadata,
        # The root's title and description only repeat the tool's.
        parameters={k: v for k, v in schema.items() if k not in ("title", "description")},
    )
