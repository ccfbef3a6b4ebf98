"""JSON that nobody can change."""

from __future__ import annotations

import marshal
from typing import Any


class FrozenJson:
    """A plain JSON value kept as bytes. Each `thaw` gives a new copy, the caller's own."""

    __slots__ = ("_bytes",)

    def __init__(self, value: Any) -> None:
        # Version 2 records no shared references: equal values give equal bytes,
        # and no two parts of a copy are one object.
        self._bytes = marshal.dumps(value, 2)

    def thaw(self) -> Any:
        return marshal.loads(self._bytes)

    def may_hold(self, text: str) -> bool:
        """False if this text is in no key and no string. It is far cheaper than a walk."""
        return self._bytes.find(text.encode()) >= 0

    def is_surely_within(self, size: int, objects: int) -> bool:
        """True only if it takes fewer bytes than `size`, and has fewer objects than `objects`."""
        return len(self._bytes) < size and self._bytes.count(b"{") < objects

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenJson) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenJson, (self.thaw(),)

    def __repr__(self) -> str:
        return f"FrozenJson({self.thaw()!r})"


EMPTY = FrozenJson({})


def copy_json(value: Any) -> Any:
    """A deep copy of a plain JSON value."""
    return marshal.loads(marshal.dumps(value, 2))
