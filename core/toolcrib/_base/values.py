"""Turning what a caller hands over into plain JSON data, within limits."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

MIB = 1024 * 1024
MAX_DEPTH = 64
MAX_ARGUMENT_BYTES = 16 * MIB

Path = tuple[str | int, ...]


class NotJson(ValueError):
    """The value at `path` has no JSON form."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path: Path = ()


class OverLimit(ValueError):
    """A value is too large or too deep. The message completes "it is …"."""


class PlainCopier:
    """Copies one value into exact JSON types, stopping as soon as it passes a limit."""

    __slots__ = ("_depth", "_room", "_size", "saw_whole_float")

    def __init__(self, size: int = MAX_ARGUMENT_BYTES, depth: int = MAX_DEPTH) -> None:
        self._size = self._room = size
        self._depth = depth
        self.saw_whole_float = False

    def copy(self, value: Any, level: int = 1) -> Any:
        kind = type(value)
        if kind is dict:
            value = self._object(value, level)
        elif kind is list:
            value = self._array(value, level)
        elif kind is str:
            self._room -= _utf8_size(value) + 2
        elif kind is float:
            if not isfinite(value):
                raise NotJson(f"{value} is not a JSON number")
            self.saw_whole_float |= value.is_integer()
            self._room -= 3
        elif kind is int:
            if value.bit_length() > 4096:
                raise NotJson("the number is too large")
            self._room -= 1 + value.bit_length() // 4
        elif kind is bool or value is None:
            self._room -= 4
        else:
            return self.copy(_as_exact_type(value), level)
        if self._room < 0:
            raise OverLimit(f"larger than the limit of {self._size // MIB} MiB")
        return value

    def _object(self, value: dict[Any, Any], level: int) -> dict[str, Any]:
        if level > self._depth:
            raise self._too_deep()
        copy = {}
        used = 1
        for key, item in value.items():
            if type(key) is not str or not key.isascii():
                key = _as_key(key)
            # Most values are ASCII text, which needs no call of its own.
            if type(item) is str and item.isascii():
                used += len(key) + len(item) + 6
                copy[key] = item
                continue
            used += len(key) + 4
            try:
                copy[key] = self.copy(item, level + 1)
            except NotJson as error:
                error.path = (key, *error.path)
                raise
        self._room -= used
        return copy

    def _array(self, value: list[Any], level: int) -> list[Any]:
        if level > self._depth:
            raise self._too_deep()
        copy: list[Any] = []
        used = 1 + len(value)
        if used <= self._room:
            try:
                for item in value:
                    if type(item) is str and item.isascii():
                        used += len(item) + 2
                        copy.append(item)
                    else:
                        copy.append(self.copy(item, level + 1))
            except NotJson as error:
                error.path = (len(copy), *error.path)
                raise
        self._room -= used
        return copy

    def _too_deep(self) -> OverLimit:
        return OverLimit(f"nested deeper than the limit of {MAX_DEPTH} levels")


def _utf8_size(text: str) -> int:
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise NotJson("the text holds half of a surrogate pair") from None


def _as_key(key: object) -> str:
    if not isinstance(key, str):
        raise NotJson(f"a key must be text, not {type(key).__name__}")
    _utf8_size(key)
    return str.__str__(key)


def _as_exact_type(value: object) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    raise NotJson(f"a {type(value).__name__} is not a JSON value")


def is_json(value: object) -> bool:
    try:
        PlainCopier().copy(value)
    except (NotJson, OverLimit):
        return False
    return True


def parse_json(text: str | bytes) -> Any:
    """Parse JSON text of bounded size. NaN and depth are left for `PlainCopier` to refuse."""
    if len(text) > MAX_ARGUMENT_BYTES:
        raise OverLimit(f"larger than the limit of {MAX_ARGUMENT_BYTES // MIB} MiB")
    try:
        # Models put raw line breaks inside strings, and there is one way to read them.
        return json.loads(text, strict=False)
    except RecursionError:
        raise OverLimit(f"nested deeper than the limit of {MAX_DEPTH} levels") from None
    except ValueError as error:
        raise NotJson(f"not valid JSON ({error})") from None


def path_text(path: Sequence[str | int]) -> str:
    """`("rows", 2, "id")` as `rows[2].id`."""
    parts = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path)
    return "".join(parts).removeprefix(".")
