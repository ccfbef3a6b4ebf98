"""A call, as hooks and approvers see it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from toolcrib._catalog.descriptor import ToolDescriptor


@dataclass(frozen=True)
class ToolCall:
    """A call, as hooks and approvers see it.

    `arguments` is this record's own copy. A pin from the environment reads `${NAME}`.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    descriptor: ToolDescriptor
    state: Any = None
