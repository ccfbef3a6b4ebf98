"""Names and patterns, as rules, `only` and profiles use them."""

from __future__ import annotations

from collections.abc import Collection


def is_pattern(written: str) -> bool:
    return "*" in written or "?" in written or "[" in written


def matching(written: str, names: Collection[str]) -> list[str]:
    """The names that `written` stands for. A name that looks like a pattern means itself."""
    if written in names:
        return [written]
    if not is_pattern(written):
        return []
    import re
    from fnmatch import translate

    return list(filter(re.compile(translate(written)).match, names))
