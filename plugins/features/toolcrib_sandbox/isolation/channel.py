"""Lines of JSON to and from a sandboxed worker, which is trusted with nothing."""

from __future__ import annotations

import json
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolcrib._base.errors import QuotingError, ToolError
from toolcrib._base.values import MIB
from toolcrib_sandbox.keys import Confinement
from toolcrib_sandbox.policy import Policy
from toolcrib_sandbox.service import Service

NONSENSE = "its worker's answer makes no sense"
_LONGEST_LINE = 256 * MIB
_TICK_MS = 20
# The host's own import path, so that the worker finds what the host would.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.inside import main; main()"


class Channel:
    """Starts a worker in the sandbox, and exchanges messages with it."""

    def __init__(self, confinement: Confinement, import_path: list[str]) -> None:
        self._service = Service(
            Policy(confinement), [sys.executable, "-I", "-B", "-c", _START, *import_path]
        )
        self._in, self._out = self._service.stdin.fileno(), self._service.stdout.fileno()
        os.set_blocking(self._in, False)
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(self._out, select.POLLIN)
        self._writable.register(self._in, select.POLLOUT)
        self._pending = bytearray()

    @property
    def is_fit(self) -> bool:
        """Whether it may take another call. It must not have ended, or spoken unasked."""
        is_idle = not self._pending and not self._readable.poll(0)
        return is_idle and self._service.is_confined_as_it_began

    def send(self, message: Any, may_wait: Callable[[], object]) -> None:
        """Write one message. `may_wait` is called before each wait, and raises to give up."""
        rest = memoryview(json.dumps(message).encode() + b"\n")
        while rest:
            try:
                rest = rest[os.write(self._in, rest) :]
            except BlockingIOError:
                may_wait()
                self._writable.poll(_TICK_MS)
            except BrokenPipeError:
                raise self._lost() from None

    def receive(self, may_wait: Callable[[], object]) -> dict[str, Any]:
        pending, searched = self._pending, 0
        while (end := pending.find(b"\n", searched)) < 0:
            searched = len(pending)
            may_wait()
            if searched > _LONGEST_LINE:
                raise ToolError(f"its answer is past the limit of {_LONGEST_LINE // MIB} MiB")
            if self._readable.poll(_TICK_MS):
                if not (chunk := os.read(self._out, 65536)):
                    raise self._lost()
                pending += chunk
        line = pending[:end]
        del pending[: end + 1]
        try:
            message = json.loads(line.decode())
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise ToolError("its worker's answer is not JSON")
        return message

    def _lost(self) -> ToolError:
        return QuotingError(f"its worker is gone: {self._service.stop(patience=5)}")

    def close(self, patience: float = 0) -> None:
        """End the worker. It has `patience` seconds to close its resources first."""
        if not self._service.stdin.closed:
            with suppress(OSError):  # closing is not enough: a fork of the host holds the pipe too
                os.write(self._in, b"\n")
        self._service.stdin.close()
        self._service.stop(patience)
        self._service.stdout.close()
