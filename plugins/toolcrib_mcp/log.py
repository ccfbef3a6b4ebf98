"""The end of what a server wrote beside the protocol, kept for the error that needs it."""

import re

_KEPT = 2000
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Log:
    def __init__(self) -> None:
        self._tail = b""

    def add(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-_KEPT:]

    def clear(self) -> None:
        self._tail = b""

    def after(self, reason: str) -> str:
        """The reason, followed by the tail if there is one."""
        text = self._tail.decode(errors="replace")
        if len(self._tail) == _KEPT:
            # Half of a secret would not be recognised, and so not be hidden.
            text = text.partition("\n")[2].strip() or text.partition(" ")[2]
        text = _CONTROLS.sub("", text).strip()
        return f"{reason}. Its log ends:\n{text}" if text else reason
