"""The host's own work in a git folder: locks, scratch space, and tidying after a command."""

from __future__ import annotations

import errno
import os
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from toolcrib._base.files import clear_drafts, new_draft
from toolcrib_sandbox.host import ROOTS

_PATIENCE = 5  # seconds to wait for another git's lock
_LARGEST = 1 << 30
_RESCUE = (
    "import sys; sys.path += sys.argv[1:3]; "
    "from toolcrib_sandbox.git_copy import rescue; rescue(*sys.argv[3:])"
)


def take_lock(path: str, note: bytes = b"") -> None:
    """Make git's lock for a file, when no other git holds it."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            with open(f"{path}.lock", "xb") as lock:
                lock.write(note)
            return
        except FileExistsError:
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, f"{os.path.basename(path)}.lock exists") from None
            time.sleep(0.01)


@contextmanager
def git_lock(path: str) -> Iterator[None]:
    """Keep any git from changing a file."""
    take_lock(path)
    try:
        yield
    finally:
        os.unlink(f"{path}.lock")


def content(path: str) -> bytes:
    """The bytes of a regular file. Anything else counts as empty."""
    if os.path.islink(path) or not os.path.isfile(path):
        return b""
    if os.path.getsize(path) > _LARGEST:
        raise OSError(errno.EFBIG, f"{os.path.basename(path)} is larger than 1 GiB")
    with open(path, "rb") as file:
        return file.read()


def walk(folder: str, unlock: bool = False) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All that is below a folder. `unlock` undoes the modes with which a command shut us out."""
    ahead = [folder]
    while ahead:
        folder = ahead.pop()
        if unlock:
            os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    ahead.append(entry.path)
                yield entry.path, entry


@contextmanager
def draft_folder(parent: str) -> Iterator[str]:
    """A new folder for the length of the block. Those that a killed host left are removed."""

    def create(name: str) -> int:
        while True:
            os.mkdir(f"{parent}/{name}", 0o700)
            with suppress(FileNotFoundError):
                return os.open(f"{parent}/{name}", os.O_RDONLY)

    clear_drafts(parent, _remove_folder)
    name, descriptor = new_draft(create)
    try:
        yield f"{parent}/{name}"
    finally:
        with suppress(OSError):
            _remove_folder(f"{parent}/{name}")
        os.close(descriptor)


@contextmanager
def watchdog(turn: int, common: str, draft: str) -> Iterator[None]:
    """If the host dies within the block, another process keeps its turn and calls `rescue`."""
    rescue = [sys.executable, "-I", "-c", _RESCUE, *ROOTS, common, draft]
    process = subprocess.Popen(
        ["/bin/sh", "-c", 'read _ || exec "$@"', "sh", *rescue],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        pass_fds=[turn],
        start_new_session=True,
    )
    try:
        yield
    finally:
        process.communicate(b"\n")


def _remove_folder(folder: str) -> None:
    for path, entry in reversed(list(walk(folder, unlock=True))):
        (os.rmdir if entry.is_dir(follow_symlinks=False) else os.unlink)(path)
    os.rmdir(folder)


def move_store(source: str, target: str) -> None:
    """Move a new folder out of the copy, with only its folders and regular files."""
    inner = list(walk(source, unlock=True))
    for path, entry in inner:
        if not (entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False)):
            os.unlink(path)
    _merge(source, target)


def _merge(source: str, target: str) -> None:
    """The user's git may have made the same folder meanwhile. Its files stay."""
    if not os.path.lexists(target):
        os.rename(source, target)
    elif os.path.isdir(source) and os.path.isdir(target) and not os.path.islink(target):
        for name in os.listdir(source):
            _merge(f"{source}/{name}", f"{target}/{name}")
    elif content(source) != content(target):
        raise OSError(errno.EEXIST, f"another git made {os.path.basename(target)} meanwhile")


class Store:
    """A real folder in which a command writes."""

    def __init__(self, path: str) -> None:
        self._path, self._mode = path, os.stat(path).st_mode
        self._known = {link for link, _, _ in _links(path)}

    def remove_new_links(self) -> None:
        """The user's git would write through them."""
        store, mode = self._path, self._mode
        with suppress(OSError):
            if os.stat(store).st_mode != mode and mode & stat.S_IRWXU == stat.S_IRWXU:
                os.chmod(store, mode)
        for path, name, folder in _links(store):
            if path not in self._known:
                with suppress(OSError):
                    if not (inner := os.fstat(folder).st_mode) & stat.S_IWUSR:
                        os.fchmod(folder, inner | stat.S_IWUSR)
                    os.unlink(name, dir_fd=folder)


def _make_listable(name: str, parent: int) -> None:
    held = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        if (mode := os.fstat(held).st_mode) & 0o500 != 0o500:
            os.chmod(f"/proc/self/fd/{held}", mode | 0o500)
    finally:
        os.close(held)


def _links(store: str) -> Iterator[tuple[str, str, int]]:
    """Each link's path, name and open folder. Another command may be changing the store."""
    for path, folders, _, folder in os.fwalk(store):
        for name in folders:  # a link must not hide in a folder that git can enter but not list
            with suppress(OSError):
                _make_listable(name, folder)
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_symlink()]
        yield from ((f"{path}/{name}", name, folder) for name in names)
