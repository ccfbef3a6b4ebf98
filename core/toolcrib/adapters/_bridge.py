"""What the adapters for agent frameworks share."""

from __future__ import annotations

from typing import NamedTuple

from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.binding import needs_approval
from toolcrib._execute.executor import Executor
from toolcrib._execute.search_mode import SearchPath
from toolcrib._formats import openai_responses
from toolcrib._formats.export import Export
from toolcrib._schema.walk import Schema

# Which provider the framework will talk to is not known here, so no provider's limits apply.
_ANY_PROVIDER = openai_responses.FORMAT._replace(tool_names="(?s).*", most_tools=None)

CANNOT_PAUSE = "it needs approval, and this run cannot pause to ask"
ASKING = "it needs approval, and the user is being asked"


class Offer(NamedTuple):
    descriptor: ToolDescriptor
    description: str
    parameters: Schema


def offers(executor: Executor) -> list[Offer]:
    """The visible tools, with schemas in the form that every provider takes."""
    if not isinstance(executor, Executor):
        raise TypeError(f"an adapter takes a toolcrib.Executor, not {type(executor).__name__}")
    visible = executor.catalog.visible_descriptors()
    entries = Export(visible, _ANY_PROVIDER, strict=False).entries
    return [
        Offer(tool, entry["description"], entry["parameters"])
        for tool, entry in zip(visible, entries, strict=True)
    ]


def may_pause(executor: Executor, name: str) -> bool:
    """False where it is certain that no call of this name leaves a question to the framework."""
    tool, path = executor.catalog.get(name), executor._path
    usual = path.usual if isinstance(path, SearchPath) else path
    if tool is None or usual._approve is not None or usual._auto_approve:
        return False
    return needs_approval(tool) or (path is not usual and name == "call_tool")
