"""Before Python 3.12, pydantic takes a `TypedDict` only from `typing_extensions`."""

from __future__ import annotations

import sys
import typing
from collections.abc import Mapping
from functools import reduce
from operator import or_
from types import UnionType, new_class
from typing import Annotated, Any, get_args, get_origin

import typing_extensions

from toolcrib._declare.annotations import resolved


def portable(annotation: Any, names: Mapping[str, Any] | None, made: dict[Any, Any]) -> Any:
    """The annotation, with a twin that pydantic takes for each `typing.TypedDict` in it."""
    if sys.version_info >= (3, 12):
        return annotation
    if typing.is_typeddict(annotation):
        return made.get(annotation) or _twin(annotation, names, made)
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


def _twin(original: Any, names: Mapping[str, Any] | None, made: dict[Any, Any]) -> Any:
    generic: Any = typing.Generic
    variables = getattr(original, "__parameters__", ())
    bases = (typing_extensions.TypedDict, *([generic[variables]] if variables else []))
    twin: Any = new_class(original.__name__, bases)
    made[original] = twin
    twin.__doc__ = original.__doc__
    visible = {original.__name__: original, **(names or {})}
    hints = typing_extensions.get_type_hints(original, localns=visible, include_extras=True)
    home = getattr(sys.modules.get(original.__module__), "__dict__", {})
    twin.__annotations__ = {
        key: portable(resolved(hint, home, visible), names, made) for key, hint in hints.items()
    }
    twin.__required_keys__ = original.__required_keys__
    twin.__optional_keys__ = original.__optional_keys__
    return twin
