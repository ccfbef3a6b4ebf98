"""Private refs and reflogs for a commit, of which only its own branch is brought back.

The command sees only a copy of `packed-refs`. If the user's git packed a branch meanwhile, it
would find that branch in neither place, and start its history afresh. So git's own lock is held.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from contextlib import suppress

from toolcrib_sandbox.git_files import content, git_lock, take_lock, walk
from toolcrib_sandbox.repository import Repository

PACKED = "packed-refs"
_OURS = b"held by toolcrib while one of its git commands runs\n"
_ID_TEXT = rb"(?:[0-9a-f]{40}|[0-9a-f]{64})"
_FORMAT = re.compile(
    rb"(?:# pack-refs with:.*\n)?(?:%b refs/[^\0- ]+\n(?:\^%b\n)?)*" % (_ID_TEXT, _ID_TEXT)
)
_REPLACEMENT = re.compile(rb"(?m)^.* refs/replace/.*")
FOLDERS = ("refs", "logs")
_STASH = "refs/stash"  # a hook such as lint-staged keeps its only backup there
_ID = re.compile(_ID_TEXT)


def branch_in(head: bytes) -> str | None:
    return os.fsdecode(head[5:].strip()) if head.startswith(b"ref: ") else None


class PrivateRefs:
    """`copy` is the private git folder, which already has the packed refs."""

    def __init__(self, repository: Repository, copy: str) -> None:
        self._real, self._copy = repository.common, copy
        self._branch = branch_in(content(f"{repository.own}/HEAD"))
        locks = shutil.ignore_patterns("*.lock")
        shutil.copytree(f"{self._real}/refs", f"{copy}/refs", symlinks=True, ignore=locks)
        self._before = _refs(copy)
        if self._branch:  # it may be another's alias
            self._branch = branch_in(self._before.get(self._branch, b"")) or self._branch
        self._logs = {
            name: content(f"{self._real}/logs/{name}")
            for name in filter(None, ("HEAD", self._branch, _STASH))
        }
        for name, log in self._logs.items():
            if log:
                os.makedirs(os.path.dirname(f"{copy}/logs/{name}"), exist_ok=True)
                with open(f"{copy}/logs/{name}", "wb") as file:
                    file.write(log)

    def take_back(self, discarded: list[str]) -> list[str]:
        """Add the other refs that changed to `discarded`, and say what was refused."""
        after, refusals = _refs(self._copy), []
        for name in sorted({*self._before, *after}):
            if (new := after.get(name, b"")) == self._before.get(name, b""):
                continue
            is_own = name == self._branch or (name == _STASH and self._logged(name))
            if not (is_own and _ID.fullmatch(new)):
                discarded.append(name)
            elif not self._move(name, new):
                refusals.append(
                    f"{name} was not moved to {new[:12].decode()}: "
                    "another git changed it meanwhile; look at the status"
                )
        if not refusals:
            self._save_log("HEAD")
        return refusals

    def _move(self, name: str, new: bytes) -> bool:
        path = f"{self._real}/{name}"
        self._make_folder(os.path.dirname(path))
        with git_lock(path):
            now = content(path).strip() or _packed(self._real).get(name)
            if now != self._before.get(name):
                return False
            self._save_log(name)
            with open(draft := f"{self._copy}.ref", "wb") as file:
                file.write(new + b"\n")
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, path)
            self._share(path)
        return True

    def _logged(self, name: str) -> bytes:
        """What the command added to a reflog. One that it rewrote counts as unchanged."""
        path, old = f"{self._copy}/logs/{name}", self._logs[name]
        new = content(path) if _is_direct(path, self._copy) else b""
        return new[len(old) :] if new.startswith(old) else b""

    def _save_log(self, name: str) -> None:
        if added := self._logged(name):
            self._make_folder(os.path.dirname(path := f"{self._real}/logs/{name}"))
            with open(path, "ab") as file:
                file.write(added)
            if not self._logs[name]:
                self._share(path)

    def _make_folder(self, path: str) -> None:
        if not os.path.isdir(path):
            self._make_folder(os.path.dirname(path))
            os.makedirs(path, exist_ok=True)
            self._share(path)

    def _share(self, path: str) -> None:
        """Give the group the rights that git gave it in the copy, as in a shared repository."""
        with suppress(OSError):
            made = os.lstat(self._copy + path.removeprefix(self._real)).st_mode
            os.chmod(path, os.stat(path).st_mode | made & (stat.S_ISGID | stat.S_IRWXG))


def _is_direct(path: str, folder: str) -> bool:
    """A link that the command left must not make the host read another file."""
    return os.path.realpath(path) == os.path.realpath(folder) + path.removeprefix(folder)


def _packed(folder: str) -> dict[str, bytes]:
    lines = re.findall(rb"(?m)^([0-9a-f]+) (refs/.+)", content(f"{folder}/{PACKED}"))
    return {os.fsdecode(name): value for value, name in lines}


def _refs(folder: str) -> dict[str, bytes]:
    loose = {
        path.removeprefix(f"{folder}/"): content(path).strip()
        for path, entry in walk(f"{folder}/refs")
        if entry.is_file(follow_symlinks=False) and not path.endswith(".lock")
    }
    return _packed(folder) | loose


def lock_packed_refs(common: str) -> None:
    """Call it in the writer's turn, when any lock of ours is one that a crash left."""
    unlock_packed_refs(common)
    take_lock(f"{common}/{PACKED}", _OURS)


def unlock_packed_refs(common: str) -> None:
    with suppress(FileNotFoundError):
        if holds_packed_refs(common):
            os.unlink(f"{common}/{PACKED}.lock")


def holds_packed_refs(common: str) -> bool:
    return content(f"{common}/{PACKED}.lock") == _OURS


def objection_to_packed_refs(common: str, new: bytes) -> str | None:
    """Why the user's git must not be given this content."""
    if not holds_packed_refs(common):
        return "its lock was removed meanwhile"
    if not _FORMAT.fullmatch(new):
        return "it was not a valid list of refs"
    known = set(_REPLACEMENT.findall(content(f"{common}/{PACKED}")))
    for line in set(_REPLACEMENT.findall(new)) - known:
        target, _, name = line.partition(b" ")
        if b".." in name or content(f"{common}/{os.fsdecode(name)}").strip() != target:
            return "it added a replacement ref"
    return None
