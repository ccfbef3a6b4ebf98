"""One parameter of a function: its schema, its default, and how its value is made."""

from __future__ import annotations

import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import is_dataclass
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from toolcrib._base.values import NotJson, OverLimit, PlainCopier
from toolcrib._declare.annotations import Namespace
from toolcrib._declare.plain import needs_conversion, plain_schema
from toolcrib._schema.explain import Mistake
from toolcrib._schema.walk import Schema

Converter = Callable[[str, Any, list[Mistake]], Any]


class Input(NamedTuple):
    """A parameter that the model fills in."""

    key: str  # in the arguments; it differs from `name` where `Field` gives an alias
    name: str
    schema: Schema
    required: bool
    converter: Converter | None  # None where the JSON value is the Python value
    make_default: Callable[[], Any] | None  # None where Python's own default is right


def read_input(parameter: Parameter, hint: Any, names: Namespace, doc: str | None) -> Input:
    default = parameter.default
    if _is_field(default):
        hint, default = Annotated[hint, default], Parameter.empty
    schema, converter = _type_of(hint, names)
    schema = dict(schema)
    key, make_default = parameter.name, None
    for note in get_args(hint)[1:] if get_origin(hint) is Annotated else ():
        if isinstance(note, str):
            doc = note
        elif _is_field(note):
            doc = note.description or doc
            key = note.validation_alias if isinstance(note.validation_alias, str) else key
            if not note.is_required() and default is Parameter.empty:
                make_default = partial(note.get_default, call_default_factory=True)
                default = None if note.default_factory else note.default
    if make_default is None and _is_mutable(default):
        make_default = partial(deepcopy, default)
    schema.pop("default", None)
    if (shown := _json_form(default)) is not None:
        schema["default"] = shown
    if doc:
        schema["description"] = doc
    return Input(key, parameter.name, schema, default is Parameter.empty, converter, make_default)


def _type_of(hint: Any, names: Namespace) -> tuple[Schema, Converter | None]:
    schema = plain_schema(hint)
    if schema is not None:
        return schema, _LateConverter(hint) if needs_conversion(schema) else None
    from toolcrib._declare.rich_types import rich_type

    rich = rich_type(names.resolve(hint), names.local_names)
    return rich.schema("validation"), rich.convert


class _LateConverter:
    """For plain types that hold a float: pydantic is not imported before a call needs it."""

    def __init__(self, hint: Any) -> None:
        self._hint = hint
        self._convert: Converter | None = None

    def __call__(self, key: str, value: Any, mistakes: list[Mistake]) -> Any:
        if type(value) is float:
            return value
        if self._convert is None:
            from toolcrib._declare.rich_types import rich_type

            self._convert = rich_type(self._hint, None).convert
        return self._convert(key, value, mistakes)


def _is_field(value: object) -> bool:
    fields = sys.modules.get("pydantic.fields")
    return fields is not None and isinstance(value, fields.FieldInfo)


def _is_mutable(value: object) -> bool:
    if isinstance(value, list | dict | set | bytearray):
        return True
    return not isinstance(value, type) and (is_dataclass(value) or hasattr(value, "model_copy"))


def _json_form(default: Any) -> Any:
    if default is Parameter.empty or type(default) is object:
        return None
    try:
        return PlainCopier().copy(default)
    except OverLimit:
        return None
    except NotJson:
        from toolcrib._declare.rich_types import json_form

        return json_form(default)
