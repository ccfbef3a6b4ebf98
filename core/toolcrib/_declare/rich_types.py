"""Every annotation that is not plain: pydantic gives its schema, and builds its values."""

from __future__ import annotations

import json
import sys
import typing
import warnings
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time
from functools import cached_property, lru_cache, reduce
from itertools import islice
from operator import or_
from pathlib import PurePath
from types import NoneType, UnionType, new_class
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typing_extensions
from pydantic import (
    PydanticInvalidForJsonSchema,
    PydanticSchemaGenerationError,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from toolcrib._base.text import quote
from toolcrib._base.values import KeyPath, is_json
from toolcrib._declare.annotations import is_context, resolved, unaliased
from toolcrib._declare.plain import holds_full_path
from toolcrib._declare.rich_values import Economy, count_visits, reader
from toolcrib._schema.explain import FORMAT_EXAMPLES, MOST_MISTAKES, Mistake
from toolcrib._schema.refs import DEFS, expand
from toolcrib._schema.validator import Validator, build_validator
from toolcrib._schema.walk import APPLICATORS, Schema, SchemaError, nodes, rewrite

Mode = Literal["validation", "serialization"]
_LONG = 64 * 1024  # characters of JSON: past this, a list of every mistake would be huge
_MANY_VISITS = 20_000  # past this, so would the mistakes of every member of every union
_SPARE_VISITS = 200_000
_VISITS_A_CHARACTER = 16
_EXAMPLES = {
    "date_parsing": "date",
    "date_from_datetime_parsing": "date",
    "date_from_datetime_inexact": "date",
    "datetime_parsing": "date-time",
    "datetime_from_date_parsing": "date-time",
    "timezone_aware": "date-time",
    "time_parsing": "time",
    "time_delta_parsing": "duration",
}


class RichType:
    """One annotation, as pydantic understands it."""

    def __init__(self, annotation: Any, names: Mapping[str, Any] | None = None) -> None:
        with warnings.catch_warnings():
            # An alias or default in `Field` means nothing to an adapter; the signature reads them.
            warnings.simplefilter("ignore")
            self._adapter: TypeAdapter[Any] = TypeAdapter(portable(annotation, names, {}))
            if not self._adapter.pydantic_complete:
                self._adapter.rebuild(_types_namespace=dict(names or {}))
        self._schemas: dict[Mode, Schema] = {}
        self._readers: dict[tuple[bool, bool], Callable[[str], Any]] = {}

    def schema(self, mode: Mode) -> Schema:
        """A lean schema, shared between callers, who must not change it."""
        if mode not in self._schemas:
            self._schemas[mode] = lean_schema(self._adapter, mode)
        return self._schemas[mode]

    @cached_property
    def _tangled(self) -> Validator | None:
        """For a type that recurs through a union, where each level may double the work."""
        schema = self.schema("validation")
        for _, node in nodes({"$defs": schema.get("$defs", {})}):
            if sum(any("$ref" in n for _, n in nodes(b)) for b in node.get("anyOf", ())) > 1:
                return Validator(schema)
        return None

    def convert(self, key: str, value: Any, mistakes: list[Mistake]) -> Any:
        """The value in its Python type. What `mistakes` already names in it is not converted."""
        told = [path for path, _ in mistakes if path[:1] == (key,)] if mistakes else []
        if told:
            # In a recursive type, one gap would be a mistake in each member at every level.
            if (key,) in told or "$defs" in self.schema("validation"):
                return None
            for path in told:
                value = _blanked(value, path[1:])
        # As JSON, so that a strict model takes a date as text and a tuple as an array.
        text = json.dumps(value)
        visits = count_visits(self._tangled, value) if self._tangled else 0
        if visits > _SPARE_VISITS + _VISITS_A_CHARACTER * len(text):
            mistakes.append(((key,), "is nested too deeply for its type; send fewer levels"))
            return None
        size = (len(text) > _LONG, visits > _MANY_VISITS)
        if size not in self._readers:
            self._readers[size] = reader(self._adapter, Economy(*size))
        try:
            return self._readers[size](text)
        except ValidationError as error:
            mistakes.extend(islice(_untold(error, key, value, told), MOST_MISTAKES + 1))
            return None


def _blanked(value: Any, path: KeyPath) -> Any:
    """A copy of `value` with `null` at `path`, if it has anything there."""
    if not path:
        return None
    if isinstance(value, list) or (isinstance(value, dict) and path[0] in value):
        copy: Any = value.copy()
        copy[path[0]] = _blanked(copy[path[0]], path[1:])
        return copy
    return value


def _untold(error: ValidationError, key: str, value: Any, told: list[KeyPath]) -> Iterator[Mistake]:
    """Pydantic's complaints, without those that repeat or follow from what the schema found."""
    for detail in error.errors(include_url=False, include_input=False, include_context=False):
        kind, reason = detail["type"], detail["msg"]
        path = (key, *_within(value, detail["loc"]))
        if told and not (kind.endswith("_parsing") or kind == "value_error"):
            continue
        if any(path[: len(other)] == other[: len(path)] for other in told):
            continue
        if kind in _EXAMPLES:
            example = quote(FORMAT_EXAMPLES[_EXAMPLES[kind]])
            reason = f"{reason}; write it like {example}"
        yield path, reason.removeprefix("Value error, ")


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


def _within(value: Any, location: KeyPath) -> KeyPath:
    """Pydantic's location, without the names of union members, which are not in the value."""
    path: list[str | int] = []
    for step in location:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            path.append(step)
            value = value[step]
    return tuple(path)


def portable(annotation: Any, names: Mapping[str, Any] | None, made: dict[Any, Any]) -> Any:
    """Replace each `typing.TypedDict` in the annotation with a copy that pydantic accepts."""
    if sys.version_info >= (3, 12):
        return annotation
    if typing.is_typeddict(annotation):
        return made.get(annotation) or _converted(annotation, names, made)
    if isinstance(annotation, typing_extensions.TypeAliasType):
        value = portable(annotation.__value__, names, made)
        return annotation if value is annotation.__value__ else value
    origin, arguments = get_origin(annotation), get_args(annotation)
    changed = tuple(portable(argument, names, made) for argument in arguments)
    if typing.is_typeddict(origin):
        origin = portable(origin, names, made)
    elif all(new is old for new, old in zip(changed, arguments, strict=True)):
        return annotation
    if origin is UnionType:
        return reduce(or_, changed)
    return (origin or Annotated)[changed if len(changed) > 1 else changed[0]]


def _converted(original: Any, names: Mapping[str, Any] | None, made: dict[Any, Any]) -> Any:
    generic: Any = typing.Generic
    variables = getattr(original, "__parameters__", ())
    bases = (typing_extensions.TypedDict, *([generic[variables]] if variables else []))
    copy: Any = new_class(original.__name__, bases)
    made[original] = copy
    copy.__doc__ = original.__doc__
    visible = {original.__name__: original, **(names or {})}
    hints = typing_extensions.get_type_hints(original, localns=visible, include_extras=True)
    home = getattr(sys.modules.get(original.__module__), "__dict__", {})
    copy.__annotations__ = {
        key: portable(resolved(hint, home, visible), names, made) for key, hint in hints.items()
    }
    copy.__required_keys__ = original.__required_keys__
    copy.__optional_keys__ = original.__optional_keys__
    return copy


def sendable(hint: Any, names: Mapping[str, Any] | None, around: tuple[Any, ...] = ()) -> Any:
    """The annotation without such members, at any depth. A union keeps more than `None`."""
    if hint in around or _has_json_form(hint, names):
        return hint
    around = (*around, hint)
    inner = unaliased(hint)
    origin, parts = get_origin(inner), get_args(inner)
    if origin is Annotated:
        return Annotated[(sendable(parts[0], names, around), *parts[1:])]
    if origin in (None, Literal) or any(isinstance(part, list) for part in parts):
        return hint
    parts = tuple(part if part is ... else sendable(part, names, around) for part in parts)
    if origin not in (Union, UnionType):
        return origin[parts]
    # Without its `Context`, a parameter that was meant for the executor would be the model's.
    kept: Any = tuple(part for part in parts if is_context(part) or _has_json_form(part, names))
    return hint if kept in ((), (NoneType,)) else Union[kept]  # noqa: UP007


def _has_json_form(hint: Any, names: Mapping[str, Any] | None) -> bool:
    """Any other fault, such as a bad pattern, is raised: it is the author's to mend."""
    try:
        rich_type(hint, names).schema("validation")
    except (PydanticSchemaGenerationError, PydanticInvalidForJsonSchema):
        return False
    return True


def lean_schema(adapter: TypeAdapter[Any], mode: Mode) -> Schema:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        generated = adapter.json_schema(mode=mode, schema_generator=_Generator)
    expanded = expand(rewrite(generated, _portable_keywords))
    for _, node in list(nodes(expanded)):
        rule = node.pop("discriminator", None)
        if isinstance(rule, dict) and isinstance(tag := rule.get("propertyName"), str):
            _require_tag(node, tag, expanded.get("$defs", {}))
    return rewrite(expanded, _lean if mode == "serialization" else _closed)


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        if not _can_be_shown(dft):
            return None
        encoded = super().encode_default(dft)
        return sorted(encoded, key=json.dumps) if isinstance(dft, set | frozenset) else encoded

    def is_subclass_schema(self, schema: Any) -> Any:
        return self.handle_invalid_for_json_schema(schema, "a class")


def json_form(value: Any) -> Any:
    """A default as JSON, or None where it has no form that is the same on every machine."""
    try:
        if not _can_be_shown(value):
            return None
        plain = to_jsonable_python(value)
    except Exception:
        return None
    if isinstance(value, set | frozenset):
        plain.sort(key=json.dumps)
    return plain if is_json(plain) else None


def _can_be_shown(value: Any, nested: bool = False) -> bool:
    """An iterator would be used up, and a secret shown as stars. A full path is this machine's,
    and the time of day and the order of an inner set are this run's."""
    if isinstance(value, datetime | time):
        return not value.microsecond
    if isinstance(value, str):
        return not holds_full_path(value)
    if nested and isinstance(value, set | frozenset) and len(value) > 1:
        return False
    if isinstance(value, Iterator | Secret | SecretStr | SecretBytes):
        return False
    if isinstance(value, PurePath):
        return not value.is_absolute()
    if isinstance(value, Mapping):
        value = list(value.values())
    elif hasattr(value, "model_copy") or hasattr(value, "__dataclass_fields__"):
        value = list(getattr(value, "__dict__", {}).values())
    return not isinstance(value, list | tuple | set | frozenset) or all(
        _can_be_shown(each, nested=True) for each in value
    )


def _require_tag(union: Schema, tag: str, definitions: Schema) -> None:
    """Pydantic cannot choose a member without its tag, even where the tag has a default."""
    for branch in union.get("oneOf", ()):
        body = definitions.get(branch.get("$ref", "").removeprefix(DEFS), branch)
        if tag in body.get("properties", ()) and tag not in body.get("required", ()):
            branch["required"] = [tag, *branch.get("required", ())]
            if body is branch:
                branch["properties"][tag].pop("default", None)


def _portable_keywords(node: Schema) -> Schema:
    """Drop what is not JSON, and what only Python reads. Pydantic still enforces both."""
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
    return {keyword: node[keyword] for keyword in sorted(node, key=lambda k: k != "type")}


def _closed(node: Schema) -> Schema:
    """Pydantic would drop a misspelt key without a word. The model should hear of it."""
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    return _lean(node)
