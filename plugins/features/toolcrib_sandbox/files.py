"""Files, under the same grants as commands, with no gap between checking a path and opening it.

A path is resolved and judged. Then it is opened one name at a time, following no link: if a link
has appeared on the way since, the opening fails, and cannot land anywhere else.
"""

from __future__ import annotations

import errno
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from toolcrib._base.errors import ToolError
from toolcrib._base.files import clear_drafts, new_draft
from toolcrib._base.text import quote
from toolcrib_sandbox.grants import Access, Grants, key, lineage
from toolcrib_sandbox.policy import GIT, SECRET, Policy

_PATIENCE = 30  # seconds; a command can hold a folder's lock too
_held: set[tuple[int, int, int, int]] = set()


def judge(policy: Policy, grants: Grants, given: str, access: Access) -> str:
    """The real path. Raises `ToolError`, which names the rule, if it may not be used so."""
    if "\0" in given:
        raise ToolError("a path cannot hold a NUL character", kind="invalid_arguments")
    if given.startswith("~/") or given == "~":
        raise _refusal(given, SECRET)
    written = os.path.join(policy.workspace, given)
    real = os.path.realpath(written)
    if why := objection(policy, grants, real, access):
        raise _refusal(given, why)
    is_link = os.path.islink(written) and real not in policy.unmasked
    if is_link and policy.secrets.is_secret(written, os.path.isdir(real)):
        raise _refusal(given, SECRET)
    return real


def objection(policy: Policy, grants: Grants, real: str, access: Access) -> str | None:
    grant = grants.at(real)
    if grant.access < access or grant.why == "outside the workspace":
        return grant.why
    for path in lineage(real):
        if path in policy.unmasked or path == policy.workspace:
            break
        if policy.secrets.is_secret(path, path != real or os.path.isdir(path)):
            return SECRET
        if access == Access.WRITE and key(path).endswith("/.git"):
            return GIT
        if _is_object_store(path):
            return "masked, as git's objects may hold a masked file; use the git tools"
    return None


def _is_object_store(path: str) -> bool:
    folder, name = os.path.split(key(path))
    return name in ("objects", "lfs") and "/.git/" in path and os.path.isfile(f"{folder}/HEAD")


def _refusal(given: str, why: str) -> ToolError:
    return ToolError(f"{quote(given)} is {why}.", kind="denied")


def open_path(real: str, flags: int) -> int:
    """A descriptor for a real path, reached through no link."""
    with _parent(real) as folder:
        return os.open(os.path.basename(real) or ".", flags | os.O_NOFOLLOW, dir_fd=folder)


@contextmanager
def _parent(real: str, make: bool = False) -> Iterator[int]:
    to_pass = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", to_pass)
    try:
        for name in real.split("/")[1:-1]:
            try:
                inner = os.open(name, to_pass, dir_fd=folder)
            except FileNotFoundError:
                if not make:
                    raise
                _require_writable(os.fstat(folder))
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                inner = os.open(name, to_pass, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def open_file(real: str) -> BinaryIO:
    descriptor = open_path(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)  # a FIFO must not block
    try:
        _require_file(os.fstat(descriptor))
    except OSError:
        os.close(descriptor)
        raise
    return open(descriptor, "rb")


def as_file(content: bytes) -> BinaryIO:
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


def _require_file(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "It is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "It is not a regular file")


def _require_writable(status: os.stat_result) -> None:
    """The system lets root past any mode, but not root's commands, which have no capabilities."""
    if os.geteuid() == 0 and not status.st_mode & stat.S_IWUSR:
        what = "Its folder" if stat.S_ISDIR(status.st_mode) else "The file"
        raise PermissionError(errno.EACCES, f"{what} is read-only")


@contextmanager
def locked(
    folder: str | int, seconds: float | None, cancelled: Callable[[], bool] = bool
) -> Iterator[int]:
    """Hold a folder's lock, and give its descriptor. Raises `TimeoutError` if the wait ends."""
    import fcntl  # late, since this module must import on Windows

    path, within = (".", folder) if isinstance(folder, int) else (folder, None)
    started, descriptor = time.monotonic(), os.open(path, os.O_RDONLY, dir_fd=within)
    with ExitStack() as held:
        held.callback(os.close, descriptor)
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if cancelled() or (seconds is not None and time.monotonic() - started >= seconds):
                raise TimeoutError(errno.ETIMEDOUT, "Another writer holds its folder; try again")
            time.sleep(0.005)
        held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may hold a copy
        yield descriptor


@contextmanager
def _turn(folder: int) -> Iterator[None]:
    """One writer at a time. The lock is the folder's, as the file's would be replaced with it."""
    status = os.fstat(folder)
    holder = (os.getpid(), threading.get_ident(), status.st_dev, status.st_ino)
    with ExitStack() as stack:
        if holder not in _held:
            _held.add(holder)
            stack.callback(_held.discard, holder)
            try:
                stack.enter_context(locked(folder, _PATIENCE))
            except TimeoutError:
                raise
            except OSError:
                pass  # some network file systems lock no folder, and must still be writable
        yield


@contextmanager
def replacing(real: str) -> Iterator[BinaryIO]:
    """Writers take turns, so what the block reads of the old file is what it replaces."""
    name = os.path.basename(real)
    with _parent(real, make=True) as folder, _turn(folder):
        try:
            old = os.stat(name, dir_fd=folder, follow_symlinks=False)
            _require_file(old)
            _require_writable(old)
            if not os.access(name, os.W_OK, dir_fd=folder):
                raise PermissionError(errno.EACCES, "The file is read-only")
        except FileNotFoundError:
            old = None
        _require_writable(os.fstat(folder))
        with suppress(OSError):
            listed = os.open(".", os.O_RDONLY, dir_fd=folder)
            clear_drafts(listed)
            os.close(listed)
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666
        draft, descriptor = new_draft(lambda name: os.open(name, flags, mode, dir_fd=folder))
        try:
            with open(descriptor, "wb") as file:
                yield file
                file.flush()
                if old:
                    with suppress(PermissionError):
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                    os.fchmod(descriptor, old.st_mode & 0o777)
                os.fsync(descriptor)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise


def entries(real: str) -> Iterator[tuple[str, os.stat_result]]:
    descriptor = open_path(real, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in sorted(os.listdir(descriptor)):
            with suppress(FileNotFoundError):
                yield name, os.stat(name, dir_fd=descriptor, follow_symlinks=False)
    finally:
        os.close(descriptor)


@contextmanager
def worded(given: str) -> Iterator[None]:
    """The system's errors as a model should hear them, with no path but the one that it gave."""
    try:
        yield
    except OSError as error:
        raise ToolError(f"{quote(given)}: {error.strerror or error}") from error
