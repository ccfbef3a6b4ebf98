"""LlamaIndex's `BaseTool`."""

from __future__ import annotations

from collections.abc import Callable
from inspect import iscoroutinefunction, signature
from typing import Any

from llama_index.core.tools import FunctionTool, ToolOutput
from pydantic import BaseModel

from toolcrib._base.errors import CompileError
from toolcrib._base.values import is_json
from toolcrib._context import Context
from toolcrib._declare.decorator import Mark
from toolcrib_frameworks.readers.marks import closed, mark_for, without


def read(tool: Any) -> tuple[Callable[..., Any], Mark]:
    wraps = isinstance(tool, FunctionTool)
    function = tool.real_fn if wraps else getattr(tool, "call", tool.__call__)
    bound = tool.partial_params if wraps else {}
    if wraps and tool.requires_context and tool.ctx_param_name not in bound:
        raise CompileError(
            f'parameter "{tool.ctx_param_name}" needs the Context of a LlamaIndex workflow\n'
            "  bind it with partial_params, or give a function that takes a toolcrib.Context"
        )
    # In LlamaIndex an argument overrides `partial_params`, even one that the schema lacks.
    schema = closed(without(tool.metadata.get_parameters_dict(), bound))

    def run(method: Any, arguments: dict[str, Any]) -> Any:
        """LlamaIndex gives a lone argument by position, unless a function takes it by name."""
        if len(arguments) == len(schema["properties"]) == 1:
            by_name = wraps and _takes(function, **arguments)
            if not by_name and _takes(function, *arguments.values()):
                return method(*arguments.values())
        return method(**arguments)

    async def acall(arguments: dict[str, Any], ctx: Context) -> Any:
        return _answer(await run(tool.acall, arguments))

    def call(arguments: dict[str, Any], ctx: Context) -> Any:
        try:
            return _answer(run(tool, arguments))
        except NotImplementedError:
            # `call` is abstract, so this is how a subclass says that it is only async.
            if wraps or not hasattr(tool, "acall"):
                raise
            return acall(arguments, ctx)

    handler = acall if iscoroutinefunction(function) else call
    return handler, mark_for(tool, schema, function, about=tool.metadata)


def _takes(function: Any, /, *positional: Any, **named: Any) -> bool:
    try:
        signature(function).bind_partial(*positional, **named)
    except TypeError:
        return False
    return True


def _answer(output: Any) -> Any:
    """The tool's own value, where the output is only Python's text for it."""
    if isinstance(output, ToolOutput) and not output.is_error:
        value = output.raw_output
        kind: Any = type(value)
        is_data = is_json(value) or kind.__str__ is BaseModel.__str__
        if is_data and len(output.blocks) == 1 and output.content == str(value):
            return value
    return output
