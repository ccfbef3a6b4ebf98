"""A server as a child process.

The SDK's own transport adds to the environment, reads a line of any length, and leaves the server
running when the host is killed.
"""

import asyncio
import json
import logging
import os
import shutil
import socket
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from toolcrib import ToolError
from toolcrib_mcp.direct import DirectCalls
from toolcrib_mcp.log import Log
from toolcrib_mcp.settings import Settings
from toolcrib_mcp.wire import UNREADABLE

LONGEST_MESSAGE = 64 * 2**20
TOO_LONG = f"it sent a message of over {LONGEST_MESSAGE >> 20} MiB"
_GUARD = os.path.join(os.path.dirname(__file__), "guard.py")
_SECONDS_TO_END = 5

# The variables that a server inherits.
_USER = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TMP", "TEMP")
_LOCALE = ("LANG", "LANGUAGE")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "NPM_CONFIG_CAFILE", "npm_config_cafile"),
    *("PIP_CERT", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"),
    *("DENO_CERT", "DENO_TLS_CA_STORE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE"),
)
_INHERITED = frozenset({*_USER, *_LOCALE, *_CERTIFICATES})
# Programs read these in upper case or in lower case.
_PROXIES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"),
    *("NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_NOPROXY"),
)


@asynccontextmanager
async def child(
    settings: Settings, log: Log, ended: Callable[[], None], direct: DirectCalls
) -> AsyncIterator[Any]:
    """A transport for the SDK's client. `ended` is told when the server's output ends."""
    if os.name != "posix":
        raise ToolError('a server with a "command" needs Linux, macOS or WSL; give a "url"')
    orders = json.dumps(_orders(settings)).encode() + b"\n"
    process, lifeline = await _start_guard()
    assert process.stdin and process.stderr
    arriving, arrived = anyio.create_memory_object_stream[SessionMessage | Exception]()
    leaving, left = anyio.create_memory_object_stream[SessionMessage]()
    logging = asyncio.create_task(_keep(process.stderr, log))
    reading = asyncio.create_task(_read(process, arriving, log, logging, ended, direct))
    stdin = _Input(process.stdin)
    direct.write = stdin.write_line
    writing = asyncio.create_task(_write(left, stdin))
    try:
        lifeline.setblocking(False)
        await asyncio.get_running_loop().sock_sendall(lifeline, orders)
        yield arrived, leaving
    finally:
        direct.close()
        arrived.close()
        leaving.close()
        with anyio.move_on_after(_SECONDS_TO_END, shield=True):
            with lifeline, suppress(OSError):
                await writing
                lifeline.shutdown(socket.SHUT_RDWR)  # a fork of the host may hold it too
            await asyncio.wait([reading, logging])
            await process.wait()
        for task in (reading, logging, writing):
            task.cancel()


async def _start_guard() -> tuple[Process, socket.socket]:
    lifeline, theirs = socket.socketpair()
    with lifeline, theirs, anyio.CancelScope(shield=True):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", _GUARD, str(theirs.fileno()), str(os.getpid())),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            limit=LONGEST_MESSAGE,
        )
        kept = lifeline.dup()
    return process, kept


def _orders(settings: Settings) -> tuple[list[str], dict[str, str], str]:
    variables = _environment(settings.env)
    # A server that is installed beside toolcrib is on no PATH until its environment is activated.
    path = os.pathsep.join([*os.get_exec_path(variables), os.path.dirname(sys.executable)])
    command = settings.command or ""
    found = shutil.which(command, path=path)
    program = os.path.abspath(found) if found else command
    return [program, *settings.args], variables, settings.cwd


async def _keep(stream: asyncio.StreamReader, log: Log) -> None:
    while data := await stream.read(2**20):
        log.add(data)


class _Input:
    """A server's input. The lines of one turn of the loop go together, and so wake it once."""

    def __init__(self, pipe: asyncio.StreamWriter) -> None:
        self._pipe = pipe
        self._lines: list[bytes] = []

    def write_line(self, text: str) -> None:
        """It never waits for the pipe, so a server that has stopped reading holds up nobody."""
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._flush)
        self._lines.append(text.encode(errors="replace") + b"\n")

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        if not self._pipe.is_closing():
            self._pipe.write(b"".join(lines))

    def close(self) -> None:
        self._flush()
        self._pipe.close()


async def _write(messages: MemoryObjectReceiveStream[SessionMessage], stdin: _Input) -> None:
    try:
        async for each in messages:
            stdin.write_line(each.message.model_dump_json(by_alias=True, exclude_unset=True))
    finally:
        messages.close()
        stdin.close()


async def _read(
    process: Process,
    messages: MemoryObjectSendStream[SessionMessage | Exception],
    log: Log,
    logging: asyncio.Task[None],
    ended: Callable[[], None],
    direct: DirectCalls,
) -> None:
    assert process.stdout
    with messages, suppress(anyio.BrokenResourceError):
        try:
            while line := await process.stdout.readline():
                if direct.takes(value := decoded(line)):
                    continue
                if message := as_message(value):
                    await messages.send(message)
                else:
                    log.add(line)
        except ValueError:
            log.add(f"\n[{TOO_LONG}]\n".encode())
        ended()
        if process.stdout.at_eof():  # its last words belong in the error
            await asyncio.wait([logging], timeout=_SECONDS_TO_END)
        direct.close()
    while await process.stdout.read(2**20):  # a server that cannot write cannot leave
        pass


def decoded(line: bytes) -> Any:
    """The JSON object on a line, or None."""
    if not line.lstrip().startswith(b"{"):
        return None
    try:
        # Python's parser takes half a surrogate pair, as left by a server that cuts a string.
        value = json.loads(line.decode(errors="replace"))
        if b"\\ud" in line or b"\\uD" in line:
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return value


def as_message(value: Any) -> SessionMessage | None:
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False))
    except (ValueError, RecursionError):
        return _as_error(value)


def _as_error(malformed: Any) -> SessionMessage | None:
    """An error in place of an answer that cannot be read, so that its caller need not wait."""
    match malformed:
        case {"jsonrpc": _, "id": int() | str() as request} if "method" not in malformed:
            error = ErrorData(code=PARSE_ERROR, message=UNREADABLE)
            with suppress(ValueError):  # `true` passes for an int here
                return SessionMessage(JSONRPCError(jsonrpc="2.0", id=request, error=error))
    return None


def _environment(given: dict[str, str]) -> dict[str, str]:
    """The table's `env`, over those of the host's variables that are needed and hold no secret."""
    inherited = {k: v for k, v in os.environ.items() if k in _INHERITED or k.startswith("LC_")}
    # Inherited in the other case, a proxy could win over the one that the table names.
    proxies = set(_PROXIES) - {name.upper() for name in given}
    for name, value in os.environ.items():
        if name.upper() not in proxies:
            continue
        if "@" in value:  # a name with no password may be a token
            logging.getLogger("toolcrib.mcp").warning(
                "%s holds credentials, so a server gets it only if its table says "
                'settings.env.%s = "${%s}"',
                *(name,) * 3,
            )
        else:
            inherited[name] = value
    return {**inherited, **given}
