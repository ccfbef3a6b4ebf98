"""Runs a long-lived command, which the host talks to through its standard input and output."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from time import monotonic
from typing import IO, cast

from toolcrib._base.files import is_present
from toolcrib_sandbox.child import Child
from toolcrib_sandbox.git_views import conceal
from toolcrib_sandbox.grants import Access, Grants, lineage
from toolcrib_sandbox.launch import launch
from toolcrib_sandbox.policy import Policy
from toolcrib_sandbox.run import TICK, Capture, Reader

_CLOCK_TICK_NS = 20_000_000


class Service:
    """A long-lived command, whose own thread starts it, reads its log and enforces its limits."""

    def __init__(self, policy: Policy, argv: Sequence[str]) -> None:
        self._log = Capture(2000)
        self._stop = threading.Event()
        self._outcome = "it was stopped"
        self._lock = threading.Lock()
        started: Future[Child] = Future()
        self._thread = threading.Thread(
            target=self._run, args=(policy, argv, started), name="toolcrib-sandbox", daemon=True
        )
        self._thread.start()
        try:
            self._child = started.result()
        except BaseException:
            self._stop.set()
            raise
        self.stdin = cast(IO[bytes], self._child.popen.stdin)
        self.stdout = cast(IO[bytes], self._child.popen.stdout)

    @property
    def is_confined_as_it_began(self) -> bool:
        return self._protected.seems_intact()

    def stop(self, patience: float = 0) -> str:
        """End it, if it has not ended within `patience` seconds. Says how it ended."""
        self._thread.join(patience)
        with self._lock:
            if not self._stop.is_set():
                self._stop.set()
                self._child.kill()
        self._thread.join()
        log = self._log.value().decode(errors="replace").strip()
        return f"{self._outcome}; its log ends:\n{log}" if log else self._outcome

    def _run(self, policy: Policy, argv: Sequence[str], started: Future[Child]) -> None:
        with ExitStack() as held:
            try:
                layout = policy.for_command(git=False)
                mounted = Grants() if policy.rules.unconfined else layout.grants
                self._protected = ProtectedPaths(mounted, held)
                conceal(policy, layout, held)
                child = launch(policy, layout, argv, policy.workspace, {}, subprocess.PIPE)
            except BaseException as error:
                started.set_exception(error)
                return
            self._protected.record_placeholders()
            started.set_result(child)
            self._supervise(child)

    def _supervise(self, child: Child) -> None:
        passed = None
        with cast(IO[bytes], child.popen.stderr) as errors:
            reader = Reader({errors.fileno(): self._log})
            try:
                passed = self._watch(child, reader)
            finally:
                with self._lock:
                    was_stopped = self._stop.is_set()
                    self._stop.set()
                code = child.finish()
                reader.drain()
        if not was_stopped:
            failure = child.start_failure(self._log.value().decode(errors="replace"))
            self._outcome = passed or failure or f"it ended with exit code {code}"

    def _watch(self, child: Child, reader: Reader) -> str | None:
        looked = monotonic()
        while not self._stop.is_set() and child.popen.poll() is None:
            if reader.is_open:
                reader.read(4 * TICK)
            else:
                child.ends_within(TICK)
            if monotonic() - looked >= 4 * TICK:
                if passed := child.limit_passed():
                    return passed
                if path := self._protected.replaced():
                    return f"it was ended, as the protected {os.path.basename(path)} was replaced"
                looked = monotonic()
        return None


# A mount protects a file, and not its name, so a protected file may be replaced.
class ProtectedPaths:
    """Tracks the protected paths that are mounted over inside writable folders.

    Create it before the command is launched, and call `record_placeholders` afterwards.
    """

    def __init__(self, grants: Grants, held: ExitStack) -> None:
        self._paths = {
            path
            for grant in grants
            if grant.access != Access.WRITE and _in_writable(grants, grant.path)
            for path in lineage(grant.path)
            if _in_writable(grants, path)
        }
        self._folders = sorted({os.path.dirname(path) for path in self._paths})
        self._stamps: list[tuple[int, int] | None] | None = None
        self._known: dict[str, tuple[int, int] | None] = {}
        for path in filter(is_present, self._paths):
            self._known[path] = _identity(path)
            if hasattr(os, "O_PATH"):
                with suppress(OSError):  # held open, so that no new file gets its number
                    held.callback(os.close, os.open(path, os.O_PATH | os.O_NOFOLLOW))

    def record_placeholders(self) -> None:
        """Record the paths that did not exist before the launch, which made placeholders there."""
        for path in self._paths - self._known.keys():
            self._known[path] = None if is_present(path) else _identity(path)

    def replaced(self) -> str | None:
        """Return a path that names another file than when the command started, if there is one."""
        return next((path for path, was in self._known.items() if _identity(path) != was), None)

    def seems_intact(self) -> bool:
        """Check cheaply that no path was replaced, by looking only when a folder has changed."""
        stamps = [_stamp(folder) for folder in self._folders]
        if stamps == self._stamps:
            return True
        # A change within the same tick of the file system's clock would leave a stamp as it is.
        settled = time.time_ns() - _CLOCK_TICK_NS
        if self.replaced():
            return False
        if all(each is None or each[1] < settled for each in stamps):
            self._stamps = stamps
        return True


def _in_writable(grants: Grants, path: str) -> bool:
    return grants.at(os.path.dirname(path)).access == Access.WRITE


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _stamp(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns
