"""Working out what an annotation refers to, whether it is an object or text."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from inspect import Parameter
from types import CodeType, NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from toolcrib._base.context import Context

# What `if TYPE_CHECKING:` most often hides. The author's own names come first.
_FALLBACKS = {"Context": Context, "toolcrib": sys.modules["toolcrib"]}


class Namespace:
    """The names visible where one function was written."""

    def __init__(self, function: Any, local_names: Mapping[str, Any] | None) -> None:
        self.local_names = local_names
        self._globals: dict[str, Any] = getattr(function, "__globals__", {})

    def _visible(self) -> Any:
        return ChainMap(dict(self.local_names or {}), self._globals, _FALLBACKS)

    def evaluate(self, annotation: Any) -> Any:
        """The annotation as an object. Names quoted inside it are left for `resolve`."""
        if annotation is Parameter.empty:
            return Any
        for _ in range(2):  # quoted by the author, and again by `from __future__`
            if isinstance(annotation, str):
                try:
                    annotation = eval(_code(annotation), self._globals, self.local_names)
                except NameError:
                    annotation = eval(_code(annotation), self._globals, self._visible())
        return annotation

    def resolve(self, annotation: Any) -> Any:
        """An evaluated annotation with every quoted name in it looked up."""
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return get_type_hints(holder, self._globals, self._visible(), include_extras=True)["it"]


@lru_cache(maxsize=4096)
def _code(text: str) -> CodeType:
    return compile(text.strip(), "<annotation>", "eval")


def is_context(annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin is Annotated:
        return is_context(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return all(part is NoneType or is_context(part) for part in get_args(annotation))
    return annotation is Context
