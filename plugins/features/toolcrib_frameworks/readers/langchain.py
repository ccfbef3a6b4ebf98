"""LangChain's `BaseTool`, with the arguments that come from the host and never from a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, get_args, get_origin

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from pydantic import ValidationError

from toolcrib._base.errors import ToolError
from toolcrib._base.results import Attachment
from toolcrib._context import Context
from toolcrib._declare.annotations import Namespace
from toolcrib._declare.callables import innermost, signature_of
from toolcrib._declare.decorator import Mark
from toolcrib_frameworks.readers.marks import mark_for, refusal, without
from toolcrib_frameworks.readers.results import langchain_block

_ABSENT = object()


def read(tool: Any) -> tuple[Callable[..., Any], Mark]:
    wraps = isinstance(tool, StructuredTool | Tool)
    function = (tool.func or tool.coroutine) if wraps else tool._run
    injected = Injected(tool, function)

    def request(arguments: dict[str, Any], ctx: Context) -> tuple[Any, Any]:
        config = injected.config(ctx.state)
        arguments = injected.fill(arguments, ctx.state, ctx.call_id, config)
        # Only a message tells a handled error from an answer, but it turns data into text.
        # And LangChain would take arguments with this "type" for a whole call.
        handles = tool.handle_tool_error or tool.handle_validation_error
        if handles or injected.takes_call_id or arguments.get("type") == "tool_call":
            whole = {"type": "tool_call", "name": tool.name, "id": ctx.call_id, "args": arguments}
            return whole, config
        return arguments, config

    async def acall(arguments: dict[str, Any], ctx: Context) -> Any:
        with _translated(tool):
            return _answer(await tool.ainvoke(*request(arguments, ctx)))

    def call(arguments: dict[str, Any], ctx: Context) -> Any:
        try:
            with _translated(tool):
                return _answer(tool.invoke(*request(arguments, ctx)))
        except NotImplementedError:
            # `_run` is abstract, so this is how a subclass says that it is only async.
            if wraps or type(tool)._arun is BaseTool._arun:
                raise
            return acall(arguments, ctx)

    handler = acall if wraps and tool.coroutine else call
    return handler, mark_for(tool, without(_schema(tool), injected.marks), function)


def _schema(tool: Any) -> dict[str, Any]:
    if isinstance(tool, Tool) and not tool.args_schema:
        return {"properties": tool.args, "required": [*tool.args], "additionalProperties": False}
    model = tool.tool_call_schema
    if isinstance(model, dict):
        return model
    schema = model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()
    # LangChain drops an unknown key in silence, and the model would never learn of its mistake.
    is_open = getattr(tool.args_schema, "model_config", {}).get("extra") == "allow"
    return {"additionalProperties": is_open, **schema}


@contextmanager
def _translated(tool: Any) -> Iterator[None]:
    try:
        yield
    except ToolException as error:
        raise ToolError(str(error)) from error
    except ValidationError as error:
        model = tool.args_schema
        title = getattr(model, "model_config", {}).get("title") or getattr(model, "__name__", None)
        if error.title != title:  # of some other model, in the tool's body
            raise
        raise refusal(error) from error


def _answer(output: Any) -> Any:
    if isinstance(output, ToolMessage):
        if output.status == "error":
            raise ToolError(str(output.text))
        output = output.content
    if isinstance(output, ToolOutputMixin):
        raise ToolError(f"it ran, but returned a {type(output).__name__}, which needs a graph")
    if not isinstance(output, list):
        return output
    return [_attached(item) or _answer(item) for item in output]


def _attached(block: Any) -> Attachment | None:
    if not isinstance(block, dict) or block.keys().isdisjoint(("base64", "source_type", "file")):
        return None
    try:
        read = langchain_block(block)
    except (AttributeError, TypeError, ValueError):  # a tool's own data, with a block's keys
        return None
    return read if isinstance(read, Attachment) else None


class Injected:
    def __init__(self, tool: Any, function: Any) -> None:
        parameters = signature_of(function).parameters
        names = Namespace(innermost(function), None)
        hints = {}
        for name, parameter in parameters.items():
            with suppress(Exception):  # LangChain injects nothing there either
                hints[name] = names.evaluate(parameter.annotation)
        self._takes_config = any(RunnableConfig in (h, *get_args(h)) for h in hints.values())
        self._optional = {name for name, p in parameters.items() if p.default is not p.empty}
        found = list(hints.items())
        if isinstance(tool.args_schema, type):
            found += get_all_basemodel_annotations(tool.args_schema).items()
            fields = getattr(tool.args_schema, "model_fields", {})
            self._optional |= {name for name, field in fields.items() if not field.is_required()}
        self.marks = {name: mark for name, hint in found if (mark := _mark(hint)) is not None}
        self.takes_call_id = any(_is(mark, "InjectedToolCallId") for mark in self.marks.values())

    def config(self, state: Any) -> RunnableConfig:
        """That of a run around this call. Tracers record it, so only a taker gets the state."""
        config = ensure_config()
        if self._takes_config and isinstance(state, Mapping):
            config["configurable"] = {**config.get("configurable", {}), **state}
        return config

    def fill(
        self, arguments: dict[str, Any], state: Any, call_id: str, config: RunnableConfig
    ) -> dict[str, Any]:
        filled = {key: value for key, value in arguments.items() if key not in self.marks}
        for name, mark in self.marks.items():
            key = getattr(mark, "field", None) or name
            if _is(mark, "InjectedToolCallId"):
                filled[name] = call_id
            elif _is(mark, "ToolRuntime"):
                filled[name] = mark(
                    state={},
                    context=state,
                    config=config,
                    stream_writer=lambda chunk: None,
                    tool_call_id=call_id,
                    store=None,
                )
            elif _is(mark, "InjectedState") and not getattr(mark, "field", None):
                filled[name] = {} if state is None else state
            elif (value := _part(state, key)) is not _ABSENT:
                filled[name] = value
            elif name not in self._optional:
                raise ToolError(
                    f'the host gave no "{key}" in the call\'s state', kind="unavailable"
                )
        return filled


def _mark(hint: Any) -> Any:
    if _is(origin := get_origin(hint) or hint, "ToolRuntime"):
        return origin
    for each in get_args(hint):
        if _is(each, "InjectedToolArg") or _is(get_origin(each) or each, "ToolRuntime"):
            return get_origin(each) or each
    return None


def _is(mark: Any, name: str) -> bool:
    """By name, as some are LangGraph's, which need not be installed. A class marks as well."""
    kind = mark if isinstance(mark, type) else type(mark)
    return any(each.__name__ == name for each in getattr(kind, "__mro__", ()))


def _part(state: Any, key: str) -> Any:
    return state.get(key, _ABSENT) if isinstance(state, Mapping) else getattr(state, key, _ABSENT)
