"""Keeping a result that is about to be cut."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from toolcrib._base.errors import ToolError
from toolcrib._base.results import DATA_FOR_THE_USER, ToolResult
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.call import Call
from toolcrib._execute.cutting import capped
from toolcrib._execute.runtime import Runtime
from toolcrib_frameworks.readers.structured import parsed
from toolcrib_kept.plugin import READ_RESULT, is_reader
from toolcrib_kept.storage import LARGEST, Stored, owner_of, packed
from toolcrib_shapes.digits import exact_json


async def cut_and_keep(
    runtime: Runtime, call: Call, tool: ToolDescriptor, result: ToolResult
) -> ToolResult | None:
    """The result, cut, with the id under which the whole is kept.

    None if it is not kept, which never fails the call.
    """
    wait, shared, limit = call.wait, tool._origin.shared, tool._rules.max_output
    if call.dry_run or not (seconds := shared.features[__package__]):
        return None
    if len(result.content) > LARGEST or (owner := owner_of(call)) is None:
        return None
    id = f"r{os.urandom(12).hex()}"  # the letter keeps a model from sending it as a number
    with suppress(ToolError):
        link = await runtime.link_soon(wait, shared.store)
        values = await wait.function(
            lambda: packed(result.content, _own_data(result), limit), share=cut_and_keep
        )
        stored = Stored(wait, link, owner, id)
        if values and await stored.write(values, seconds):
            return capped(result, limit, id, is_reader(call.view.tools.get(READ_RESULT)))
    return None


def _own_data(result: ToolResult) -> str:
    """The JSON that a selection reads. It is empty where the text serves as well."""
    data = exact_json(result) or result.data
    if result.error or data is None or DATA_FOR_THE_USER in result.metadata:
        return ""
    # An MCP server wraps what is no object as `{"result": …}`, and its text shows no wrapper.
    if isinstance(data, dict) and data.keys() == {"result"} and parsed(result.content) != data:
        data = data["result"]
    try:
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return ""
    return "" if text == result.content else text
