"""The audit log: one line of JSON for each call, refused ones too."""

from __future__ import annotations

import json
import os
from datetime import datetime, timezone
from typing import Any

from toolcrib._base.errors import ToolError
from toolcrib._base.log import logger
from toolcrib._base.values import NotJson, OverLimit, PlainCopier, parse_json
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.events import Event
from toolcrib._execute.output import scrubbed

_AT_ONCE = getattr(os, "O_NONBLOCK", 0)  # or a pipe that nobody reads would never open
_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0) | _AT_ONCE


class AuditEntry:
    """The file is opened for each call, so it may be rotated, and processes may share it."""

    def __init__(
        self, path: str, tool: ToolDescriptor | None, arguments: object, **facts: Any
    ) -> None:
        """Raises `ToolError` if the log cannot be opened: a call must not run unrecorded."""
        self._facts = {"plugin": tool and tool.plugin, **facts}
        self._tool = tool
        if tool is not None and tool._rules.audit_arguments:
            self._facts["arguments"] = _as_sent(arguments)
        try:
            try:
                self._file = os.open(path, _FLAGS, 0o600)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                self._file = os.open(path, _FLAGS, 0o600)
        except OSError as error:
            reason = f"the audit log cannot be written ({error.strerror})"
            raise ToolError(reason, kind="unavailable") from None
        if _AT_ONCE:
            os.set_blocking(self._file, True)

    def write(self, event: Event) -> None:
        if self._tool is not None and "arguments" in self._facts:
            # Only now: from a lock, the secrets are not known before the tool is bound.
            scrub = self._tool._origin.environment.scrub
            self._facts["arguments"] = scrubbed(self._facts["arguments"], scrub)
        time = datetime.fromtimestamp(event.timestamp, timezone.utc).isoformat(
            timespec="milliseconds"
        )
        data = {**event.data, "duration_ms": round(event.data["duration_ms"], 3)}
        line = json.dumps({"time": time, **data, **self._facts}, default=str).encode() + b"\n"
        try:  # in one write, so that the lines of two calls never mix
            if os.write(self._file, line) < len(line):
                raise OSError(0, "only a part of the line was written")
        except OSError as error:
            logger().error("the audit log lacks a call of %s: %s", data["tool"], error.strerror)
        finally:
            os.close(self._file)


def _as_sent(arguments: object) -> Any:
    try:
        value = parse_json(arguments) if isinstance(arguments, str | bytes) else arguments
        return PlainCopier().copy({} if value is None else value)
    except (NotJson, OverLimit):
        return arguments[:10_000] if isinstance(arguments, str) else None
