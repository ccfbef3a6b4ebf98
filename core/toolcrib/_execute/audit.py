"""The audit log: one line of JSON for each call, refused ones too."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

from toolcrib._base.environment import map_text
from toolcrib._base.errors import ToolError
from toolcrib._base.log import logger
from toolcrib._base.values import NotJson, OverLimit, PlainCopier, parse_json
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.events import Event

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


class AuditEntry:
    """The file is opened for each call, so it may be rotated, and processes may share it."""

    def __init__(
        self, path: str, tool: ToolDescriptor | None, arguments: object, **facts: Any
    ) -> None:
        """Raises `ToolError` if the log cannot be opened: a call must not run unrecorded."""
        self._facts = {"plugin": tool and tool.plugin, **facts}
        if tool is not None and tool._rules.audit_arguments:
            self._facts["arguments"] = _as_sent(arguments, tool._origin.environment.scrub)
        try:
            try:
                self._file = os.open(path, _FLAGS, 0o600)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                self._file = os.open(path, _FLAGS, 0o600)
        except OSError as error:
            reason = f"the audit log cannot be written ({error.strerror})"
            raise ToolError(reason, kind="unavailable") from None

    def write(self, event: Event) -> None:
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


def _as_sent(arguments: object, scrub: Callable[[str], str]) -> Any:
    try:
        value = parse_json(arguments) if isinstance(arguments, str | bytes) else arguments
        return map_text(PlainCopier().copy({} if value is None else value), scrub)
    except (NotJson, OverLimit):
        return scrub(arguments[:10_000]) if isinstance(arguments, str) else None
