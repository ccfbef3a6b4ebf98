"""Threads for sync tools.

They are daemons, and not asyncio's few: a tool that hangs past its timeout must neither starve
later calls nor keep the process from ending.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

Outcome = tuple[Any, BaseException | None]

_MOST_THREADS = 512
_IDLE_SECONDS = 10


def unwrap(outcome: Outcome) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value


class Job:
    __slots__ = ("_context", "_function", "_report", "abandoned")

    def __init__(self, function: Callable[[], Any], report: Callable[[Outcome], object]) -> None:
        self._function = function
        self._report = report
        self._context = contextvars.copy_context()
        self.abandoned = False  # set it, and a job that has not started never will

    def run(self, before_report: Callable[[], None]) -> None:
        outcome: Outcome = (None, None)
        try:
            if not self.abandoned:
                outcome = (self._context.run(self._function), None)
        except BaseException as error:
            outcome = (None, error)
        before_report()
        self._report(outcome)


class Workers:
    """Grows while every thread is busy, and shrinks when they rest."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._spare = 0  # threads that no job is counting on; below 0, jobs are waiting
        self._stopped = False
        self._left: list[threading.Thread] = []
        self._one_left = threading.Condition(self._lock)

    def start(self, function: Callable[[], Any], report: Callable[[Outcome], object]) -> Job:
        """Run `function` with the caller's context variables, and give `report` the outcome."""
        job = Job(function, report)
        with self._lock:
            if self._spare <= 0 and self._threads < _MOST_THREADS:
                threading.Thread(target=self._work, name="toolcrib-worker", daemon=True).start()
                self._threads += 1
            else:
                self._spare -= 1
        self._jobs.put(job)
        return job

    def stop(self) -> None:
        """End the resting threads now. The busy ones end with their jobs."""
        with self._lock:
            self._stopped = True
            for _ in range(self._threads):
                self._jobs.put(None)
            self._one_left.wait_for(lambda: self._spare <= 0, timeout=1)
            left, self._left = self._left, []
        for thread in left:
            thread.join()

    def _rest(self) -> None:
        with self._lock:
            self._spare += 1

    def _work(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                job = None
            if job is not None:
                job.run(self._rest)
                job = None
                if not self._stopped:
                    continue
            with self._lock:
                if self._spare > 0:
                    self._spare -= 1
                    self._threads -= 1
                    if self._stopped:
                        self._left.append(threading.current_thread())
                        self._one_left.notify_all()
                    return
