"""The `llm` plugin: the tools of plugins that were published for the `llm` command."""

from importlib.util import find_spec
from typing import Any

from pydantic import BaseModel

from toolcrib import Context, ToolError, hookimpl


class Settings(BaseModel):
    plugins: list[str] | None = None
    toolboxes: dict[str, dict[str, Any]] = {}


@hookimpl
def toolcrib_tools(settings: Settings, ctx: Context) -> list[Any]:
    if find_spec("llm") is None:
        raise ToolError("it needs the extra toolcrib[llm]")
    from toolcrib_llm.offer import offer

    return offer(settings, ctx)
