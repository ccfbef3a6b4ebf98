"""Reading a text file however an editor saved it, and replacing one whole through a draft.

A writer holds a lock on its draft, and the system lets go of the lock when the writer ends. That
tells an abandoned draft from one that is still being written.
"""

from __future__ import annotations

import json
import os
import re
import stat
import time
from collections.abc import Callable
from contextlib import suppress

from toolcrib._base.errors import CompileError
from toolcrib._base.values import MIB

_NAME = r"\.toolcrib-[0-9a-f]{16}\.tmp"
_STALE_SECONDS = 600  # where there are no locks, only its age shows that a draft is abandoned
# The mode by which an empty folder is known as the sandbox's stand-in for a file that is not there.
PLACEHOLDER_MODE = 0o1700


def is_placeholder(status: os.stat_result) -> bool:
    return status.st_mode & ~stat.S_ISGID == stat.S_IFDIR | PLACEHOLDER_MODE


def is_present(path: str) -> bool:
    """Whether anything but a placeholder has this name."""
    try:
        return not is_placeholder(os.lstat(path)) or bool(os.listdir(path))
    except (OSError, ValueError):
        return False


def clear_placeholder(path: str) -> None:
    if not is_present(path):
        with suppress(OSError):
            os.rmdir(path)


def read_text(path: str, shown: str, limit: int) -> str:
    """The file's text, with `\\n` line ends. `shown` is its name in messages."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise CompileError(f"{shown}: not a file")
        if status.st_size > limit:
            raise CompileError(f"{shown}: larger than the limit of {limit // MIB} MiB")
        with open(path, "rb") as file:
            raw = file.read()
    except OSError as error:
        raise CompileError(f"{shown}: cannot be read: {error.strerror}") from None
    return decoded(raw, shown)


def decoded(raw: bytes, shown: str) -> str:
    """The text in a file's bytes, with `\\n` line ends."""
    try:
        text = raw.decode(json.detect_encoding(raw)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        line = _with_newlines(before).count("\n") + 1
        raise CompileError(
            f"{shown}:{line}: not valid {error.encoding.upper()}\n  save the file as UTF-8"
        ) from None
    return _with_newlines(text)


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def replace_file(path: str, content: bytes, private: bool = False) -> None:
    """Whoever reads it, even after a kill or a power cut, finds the old content or the new.

    Only its owner can read a `private` file, whatever the mode of the one that it replaces.
    """

    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    clear_drafts(folder)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    mode = 0o600 if private else 0o666
    name, descriptor = new_draft(lambda name: os.open(os.path.join(folder, name), flags, mode))
    draft = os.path.join(folder, name)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
            with suppress(FileNotFoundError):
                if not private and not is_placeholder(old := os.stat(path)):
                    os.chmod(draft, stat.S_IMODE(old.st_mode))
            clear_placeholder(path)
            if os.name == "nt":
                file.close()  # Windows renames no open file; elsewhere, this would drop the lock
            os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def is_draft(name: str) -> bool:
    return re.fullmatch(_NAME, name) is not None


def new_draft(create: Callable[[str], int]) -> tuple[str, int]:
    """A draft's name, and the descriptor from `create(name)`. It is locked until that is closed."""
    while True:
        descriptor = create(name := f".toolcrib-{os.urandom(8).hex()}.tmp")
        locked = _try_lock(descriptor, exclusive=True)
        if locked is None or (locked and os.fstat(descriptor).st_nlink):
            return name, descriptor
        os.close(descriptor)  # another writer took it for abandoned before it was locked


def clear_drafts(folder: str | int, remove: Callable[[str], None] | None = None) -> None:
    """Remove the abandoned drafts in a folder, which is a path or an open descriptor."""
    within = folder if isinstance(folder, int) else None
    remove = remove or (lambda path: os.unlink(path, dir_fd=within))
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
    with suppress(OSError):
        for name in filter(is_draft, os.listdir(folder)):
            path = name if isinstance(folder, int) else os.path.join(folder, name)
            with suppress(OSError):
                descriptor = os.open(path, flags, dir_fd=within)
                try:
                    locked = _try_lock(descriptor, exclusive=False)
                    if locked:
                        remove(path)
                    age = time.time() - os.fstat(descriptor).st_mtime
                finally:
                    os.close(descriptor)
                if locked is None and age > _STALE_SECONDS:
                    remove(path)  # Windows removes no file that is open


def _try_lock(descriptor: int, exclusive: bool) -> bool | None:
    """Whether it got the lock; `None` on Windows, and on a file system that has no locks."""
    try:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (ImportError, OSError):
        return None
    return True


def state_folder() -> str:
    """Where servers with no store keep their files. It is relative if the user has no home."""
    home = os.environ.get("XDG_STATE_HOME", "")
    root = home if os.path.isabs(home) else os.path.expanduser("~/.local/state")
    return os.path.join(root, "toolcrib-state")
