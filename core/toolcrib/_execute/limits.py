"""Rate limits."""

from __future__ import annotations

import threading
from collections import deque
from math import ceil
from time import monotonic

from toolcrib._base.errors import ToolError
from toolcrib._base.rules import RateLimit


class RateLimiter:
    """A sliding window: no stretch of the limit's length ever holds more calls than it allows."""

    def __init__(self, limit: RateLimit) -> None:
        self._limit = limit
        self._starts: deque[float] = deque()
        self._lock = threading.Lock()

    def admit(self) -> None:
        calls, seconds, text = self._limit
        with self._lock:
            now = monotonic()
            while self._starts and self._starts[0] <= now - seconds:
                self._starts.popleft()
            if len(self._starts) < calls:
                self._starts.append(now)
                return
            wait = ceil(self._starts[0] + seconds - now)
        raise ToolError(
            f"it may be called {text}. Try again in {wait} s.",
            kind="rate_limited",
            data={"retry_after": wait},
        )
