"""What the rules changed: each fact that differs from what it would be with no file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from toolcrib._config.config import Config
from toolcrib._review.facts import PORTABLE, facts
from toolcrib._review.review import Entry


class Change(NamedTuple):
    by: str  # a file and line
    key: str
    before: str | None  # None where nobody but the file has a say
    after: str


def changes(config: Config, entry: Entry) -> Iterator[Change]:
    for fact in facts(config, entry):
        if fact.decided.keys or fact.decided.by == PORTABLE:
            before = next((word.value for word in fact.overruled if not word.keys), None)
            if before != fact.value:
                yield Change(fact.decided.by, fact.key, before, fact.value)
