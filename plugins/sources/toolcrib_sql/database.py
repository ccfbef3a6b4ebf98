"""What the plugin asks of a database, and how its answer becomes a result."""

import json
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pydantic_core import from_json

from toolcrib import ToolError, ToolResult

Schema = dict[str, Any]

MAX_BYTES = 4 * 1024 * 1024  # of one result, as JSON


class Shape(NamedTuple):
    """The JSON Schema of each parameter and column of a statement."""

    params: dict[str, Schema]
    columns: dict[str, Schema]  # empty if it returns no rows


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement with `:name` parameters. With a `shape`, it runs only while it has that."""

    sql: str
    writes: bool = False
    shape: Shape | None = None


class Rows(NamedTuple):
    """The rows that fit in `max_rows` and `MAX_BYTES`."""

    text: str  # a JSON list of objects
    is_cut: bool = False


class Rejected(ToolError):
    """The database finds fault with a statement, or with a value for it."""


class Drifted(ToolError):
    """A statement no longer has its shape."""

    def __init__(self) -> None:
        super().__init__(
            "the database's tables have changed since the catalogue was made, so this call "
            "changed nothing; the operator must review that and run `toolcrib lock`",
            kind="drifted",
        )


class Database(Protocol):
    """Each method raises `ToolError`. Cancelling one stops its statement in the database."""

    async def describe(self, statement: Statement) -> Shape:
        """Check a statement without running it. Raises `Rejected`."""

    def run(self, statement: Statement, values: Mapping[str, object]) -> Awaitable[Rows | int]:
        """Run it as one transaction. A write that has no columns gives how many rows it changed."""

    async def query(self, sql: str) -> Rows:
        """Run a model's own statement read-only, and leave nothing of it for the next caller."""


def distinct(names: Iterable[str]) -> list[str]:
    """Names of columns as keys of an object: a second `id` becomes `id_2`."""
    given, keys = list(names), list[str]()
    for name in given:
        key, count = name, 1
        while key in keys or (count > 1 and key in given):
            count += 1
            key = f"{name}_{count}"
        keys.append(key)
    return keys


def result_of(answer: Rows | int, writes: bool = False) -> ToolResult:
    """The text is the database's own, so that numbers keep their digits."""
    if isinstance(answer, int):
        return ToolResult(data={"changed": answer})
    try:
        rows = from_json(answer.text)
    except ValueError:  # nested too deeply, or with half of a surrogate pair
        rows = json.loads(answer.text)
    if not answer.is_cut:
        return ToolResult(answer.text, rows)
    advice = "The whole write was done." if writes else "Ask for fewer rows or smaller values."
    note = f"The result was cut after {len(rows):,} row{'s' * (len(rows) != 1)}. {advice}"
    return ToolResult(f"{answer.text}\n\n{note}", rows, metadata={"note": note, "cut": True})
