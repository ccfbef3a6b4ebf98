"""Writing to sockets in batches.

Each write costs about as much as a call of a small tool, and wakes a receiver that may take the
processor away. Calls that are answered together also come back together, and then share the
processor's caches.
"""

import asyncio
from collections.abc import Iterable
from typing import Any, cast


class Batch:
    """The writes of some transports on one loop, which are made `turns` turns after the first.

    A turn with nothing else to do takes microseconds, so an idle server answers at once.
    """

    def __init__(self, turns: int = 1) -> None:
        self._turns = turns
        self._waiting: list[_Joining] = []

    def joining(self, transport: asyncio.Transport) -> asyncio.Transport:
        """A transport that sends with the batch, and all that it has been given at once."""
        return cast(asyncio.Transport, _Joining(transport, self))

    def add(self, transport: "_Joining") -> None:
        if not self._waiting:
            transport.loop.call_soon(self._count_down, self._turns)
        self._waiting.append(transport)

    def _count_down(self, turns: int) -> None:
        if turns > 1:
            self._waiting[0].loop.call_soon(self._count_down, turns - 1)
            return
        waiting, self._waiting = self._waiting, []
        for each in waiting:
            each.flush()


class _Joining:
    def __init__(self, transport: asyncio.Transport, batch: Batch) -> None:
        self._transport, self._batch = transport, batch
        self._parts: list[bytes] = []
        self.loop = asyncio.get_running_loop()
        self.is_closing, self.resume_reading = transport.is_closing, transport.resume_reading

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._batch.add(self)
        self._parts.append(data)

    def writelines(self, parts: Iterable[bytes]) -> None:
        self.write(b"".join(parts))

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self._transport.is_closing():
            self._transport.write(b"".join(parts))
