"""Git's names and text, made fit for a result."""

import json
import os
from collections.abc import Sequence

MOST_LISTED = 1000


def text(raw: str) -> str:
    """Bytes that are not UTF-8 become escapes, since JSON cannot carry them."""
    return os.fsencode(raw).decode(errors="backslashreplace")


def quoted(name: str) -> str:
    name = text(name)
    return json.dumps(name, ensure_ascii=not name.isprintable())


def shown(name: str) -> str:
    """Quoted only where it could pass for something else, such as two lines."""
    is_plain = name.isprintable() and name == name.strip() and '"' not in name
    return name if is_plain else quoted(name)


def moved(path: str, old_path: str | None) -> str:
    return f"{shown(old_path)} -> {shown(path)}" if old_path else shown(path)


def listed(names: Sequence[str]) -> list[str]:
    return [text(each) for each in names[:MOST_LISTED]]


def section(title: str, lines: Sequence[str]) -> list[str]:
    if not lines:
        return []
    more = [f"... and {len(lines) - MOST_LISTED:,} more"] * (len(lines) > MOST_LISTED)
    return [f"{title}:", *(f"  {line}" for line in (*lines[:MOST_LISTED], *more))]
