"""Every annotation that is not plain: pydantic gives its schema, and builds its values."""

from __future__ import annotations

import json
import sys
import typing
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from operator import or_
from pathlib import PurePath
from types import UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import typing_extensions
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from toolcrib._base.values import Path, is_json
from toolcrib._schema.explain import Mistake
from toolcrib._schema.refs import expand
from toolcrib._schema.validator import build_validator
from toolcrib._schema.walk import APPLICATORS, Schema, SchemaError, rewrite

Mode = Literal["validation", "serialization"]


class RichType:
    """One annotation, as pydantic understands it."""

    def __init__(self, annotation: Any, names: Mapping[str, Any] | None = None) -> None:
        with warnings.catch_warnings():
            # An alias or default in `Field` means nothing to an adapter; the signature reads them.
            warnings.simplefilter("ignore")
            self._adapter: TypeAdapter[Any] = TypeAdapter(_portable(annotation, names, {}))
            if not self._adapter.pydantic_complete:
                self._adapter.rebuild(_types_namespace=dict(names or {}))
        self._schemas: dict[Mode, Schema] = {}

    def schema(self, mode: Mode) -> Schema:
        """A lean schema, shared between callers, who must not change it."""
        if mode not in self._schemas:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                generated = self._adapter.json_schema(mode=mode)
            expanded = expand(rewrite(generated, _portable_keywords))
            self._schemas[mode] = rewrite(expanded, _lean if mode == "serialization" else _closed)
        return self._schemas[mode]

    def convert(self, key: str, value: Any, mistakes: list[Mistake]) -> Any:
        try:
            # As JSON, so that a strict model takes a date as text and a tuple as an array.
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            mistakes.extend(
                ((key, *_within(value, detail["loc"])), detail["msg"])
                for detail in error.errors(include_url=False, include_input=False)
            )
            return None


def rich_type(annotation: Any, names: Mapping[str, Any] | None) -> RichType:
    """Pydantic is asked once for each distinct annotation."""
    try:
        hash(annotation)
    except TypeError:
        return RichType(annotation, names)
    # The text is in the key because `int | str` equals `str | int`, and their schemas differ.
    return RichType(annotation, names) if names else _shared(annotation, repr(annotation))


@lru_cache(maxsize=1024)
def _shared(annotation: Any, text: str) -> RichType:
    return RichType(annotation)


def json_form(value: Any) -> Any:
    """A default as JSON, or None where it has no form that is the same on every machine."""
    if isinstance(value, PurePath) and value.is_absolute():
        return None
    try:
        plain = to_jsonable_python(value, fallback=_no_form)
    except Exception:
        return None
    if isinstance(value, set | frozenset):
        plain.sort(key=json.dumps)
    return plain if is_json(plain) else None


def _no_form(value: object) -> None:
    raise TypeError(type(value).__name__)


def _within(value: Any, location: Path) -> Path:
    """Pydantic's location, without the names of union members, which are not in the value."""
    path: list[str | int] = []
    for step in location:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            path.append(step)
            value = value[step]
    return tuple(path)


def _portable_keywords(node: Schema) -> Schema:
    """Drop what is not JSON, and what only Python reads. Pydantic still enforces both."""
    node.pop("discriminator", None)
    for keyword in [k for k, v in node.items() if k not in APPLICATORS and not is_json(v)]:
        del node[keyword]
    if "pattern" in node:
        try:
            build_validator({"pattern": node["pattern"]})
        except SchemaError:
            del node["pattern"]
    return node


def _lean(node: Schema) -> Schema:
    node.pop("title", None)
    if node.get("default", True) is None:
        del node["default"]
    elif node.get("uniqueItems") and isinstance(node.get("default"), list):
        node["default"] = sorted(node["default"], key=json.dumps)
    return {keyword: node[keyword] for keyword in sorted(node, key=lambda k: k != "type")}


def _closed(node: Schema) -> Schema:
    """Pydantic would drop a misspelt key without a word. The model should hear of it."""
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    return _lean(node)


def _portable(annotation: Any, names: Mapping[str, Any] | None, made: dict[type, Any]) -> Any:
    """Before Python 3.12, pydantic takes a `TypedDict` only from `typing_extensions`."""
    if sys.version_info >= (3, 12):
        return annotation
    if typing.is_typeddict(annotation):
        return made.get(annotation) or _typed_dict(annotation, names, made)
    origin, arguments = get_origin(annotation), get_args(annotation)
    changed = tuple(_portable(argument, names, made) for argument in arguments)
    if all(new is old for new, old in zip(changed, arguments, strict=True)):
        return annotation
    if origin is UnionType:
        return reduce(or_, changed)
    return (origin or Annotated)[changed if len(changed) > 1 else changed[0]]


def _typed_dict(original: Any, names: Mapping[str, Any] | None, made: dict[type, Any]) -> Any:
    make: Callable[..., Any] = typing_extensions.TypedDict  # type: ignore[assignment]
    made[original] = twin = make(original.__name__, {})
    twin.__doc__ = original.__doc__
    visible = {original.__name__: original, **(names or {})}
    hints = typing_extensions.get_type_hints(original, localns=visible, include_extras=True)
    twin.__annotations__ = {key: _portable(hint, names, made) for key, hint in hints.items()}
    twin.__required_keys__ = original.__required_keys__
    twin.__optional_keys__ = original.__optional_keys__
    return twin
