"""What the readers share: a tool's options, and what running it takes in every framework."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Container, Iterable, Mapping
from inspect import isawaitable
from typing import Any

from pydantic import ValidationError

from toolcrib._base.errors import CompileError, ToolError
from toolcrib._declare.annotations import Namespace
from toolcrib._declare.callables import innermost, visible_signature
from toolcrib._declare.decorator import Mark, mark_of
from toolcrib._declare.injected import find_injected
from toolcrib._declare.injected import refusal as why_injected
from toolcrib._declare.visibility import hides
from toolcrib_frameworks.readers.unsupported import with_marks

_APPROVAL = ("needs_approval", "requires_approval")
_MORE_KEYS = ("$ref", "allOf", "anyOf", "oneOf", "patternProperties")


def mark_for(
    tool: Any, schema: Mapping[str, Any], function: Any, *, hidden: bool = False, about: Any = None
) -> Mark:
    """The options for a raw handler that runs `tool`. `about` has its name, if it has not.

    A condition has no run to look at here, so it counts as hidden, or as needing approval.
    """
    # A `@tool` that a framework wraps keeps what its author said to protect it.
    inner = mark_of(function) or Mark()
    if function is not None:
        inner = with_marks(function, inner)
        refuse_injected(function, schema)
    metadata = {} if about else dict(getattr(tool, "metadata", None) or {})
    about = about or tool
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
        name=about.name,
        description=about.description or "",
        visibility="hidden" if hidden else "visible",
        metadata=metadata,
        # The root's title and description only repeat the tool's.
        parameters={k: v for k, v in schema.items() if k not in ("title", "description")},
        raw=True,
        fingerprint=inner.fingerprint,
        exclude=inner.exclude,
        deprecated=inner.deprecated,
        former_names=inner.former_names,
        sends_to=inner.sends_to,
        destructive=inner.destructive or None,
    )


def closed(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema, refusing keys that it does not list: one might reach a hidden parameter."""
    if "properties" not in schema or not schema.keys().isdisjoint(_MORE_KEYS):
        return dict(schema)
    return {**schema, "additionalProperties": schema.get("additionalProperties", False)}


def without(schema: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    """The schema without these parameters, which the host fills in."""
    shown = {key: each for key, each in schema.get("properties", {}).items() if key not in names}
    schema = {**schema, "properties": shown}
    if required := [key for key in schema.pop("required", ()) if key not in names]:
        schema["required"] = required
    return schema


def refuse_injected(function: Any, schema: Mapping[str, Any]) -> None:
    """A framework hides its own injected parameters, and offers a model those of any other."""
    parameters = visible_signature(function, set()).parameters.values()
    offered = (each for each in parameters if each.name in schema.get("properties", ()))
    for name, sign in find_injected(offered, Namespace(innermost(function), None)).items():
        raise CompileError(why_injected(name, sign))


async def settled(value: Any) -> Any:
    return await value if isawaitable(value) else value


async def within(seconds: float | None, work: Awaitable[Any]) -> Any:
    """Unlike `wait_for`, this tells the tool's own `TimeoutError` from its time running out."""
    if seconds is None:
        return await work
    task = asyncio.ensure_future(work)
    try:
        if not (await asyncio.wait([task], timeout=seconds))[0]:
            reason = f"no answer within {seconds:g} s. It may still finish: check before repeating."
            raise ToolError(reason, kind="timeout")
        return task.result()
    finally:
        task.cancel()


def refuse_hidden(arguments: Iterable[str], hidden: Iterable[str]) -> None:
    """For a schema that takes any key, and so would let one through to a hidden parameter."""
    for name in sorted(set(arguments).intersection(hidden)):
        raise ToolError(f"{name}: there is no such parameter", kind="invalid_arguments")


def refusal(error: ValidationError) -> ToolError:
    """For arguments that fit the schema, and not a validator of the tool's own."""
    lines = (
        f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}"
        for each in error.errors(include_url=False, include_input=False)
    )
    return ToolError("\n".join(lines), kind="invalid_arguments")
