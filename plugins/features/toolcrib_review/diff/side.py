"""One of the two things that are compared: a file and its lock, on disk or at a git revision.

A revision is read without letting the repository run anything.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toolcrib._base.errors import CompileError
from toolcrib._base.files import decoded
from toolcrib._base.log import logger
from toolcrib._base.text import quote
from toolcrib._base.values import MIB
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._compile.profiles import narrow
from toolcrib._compile.selection import Selected
from toolcrib._compile.sources import DeclaredPlugin
from toolcrib._config.config import Config
from toolcrib._config.layer import Storage
from toolcrib_review.review import Review

# Only plumbing that reads objects is used, and that applies no filter and no textconv.
_GIT = ("git", "--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=false")
# A partial clone would fetch what it lacks, with a command that its config may name.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# Git sets these for its hooks, relative to a folder that need not be ours.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Uncommitted(Storage):
    """The files on disk, for a comparison, which needs none of the folders that they name."""

    def is_folder(self, path: str) -> bool:
        return True


class _Object(NamedTuple):
    kind: str  # git's own word, such as "blob", "tree" or "missing"
    content: bytes = b""


class Revision(Uncommitted):
    """Gives each path of the working tree as it was in one commit.

    Attributes:
        outside: The files that were read from disk, because the repository does not hold them.
    """

    def __init__(self, folder: str, name: str) -> None:
        self.outside: list[str] = []
        self._folder = folder
        self._objects: dict[str, _Object | None] = {}
        try:
            self._root = os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").rstrip(b"\r\n"))
            # On standard input, no name can be taken for an option.
            answer = _looked_up(folder, name if name.isprintable() else "")
            if answer[1:] == ["tag"]:  # a suffix on the name itself would join the text of ":/text"
                answer = _looked_up(folder, f"{answer[0]}^{{commit}}")
        except CompileError as error:
            raise CompileError(f"cannot read the revision {quote(name)}: {error}") from None
        if answer[1:] != ["commit"]:
            raise CompileError(f"{quote(name)} is no commit of the repository in {self._root}")
        self._commit = answer[0]

    def is_present(self, path: str) -> bool:
        found = self._object(path)
        return super().is_present(path) if found is None else found.kind != "missing"

    def exists(self, path: str) -> bool:
        found = self._object(path)
        return super().exists(path) if found is None else found.kind in ("blob", "tree")

    def is_file(self, path: str) -> bool:
        found = self._object(path)
        return super().is_file(path) if found is None else found.kind == "blob"

    def is_same(self, one: str, other: str) -> bool:
        return os.path.abspath(one) == os.path.abspath(other)

    def read_text(self, path: str, shown: str, limit: int) -> str:
        found = self._object(path)
        if found is None:
            self.outside.append(shown)
            return super().read_text(path, shown, limit)
        if found.kind != "blob":
            raise CompileError(f"{shown}: not a file")
        if len(found.content) > limit:
            raise CompileError(f"{shown}: larger than the limit of {limit // MIB} MiB")
        return decoded(found.content, shown)

    def _object(self, path: str) -> _Object | None:
        """What the commit has at this path, or None if that is outside the repository."""
        path = os.path.abspath(path)
        if path not in self._objects:
            # The links of today's working tree say nothing of the commit, so they come second.
            written = os.path.join(
                os.path.realpath(self._folder), os.path.relpath(path, self._folder)
            )
            ways = (Path(os.path.normpath(written)), Path(os.path.realpath(path)))
            inside = [way.relative_to(self._root) for way in ways if way.is_relative_to(self._root)]
            self._objects[path] = self._read(inside[0]) if inside else None
        return self._objects[path]

    def _read(self, path: Path) -> _Object | None:
        asked = f"{self._commit}:{path.as_posix()}"
        answer = _git(self._root, "cat-file", "--batch", "--follow-symlinks", line=asked)
        header, _, content = answer.partition(b"\n")
        if header.endswith(b" missing"):
            return self._unlisted(path)
        kind = header.split()[-2].decode()
        return None if kind == "symlink" else _Object(kind, content[:-1])

    def _unlisted(self, path: Path) -> _Object | None:
        """Git also calls a file missing if it is in a submodule, or has not been fetched."""
        for part in (*reversed(path.parents[:-1]), path):
            listed = _git(self._root, "ls-tree", self._commit, "--", f"./{part.as_posix()}").split()
            if not listed:
                break
            if listed[1] == b"commit":
                module = Revision(os.path.join(self._root, part), listed[2].decode())
                return module._read(path.relative_to(part))
            if part == path:
                raise CompileError(f"{path}: this clone has not fetched it\n  use a full clone")
        return _Object("missing")


def _looked_up(folder: str, name: str) -> list[str]:
    """The id and the kind of an object, or nothing if git has none of this name."""
    answer = _git(folder, "cat-file", "--batch-check", line=name).decode(errors="replace").split()
    return answer[:2] if len(answer) == 3 and answer[2].isdigit() else []


def _git(folder: str, *arguments: str, line: str = "") -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
    try:
        done = subprocess.run(
            [*_GIT, "--literal-pathspecs", "-C", folder, *arguments],
            input=os.fsencode(line) + b"\n",
            env=inherited | _NO_FETCH,
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise CompileError(f"git cannot be run: {error.strerror}") from None
    if done.returncode:
        raise CompileError(f"git says: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


class Tool(NamedTuple):
    descriptor: ToolDescriptor
    selected: Selected


class Side(NamedTuple):
    config: Config
    plugins: Sequence[DeclaredPlugin] = ()
    tools: Sequence[Tool] = ()

    def in_use(self) -> dict[str, DeclaredPlugin]:
        return {each.name: each for each in self.plugins if self.config.plugin(each.name).enabled}

    def reached(self, profile: str | None) -> set[str]:
        """The names of the tools that a model sees, in a profile or in the whole catalogue."""
        visible = [t.descriptor for t in self.tools if t.descriptor.visibility == "visible"]
        if profile is None:
            return {each.name for each in visible}
        table = self.config.profiles.get(profile)
        return set() if table is None else set(narrow(visible, table))


def read_side(file: str, storage: Storage | None = None) -> Side:
    """Reads a file and its lock. It imports no plugin, and reads no `${NAME}`."""
    config = Config(file, storage or Uncommitted())
    try:
        review = Review(config, None, locked=True, check=False)
    except CompileError as error:
        unquoted = (re.sub(r"(?s)(: the pin .* is wrong).*", r"\1", e) for e in error.problems)
        raise CompileError(*unquoted) from None
    tools = [Tool(e.descriptor, e.selected) for e in review.entries() if e.descriptor]
    return Side(config, review.plugins, tools)


def read_base(base: str, file: str) -> Side:
    """Reads another file, or `file` as it was at a revision.

    The name alone tells which, or whoever adds a file `main` could choose the base.
    """
    if base.endswith(".toml"):
        if not os.path.exists(base):
            raise CompileError(f"{base}: no such file")
        return read_side(base)
    try:
        revision = Revision(os.path.dirname(os.path.abspath(file)), base)
    except CompileError as error:
        advice = "give a revision that this clone has fetched, or a .toml file"
        raise CompileError(f"{error}\n  {advice}") from None
    try:
        return _at(revision, base, file)
    except CompileError as error:
        advice = "compare with a revision at which the file compiles and its lock is up to date"
        raise CompileError(*(f"at {base}: {each}" for each in error.problems), advice) from None


def _at(revision: Revision, base: str, file: str) -> Side:
    if not revision.is_present(file):
        logger().warning("There is no %s at %s, so all of it is new.", file, base)
        return Side(Config({}))
    side = read_side(file, revision)
    for shown in revision.outside:
        logger().warning("%s is outside the repository, so a change to it is not seen.", shown)
    return side
