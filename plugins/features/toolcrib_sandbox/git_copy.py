"""Letting a command write to a repository, with no way to leave a file that redirects git.

Git must create files at the top of its folder, and no mount can forbid a name such as `commondir`
there. So the command sees a private copy of that folder, into which the real stores of data, such
as objects and refs, are mounted. Afterwards, git's known state and any new stores are taken back.
"""

from __future__ import annotations

import os
import pickle
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress

from toolcrib._base.errors import ToolError
from toolcrib._base.files import is_draft
from toolcrib._base.text import quote
from toolcrib_sandbox.git_files import (
    Store,
    content,
    draft_folder,
    git_lock,
    move_store,
    walk,
    watchdog,
)
from toolcrib_sandbox.git_refs import (
    FOLDERS,
    PACKED,
    PrivateRefs,
    branch_in,
    lock_packed_refs,
    objection_to_packed_refs,
    unlock_packed_refs,
)
from toolcrib_sandbox.grants import Access, is_within
from toolcrib_sandbox.index import read_entries, submodules
from toolcrib_sandbox.policy import GIT, Layout, unavailable
from toolcrib_sandbox.repository import RESERVED, Repository

_INDEX = re.compile(r"index|sharedindex\.[0-9a-f]+")
# The only copy of some work may be in these: packed branches, or lint-staged's hidden changes.
_WORK = re.compile(rf"{PACKED}|[\w.-]+\.patch")
_STATE = re.compile(
    rf"{_INDEX.pattern}|{_WORK.pattern}|shallow|([A-Z_]+_)?HEAD|[A-Z_]+MSG"
    r"|AUTO_MERGE|MERGE_(MODE|RR|AUTOSTASH)|BISECT_(LOG|START|TERMS|EXPECTED_REV|ANCESTORS_OK)"
)
# Git makes these with the repository, and parts of them can redirect it.
_NEVER_NEW = (".git", "objects", "refs", "reftable")
# With any other HEAD, git would pass over the folder, and try the workspace as a bare repository.
_HEAD = re.compile(rb"(ref: refs/[^\0- ]+|[0-9a-f]{40}|[0-9a-f]{64})\n?")

Stamp = tuple[int, int, int]


@contextmanager
def private_git_folders(
    repository: Repository, workspace: str, layout: Layout, turn: int, one_branch: bool
) -> Iterator[list[str]]:
    """Put the copies into `layout`. The command must have ended when the block does.

    Gives a list, which afterwards names what the command wrote there and was not kept.
    """
    with ExitStack() as held:
        try:
            # No command can write here, so nothing can be swapped under the host.
            draft = held.enter_context(draft_folder(repository.own))
            held.enter_context(watchdog(turn, repository.common, draft))
            held.callback(unlock_packed_refs, repository.common)
            lock_packed_refs(repository.common)
            copies = [
                _Copy(repository, workspace, folder, f"{draft}/{number}")
                for number, folder in enumerate(dict.fromkeys(repository))
            ]
            for copy in copies:
                copy.fill(layout, one_branch)
            with open(f"{draft}/copies", "wb") as file:
                pickle.dump(copies, file)
        except OSError as error:
            raise unavailable(f"the repository cannot be written: {error.strerror}") from None
        discarded: list[str] = []
        try:
            yield discarded
        except BaseException:
            _take_back(copies, _WORK)
            raise
        if refusals := _take_back(copies, _STATE):
            raise ToolError(f"git ran, but {'; '.join(refusals)}")
        discarded += [name for copy in copies for name in copy.discarded]


def rescue(common: str, draft: str) -> None:
    """After the host was killed, save what would be lost, and let the user's git work again."""
    try:
        with open(f"{draft}/copies", "rb") as file:  # beside the copies, where no command sees it
            _take_back(pickle.load(file), _WORK)
    finally:
        unlock_packed_refs(common)


def _take_back(copies: list[_Copy], wanted: re.Pattern[str]) -> list[str]:
    refusals: list[str] = []
    for copy in reversed(copies):
        try:
            refusals += copy.take_back(wanted)
        except OSError as error:
            refusals.append(f"its state was not saved: {error.strerror}")
    return refusals


