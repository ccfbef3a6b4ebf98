"""Tools that were not written for toolcrib: any object with a name and a description."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any

from toolcrib._base.errors import ToolError
from toolcrib._declare.decorator import Mark
from toolcrib._declare.foreign import framework_of, read_foreign

_METHODS = ("execute", "run", "invoke")


def adopt(candidate: Any, name_only: bool = False) -> tuple[Callable[..., Any], Mark] | None:
    """The handler of a tool object, and what the object says of itself. None if it is not one."""
    name = getattr(candidate, "name", None)
    if not isinstance(name, str) or not hasattr(candidate, "description"):
        return None
    if name_only:
        return _nothing_to_call, Mark(name=name)
    if framework := framework_of(candidate):
        return read_foreign(candidate, framework)
    parameters = getattr(candidate, "parameters", None)
    category = getattr(candidate, "category", None)
    visibility = getattr(candidate, "visibility", None) or "visible"
    handler = _handler(candidate)
    if not isinstance(parameters, Mapping):
        parameters = None if handler else {"type": "object", "properties": {}}
    return handler or _nothing_to_call, Mark(
        name=name,
        description=candidate.description or "",
        category=category if isinstance(category, str) else None,
        visibility=getattr(visibility, "value", visibility),
        read_only=getattr(candidate, "read_only", False) is True,
        metadata=getattr(candidate, "metadata", None),
        parameters=parameters,
    )


def _handler(candidate: Any) -> Callable[..., Any] | None:
    if callable(candidate) and not isinstance(candidate, type):
        return candidate  # type: ignore[no-any-return]
    methods = (getattr(candidate, name, None) for name in _METHODS)
    return next((m for m in methods if isinstance(m, FunctionType | MethodType)), None)


def _nothing_to_call(**arguments: Any) -> None:
    raise ToolError(
        "it only describes a tool: it is not callable, and has no execute, run or invoke method",
        kind="unavailable",
    )
