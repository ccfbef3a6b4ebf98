"""Fitting pydantic's validation to what a model sends."""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticKnownError, SchemaValidator, core_schema

from toolcrib._schema.validator import Validator
from toolcrib._schema.walk import members

_NOT_SCHEMAS = frozenset({"default", "expected", "members", "metadata", "serialization", "config"})


def reader(adapter: TypeAdapter[Any], fail_fast: bool) -> Callable[[str], Any]:
    """Reads JSON text as the adapter's type. With `fail_fast`, a list ends at its first mistake."""
    schema = _fitted(adapter.core_schema, fail_fast, in_union=False)
    if schema is adapter.core_schema:
        return adapter.validate_json
    build: Callable[..., SchemaValidator] = SchemaValidator
    try:
        return build(schema, _use_prebuilt=False).validate_json
    except TypeError:  # an older pydantic, where a model always keeps its own validator
        return build(schema).validate_json


def _fitted(node: Any, fail_fast: bool, in_union: bool) -> Any:
    """`node` itself, where nothing in it needs a change."""
    if type(node) in (list, tuple):
        items = [_fitted(item, fail_fast, in_union) for item in node]
        return node if all(a is b for a, b in zip(items, node, strict=True)) else type(node)(items)
    if type(node) is not dict:
        return node
    kind = node["type"] if isinstance(node.get("type"), str) else None
    inside = kind == "union" or (in_union and kind not in ("model", "dataclass", "typed-dict"))
    changes = {
        key: new
        for key, value in node.items()
        if not (kind and key in _NOT_SCHEMAS)
        and (new := _fitted(value, fail_fast, inside)) is not value
    }
    if kind == "generator":  # `Iterable` would be checked only as the tool reads it
        changes["type"] = kind = "list"
    if fail_fast and kind in ("list", "tuple", "set", "frozenset", "dict"):
        changes["fail_fast"] = True
    if kind == "literal" and (found := [v for v in node["expected"] if isinstance(v, Enum)]):
        if not all(isinstance(member, str | int) for member in found):
            return _behind(partial(_member, found), node)
    # In a union, pydantic tells a date from a datetime only while the value is still JSON.
    elif kind in ("date", "datetime") and not in_union:
        return _behind(partial(_no_digits_alone, kind), {**node, "strict": False})
    return {**node, **changes} if changes else node


def _behind(function: Callable[[Any], Any], node: Any) -> Any:
    inner = {key: value for key, value in node.items() if key != "ref"}
    return core_schema.no_info_before_validator_function(function, inner, ref=node.get("ref"))


def _member(found: list[Enum], value: Any) -> Any:
    return next((member for member in found if member.value == value), value)


def _no_digits_alone(kind: str, value: Any) -> Any:
    """Pydantic would read "20250131" as seconds since 1970."""
    if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9.]+", value):
        error = "date_parsing" if kind == "date" else "datetime_parsing"
        raise PydanticKnownError(error, {"error": "not digits alone"})  # type: ignore[arg-type]
    return value


def count_visits(validator: Validator, value: Any) -> int:
    """How many parts of `value` pydantic would read, which tries every member of a plain union."""
    known: dict[tuple[int, int], int] = {}

    def visits(node: Any, value: Any) -> int:
        node = validator.resolved(node)
        if not isinstance(node, dict) or not isinstance(value, dict | list) or not value:
            return 1
        key = (id(node), id(value))
        if key not in known:
            total = 1
            for branch in node.get("anyOf", ()):
                total += visits(branch, value)
            if "oneOf" in node:  # its tag picks one member
                total += max([visits(branch, value) for branch in node["oneOf"]])
            for name, item in members(value):
                for schema in validator.member_schemas(node, name):
                    total += visits(schema, item) if isinstance(schema, dict) else 0
            known[key] = total
        return known[key]

    return visits(validator.root, value)
