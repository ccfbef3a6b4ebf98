"""From the paths that a model sends to the names that git knows."""

import os
from collections.abc import Iterable, Iterator

from toolcrib import ToolError
from toolcrib.sandbox import Sandbox
from toolcrib_git.wording import quoted


def name_of(sandbox: Sandbox, given: str) -> str:
    """Relative to the workspace. A link at its end is not followed: git keeps the link itself."""
    if not given or "\0" in given:
        raise ToolError(
            'a path cannot be empty or hold a NUL character; "." is the whole workspace',
            kind="invalid_arguments",
        )
    folder, last = os.path.split(given.rstrip("/") or "/")
    is_top = os.path.isabs(given) and os.path.realpath(given) == str(sandbox.workspace)
    if is_top or last in ("", ".", ".."):
        folder, last = given, ""
    real = sandbox.resolve(folder or ".") / last
    if not real.is_relative_to(sandbox.workspace):
        raise ToolError(f"{quoted(given)} is outside the workspace.", kind="denied")
    return str(real.relative_to(sandbox.workspace))


def literal(names: Iterable[str]) -> list[str]:
    """No pattern and no magic. The variable that says the same would reach hooks, too."""
    return [f":(literal){each}" for each in names]


def lineage(name: str) -> Iterator[str]:
    """A name, each folder above it, and the workspace."""
    name = name.rstrip("/")
    while name:
        yield name
        name = os.path.dirname(name)
    yield "."


def as_input(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(each) + b"\0" for each in words)