class _Copy:
    """The private copy of one git folder."""

    def __init__(self, repository: Repository, workspace: str, real: str, path: str) -> None:
        self._repository, self._workspace = repository, workspace
        self._real, self._path, self._id_size = real, path, repository.id_size()
        self._originals: dict[str, Stamp] = {}
        self._copied: dict[str, Stamp] = {}
        self._stores: list[Store] = []
        self._given: set[str] = set()  # the names that the command found here
        self._guarded: set[str] = set()  # the names that hold a protected path, in lower case
        self._index = b""
        self._refs: PrivateRefs | None = None
        self._one_branch = False
        self._branch = branch_in(content(f"{real}/HEAD"))
        self.discarded: list[str] = []

    def fill(self, layout: Layout, one_branch: bool) -> None:
        """With `one_branch`, the refs are private too, and only the current branch can move."""
        self._one_branch = one_branch
        private = FOLDERS if one_branch and self._real == self._repository.common else ()
        grants, trees = layout.grants, (self._workspace, *self._repository.linked_trees())
        os.mkdir(self._path)
        shutil.copymode(self._real, self._path)  # a shared repository hands down its group
        layout.sources[self._real] = self._path
        below = (each.path.removeprefix(f"{self._real}/") for each in grants.below(self._real))
        self._guarded = {*RESERVED, *(each.partition("/")[0].casefold() for each in below)}
        self._given = set(os.listdir(self._real)) - {f"{PACKED}.lock"}
        for name in self._given:
            path = f"{self._real}/{name}"
            if name in private:
                continue
            if os.path.islink(path):
                os.symlink(os.readlink(path), f"{self._path}/{name}")
            elif is_draft(name) or grants.at(path).path != self._real:
                continue  # what has a grant of its own, such as the config, is mounted
            elif not os.path.isdir(path):
                self._copy(name)
            elif name in RESERVED or any(is_within(tree, path) for tree in trees):
                grants.set(path, Access.READ, GIT)
            else:
                grants.set(path, Access.WRITE, "")
                self._stores.append(Store(path))
        self._index = content(f"{self._path}/index")
        if private:
            self._refs = PrivateRefs(self._repository, self._path)
            self._given.update(private)
            # Mounted, so that no command can put a link in its place.
            grants.set(f"{self._real}/refs", Access.WRITE, "")
            layout.sources[f"{self._real}/refs"] = f"{self._path}/refs"

    def _copy(self, name: str) -> None:
        real, copy = f"{self._real}/{name}", f"{self._path}/{name}"
        with suppress(FileNotFoundError):  # the user's git may be at work too
            if stat.S_ISREG((status := os.lstat(real)).st_mode):
                shutil.copy2(real, copy)  # git compares the time of the index with each file's
                self._originals[name], self._copied[name] = _stamp(status), _stamp(os.lstat(copy))

    def take_back(self, wanted: re.Pattern[str]) -> list[str]:
        """Save the new stores, and the changed files that are wanted. Says what it refused."""
        for store in self._stores:
            store.remove_new_links()
        entries = [entry for _, entry in walk(self._path, unlock=True)]
        top = [each for each in entries if os.path.dirname(each.path) == self._path]
        found = {
            each.name: _stamp(each.stat(follow_symlinks=False))
            for each in top
            if each.is_file(follow_symlinks=False)
        }
        changed = {
            each for each in {*found, *self._copied} if found.get(each) != self._copied.get(each)
        }
        kept = {
            name
            for name in changed
            if wanted.fullmatch(name) and name.casefold() not in self._guarded
        }
        # An empty file may be only a mount point.
        self.discarded = sorted(name for name in changed - kept if name in found and found[name][1])
        refusals = []
        if self._refs:
            kept.discard(PACKED)
            refusals += self._refs.take_back(self.discarded)
        try:
            self._save_stores(top)
        except OSError as error:
            refusals.append(f"a new folder was not kept whole: {error.strerror}")
        # The index comes last, after the shared index that it may name.
        for name in sorted(kept, key=lambda name: (name != PACKED, name == "index")):
            if why := self._objection(name, name in found) or self._save(name, name in found):
                refusals.append(f"its change to {name} was not kept: {why}")
                if name.startswith("sharedindex") and "index" in kept:
                    refusals[-1] = f"its change to the index was not kept: {why}"
                    break
        return refusals

    def _save_stores(self, top: list[os.DirEntry[str]]) -> None:
        for entry in top:
            name = entry.name
            if entry.is_dir(follow_symlinks=False) and name not in self._given:
                is_gits = _STATE.fullmatch(name) or name.endswith(".lock") or is_draft(name)
                if is_gits or name.casefold().rstrip(". ") in (*self._guarded, *_NEVER_NEW):
                    self.discarded.append(name)
                else:
                    move_store(entry.path, f"{self._real}/{name}")

    def _objection(self, name: str, is_there: bool) -> str | None:
        """Why the user's git must not be given this file."""
        copy = f"{self._path}/{name}"
        if name == "HEAD" and not (is_there and _HEAD.fullmatch(content(copy))):
            return "it named no branch or commit"
        if name == "HEAD" and self._one_branch and branch_in(content(copy)) != self._branch:
            return "it left the branch"
        if name == PACKED:
            if not is_there:
                return "it was removed"
            return objection_to_packed_refs(self._real, content(copy))
        if is_there and _INDEX.fullmatch(name):
            real = f"{self._real}/{name}"
            if name != "index" and os.path.lexists(real) and content(real) != content(copy):
                return "it altered a shared index"
            try:
                added = self._submodules(copy)
                for known in self._originals:
                    if added and _INDEX.fullmatch(known):
                        added -= self._submodules(f"{self._real}/{known}")
            except ValueError:
                return "it was not a valid index"
            # The user's git would enter it, and obey the config that it found there.
            for path in map(os.fsdecode, sorted(added)):
                if not self._repository.has_submodule(self._workspace, path):
                    return f"it staged {quote(path)}, a repository of its own"
        return None

    def _submodules(self, index: str) -> set[bytes]:
        def shared(name: str) -> bytes:
            return content(f"{self._real}/{name}") or content(f"{self._path}/{name}")

        return submodules(content(index), self._id_size, shared)

    def _save(self, name: str, is_there: bool) -> str | None:
        """Under git's own lock for the file. Says why not, if another's work would be lost."""
        real, copy = f"{self._real}/{name}", f"{self._path}/{name}"
        with nullcontext() if name == PACKED else git_lock(real):
            old = os.lstat(real) if os.path.lexists(real) else None
            if old and not stat.S_ISREG(old.st_mode):
                return "the real one is not a regular file"
            if (old and _stamp(old)) != self._originals.get(name):
                if name == "index" and self._stages_the_same(copy):
                    return None
                if name == "HEAD" or (name == "index" and not self._stages_the_same(real)):
                    return "another git changed it meanwhile; look at the status"
            if is_there:
                os.chmod(copy, (old or os.lstat(copy)).st_mode & 0o666 | 0o600)
                os.replace(copy, real)
            elif old:
                os.unlink(real)
        return None

    def _stages_the_same(self, path: str) -> bool:
        """As the index did at the start. Git also rewrites it only to refresh what it caches."""
        size = self._id_size
        try:
            return read_entries(content(path), size) == read_entries(self._index, size)
        except ValueError:
            return False


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns
