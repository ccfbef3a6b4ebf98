"""Finding the server object that the `server` setting names."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mcp.server import Server
from mcp.server.mcpserver import MCPServer

from toolcrib import ToolError
from toolcrib_mcp.importing import import_beside, swapped

_AS_A_PROGRAM = 'If it runs only as a program, give "command" in place of "server"'
_attempts: ContextVar[list[str] | None] = ContextVar("attempts", default=None)


def is_fastmcp(value: Any) -> bool:
    """By name, as FastMCP need not be installed."""
    return any(
        each.__name__ == "FastMCP" and each.__module__.startswith("fastmcp.")
        for each in type(value).__mro__
    )


def _is_server(value: Any) -> bool:
    return issubclass(type(value), Server | MCPServer) or is_fastmcp(value)


async def load_server(target: str, folder: str) -> Any:
    """The server at `module:name`, or the one that the function there returns."""
    with swapped("argv", lambda argv: argv[:1]):  # a server would take the host's for its own
        found = _find(target, folder)
        if not _is_server(found) and callable(found):
            found = await _build(target, found)
    if not _is_server(found):
        raise ToolError(
            f'"{target}" gives a {type(found).__name__}, not a server of FastMCP or the MCP SDK'
        )
    if getattr(found, "auth", None) or getattr(getattr(found, "settings", None), "auth", None):
        raise ToolError(
            f'"{target}" requires its clients to sign in, which cannot be checked in this '
            'process. Run it on HTTP and give its "url", or name a server that has no auth'
        )
    return found


def _find(target: str, folder: str) -> Any:
    module, _, path = target.partition(":")
    with _reported(f'importing "{module}"'):
        try:
            found: Any = import_beside(module, folder)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            found = None
    if found is None:
        raise ToolError(f'there is no module "{module}": install it, or put it in {folder}')
    servers = [f'"{module}:{name}"' for name, value in vars(found).items() if _is_server(value)]
    for name in path.split("."):
        if not hasattr(found, name):
            advice = f"Did you mean {' or '.join(servers)}?" if servers else _AS_A_PROGRAM
            raise ToolError(f'the module "{module}" has no "{path}". {advice}')
        found = getattr(found, name)
    return found


async def _build(target: str, factory: Any) -> Any:
    try:
        inspect.signature(factory).bind()
    except (TypeError, ValueError) as error:
        module, _, path = target.partition(":")
        raise ToolError(
            f'"{target}" is not a server, and cannot be called with no arguments ({error}). '
            'Put these lines in my_server.py beside tools.toml, and name "my_server:app":\n'
            f"  import {module}\n  app = {module}.{path}(...)  # with its arguments\n"
            f"{_AS_A_PROGRAM}"
        ) from None
    serves = (
        f'"{target}" starts to serve on the standard input, and returns no server. '
        'Give "command" in place of "server"'
    )
    with input_withheld(serves), _reported(f'calling "{target}"'):
        made = factory()
        return await made if inspect.isawaitable(made) else made


@contextmanager
def _reported(action: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        at = [each for each in frames if each.name == "<module>"][-1:] or frames[-1:]
        place = f"{at[0].filename}:{at[0].lineno}"
        raise ToolError(
            f"{action} raised {type(error).__name__}: {str(error)[:200]} ({place}). {_AS_A_PROGRAM}"
        ) from None


class _Input:
    """The standard input as it was, for all but a factory."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        attempts = _attempts.get()
        if attempts is not None and name in ("buffer", "read", "readline", "readlines"):
            attempts.append(name)
            raise RuntimeError("the standard input is the host's")
        return getattr(self._stream, name)

    def __iter__(self) -> Any:
        return iter(self.readline, "")


@contextmanager
def input_withheld(refusal: str) -> Iterator[None]:
    """Raises `ToolError` if the code within reaches for it, whatever that code then raised."""
    attempts: list[str] = []
    token = _attempts.set(attempts)
    try:
        with swapped("stdin", _Input):
            yield
    except ToolError:
        if not attempts:
            raise
    finally:
        _attempts.reset(token)
    if attempts:
        raise ToolError(refusal)
