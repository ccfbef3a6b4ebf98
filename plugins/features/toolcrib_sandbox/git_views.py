"""What a command sees of repositories: no credential in a config, and no masked file's objects.

An object in a pack cannot be masked alone. So where a repository holds a masked file, in its index
or its history, commands get a copy of its objects without that file's.
"""

from __future__ import annotations

import os
import shutil
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from io import BytesIO
from tempfile import mkdtemp

from toolcrib._base.values import MIB
from toolcrib_sandbox.files import as_file, open_file
from toolcrib_sandbox.grants import Access, is_within
from toolcrib_sandbox.launch import launch
from toolcrib_sandbox.policy import GIT, SECRET, Layout, Policy
from toolcrib_sandbox.repository import Repository
from toolcrib_sandbox.run import supervise
from toolcrib_sandbox.secrets import without_credentials

_SECONDS = 20  # for each run of git
_EMPTY = (  # the ids of an empty file, which every empty file shares
    b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    b"473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)
_known: weakref.WeakKeyDictionary[Policy, dict[tuple[str, Repository], _Objects]] = (
    weakref.WeakKeyDictionary()
)


def conceal(policy: Policy, layout: Layout, held: ExitStack, *, objects: bool = True) -> None:
    """Put the copies into `layout`. `held` must outlive the command."""
    if policy.rules.unconfined:
        return
    grants = layout.grants
    whole = layout._replace(grants=grants.copy(), sources={})
    for top, repository in layout.trees.items() if objects else ():
        store = os.path.realpath(f"{repository.common}/objects")
        if store in policy.unmasked or not grants.at(store).access:
            continue
        known = _known.setdefault(policy, {})
        found = known.setdefault((top, repository), _Objects(top, repository))
        with found.turn:
            found.refresh(policy, whole)
            has_masked, copy = found.has_masked, found.copy
        if has_masked:
            grants.narrow(f"{repository.common}/lfs", Access.NONE, SECRET)
            grants.narrow(store, Access.READ if copy else Access.NONE, SECRET)
            if copy:
                _show(layout, store, copy, held)
    for path in policy.git_configs(layout.trees.values()):
        if grants.at(path).access and sys.platform == "linux":
            with suppress(FileNotFoundError), open_file(path) as file:
                if (clean := without_credentials(text := file.read(MIB))) != text:
                    _show(layout, path, _Scratch().holding(clean), held)


class _Scratch:
    """A temporary folder, or a file in it, that lasts while anything refers to it."""

    def __init__(self) -> None:
        self.path = os.path.realpath(mkdtemp(prefix="toolcrib-"))
        weakref.finalize(self, _remove, self.path, os.getpid())

    def holding(self, content: bytes) -> _Scratch:
        self.path += "/copy"
        with open(self.path, "wb") as file:
            file.write(content)
        return self


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork
        shutil.rmtree(path, ignore_errors=True)


def _show(layout: Layout, path: str, copy: _Scratch, held: ExitStack) -> None:
    layout.grants.set(path, Access.READ, GIT)
    layout.sources[path] = copy.path
    held.callback(id, copy)  # only keeps it alive


class _GitFailed(Exception):
    pass


class _Objects:
    """One repository's objects. If it `has_masked` ones and no `copy`, all must be hidden."""

    def __init__(self, top: str, repository: Repository) -> None:
        self._top, self._repository = top, repository
        self._stamp: object = None
        self.turn = threading.Lock()
        self._start([])

    def _start(self, masks: list[str]) -> None:
        self._masks = masks
        self._commits: set[bytes] = set()  # those whose objects have been looked at
        self._withheld: set[bytes] = set()
        self._copied: set[bytes] = set()
        self._too_slow = self.has_masked = False
        self.copy: _Scratch | None = None

    def refresh(self, policy: Policy, layout: Layout) -> None:
        hidden = (each.path for each in layout.grants.below(self._top) if not each.access)
        masks = sorted(each for each in hidden if not is_within(each, self._repository.common))
        stamp = list(self._stamps())
        if masks != self._masks or (self.copy and not os.path.isdir(self.copy.path)):
            self._start(masks)
        elif stamp == self._stamp:
            return
        self._stamp = None
        with suppress(_GitFailed):
            self._look(policy, layout)
            self._stamp = stamp
        if self._stamp is None and (masks or self._too_slow):
            self.has_masked = True  # for all that is known

    def _stamps(self) -> Iterator[object]:
        own, common = self._repository
        with suppress(OSError), os.scandir(f"{common}/objects") as entries:
            yield from [each.stat().st_mtime_ns for each in entries]
        for path in (f"{own}/index", f"{own}/logs/HEAD", f"{own}/FETCH_HEAD", f"{common}/refs"):
            with suppress(OSError):
                yield (status := os.stat(path)).st_ino, status.st_mtime_ns

    def _withhold(
        self, policy: Policy, layout: Layout, objects: Iterable[tuple[bytes, bytes]]
    ) -> None:
        """Of these ids and names, note the files that are masked, or that held a secret then."""
        is_masked = cache(lambda path: policy.is_masked(path, layout.grants))
        doubtful: dict[bytes, str] = {}
        for each, name in objects:
            if name and each not in self._withheld and each not in _EMPTY:
                if is_masked(path := f"{self._top}/{os.fsdecode(name)}"):
                    doubtful[each], self.has_masked = path, True
                elif policy.secrets.may_be_secret(path) and path not in policy.unmasked:
                    doubtful.setdefault(each, path)
        if not doubtful:
            return
        answers = BytesIO(self._git(policy, layout, "cat-file", "--batch", lines=doubtful))
        for each, kind, *size in map(bytes.split, answers):
            content, path = answers.read(int(size[0]) + 1) if size else b"", doubtful[each]
            # A masked folder's tree stays, since git cannot compare commits without it.
            if kind == b"blob" and (
                is_masked(path) or policy.secrets.is_secret_content(path, content)
            ):
                self._withheld.add(each)
                self.has_masked = True

    def _look(self, policy: Policy, layout: Layout) -> None:
        note = partial(self._withhold, policy, layout)
        before, copy, self.copy = len(self._withheld), self.copy, None
        staged = self._git(policy, layout, "ls-files", "--stage", "-z").split(b"\0")[:-1]
        note((each.split()[1], each.partition(b"\t")[2]) for each in staged)
        if self._too_slow:
            return
        listed = self._listed(policy, layout)
        note(listed.items())
        if self.has_masked:
            if copy is None or len(self._withheld) > before:
                copy, self._copied = _Scratch(), set()
                os.mkdir(f"{copy.path}/pack")
                if self._commits:
                    self._commits = set()
                    listed = self._listed(policy, layout)
            if new := listed.keys() - self._withheld - self._copied:
                self._pack(policy, layout, new, copy)
                self._copied |= new
            self.copy = copy if sys.platform == "linux" else None
        self._commits.update(each for each, name in listed.items() if not name)

    def _pack(self, policy: Policy, layout: Layout, ids: set[bytes], copy: _Scratch) -> None:
        # Git drafts a pack in its folder of objects, and the real one is read-only.
        layout = layout._replace(grants=layout.grants.copy())
        layout.grants.set(copy.path, Access.WRITE, "")
        env = {
            "GIT_OBJECT_DIRECTORY": copy.path,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": f"{self._repository.common}/objects",
        }
        pack = ("pack-objects", "-q", "--window=0", f"{copy.path}/pack/pack")
        self._git(policy, layout, *pack, lines=ids, env=env)

    def _listed(self, policy: Policy, layout: Layout) -> dict[bytes, bytes]:
        """The objects that are new since the last look, each with a path that it has."""
        every = ("--all", "--reflog", "--indexed-objects", "--missing=allow-any")
        words = ("rev-list", "--objects", "--ignore-missing", *every, "--stdin")
        found = self._git(policy, layout, *words, lines=(b"^" + each for each in self._commits))
        lines = (each.partition(b" ") for each in found.splitlines())
        return {each: name for each, _, name in lines}

    def _git(
        self,
        policy: Policy,
        layout: Layout,
        *words: str,
        lines: Iterable[bytes] = (),
        env: dict[str, str] | None = None,
    ) -> bytes:
        """In the sandbox, since a model may have made this repository."""
        argv = ["git", f"--git-dir={self._repository.own}", "-c", "core.fsmonitor=false", *words]
        with as_file(b"".join(each + b"\n" for each in lines)) as stdin:
            env = {"GIT_ALLOW_PROTOCOL": "", **(env or {})}
            child = launch(policy, layout, argv, self._top, env, stdin.fileno())
            done = supervise(child, _SECONDS, bool, 256 * MIB)
        self._too_slow |= bool(done.stopped or done.truncated)
        if done.exit_code or done.truncated:
            raise _GitFailed
        return done.stdout
