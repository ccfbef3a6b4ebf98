"""Names and patterns, as rules, `only` and profiles use them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import count

LONGEST_PATTERN = 1000  # the time to translate one may grow with the square of its length


def is_pattern(written: str) -> bool:
    return "*" in written or "?" in written or "[" in written


def fixed_start(written: str) -> str:
    """What stands before the first wildcard."""
    return re.split(r"[*?\[]", written, maxsplit=1)[0]


class Names(Collection[str]):
    """Names in order, indexed by both ends: a pattern for each must not mean a scan for each."""

    def __init__(self, names: Iterable[str]) -> None:
        self._places = dict(zip(names, count()))

    def matching(self, written: str) -> list[str]:
        """The names that `written` stands for. A name that looks like a pattern means itself."""
        if written in self._places:
            return [written]
        if not is_pattern(written):
            return []
        from fnmatch import translate

        ahead = _span(self._forwards, fixed_start(written))
        behind = _span(self._backwards, re.split(r"[*?\]]", written)[-1][::-1])
        if len(ahead) <= len(behind):
            candidates = (self._forwards[place] for place in ahead)
        else:
            candidates = (self._backwards[place][::-1] for place in behind)
        found = filter(re.compile(translate(written)).match, candidates)
        return sorted(found, key=self._places.__getitem__)

    def place(self, name: str) -> int:
        """Where the name stood among those given."""
        return self._places[name]

    @cached_property
    def _forwards(self) -> list[str]:
        return sorted(self._places)

    @cached_property
    def _backwards(self) -> list[str]:
        return sorted(name[::-1] for name in self._places)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _span(ordered: list[str], start: str) -> range:
    """The places of those that begin with `start`."""
    from bisect import bisect_left, bisect_right

    end = bisect_right(ordered, start, key=lambda name: name[: len(start)])
    return range(bisect_left(ordered, start), end)
