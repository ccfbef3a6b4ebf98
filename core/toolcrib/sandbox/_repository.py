"""The parts of a git repository through which a write would become a command on the host."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from toolcrib._base.files import is_present
from toolcrib.sandbox._grants import lineage

# What stays read-only even while git itself may write.
_RUNS_CODE = ("config", "hooks", "modules", "info", "remotes", "branches")
_REDIRECTS = ("commondir", "config.worktree", "gitdir")
_SCRIPTS = ("rebase-merge", "rebase-apply", "sequencer")

_PATH_KEYS = (("core", "hookspath"), ("include", "path"), ("includeif", "path"))
_SETTING = re.compile(
    r'(?m)^[ \t]*(?:\[([\w.-]+)(?:"[^"\n]*"|[^]"\n])*\][ \t]*)?'
    r'(?:(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)"|([^#;\n]*)))?'
)


class Repository(NamedTuple):
    own: str  # the git folder of this working tree
    common: str  # the same, except in a linked worktree

    def fixed_parts(self) -> Iterator[str]:
        yield from (os.path.join(self.common, name) for name in _RUNS_CODE)
        others = os.path.join(self.common, "worktrees")
        yield from (each for each in _entries(others) if each != self.own)
        yield from filter(os.path.lexists, self._sometimes_there())

    def _sometimes_there(self) -> list[str]:
        return [f"{each}/{name}" for each in {*self} for name in (*_REDIRECTS, *_SCRIPTS)]

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Git fails on a placeholder under these names, so one that appears is removed instead."""
        absent = [each for each in self._sometimes_there() if not os.path.lexists(each)]
        modes = {each: os.stat(each).st_mode for each in self}
        try:
            yield
        finally:
            for folder, mode in modes.items():
                # A hook could make the folder read-only, so that what it left cannot be removed.
                with suppress(OSError):
                    if os.stat(folder).st_mode != mode:
                        os.chmod(folder, mode)
            for each in filter(os.path.lexists, absent):
                if os.path.isdir(each) and not os.path.islink(each):
                    from shutil import rmtree

                    rmtree(each)
                else:
                    os.unlink(each)

    def trusted_paths(self, top: str) -> Iterator[str]:
        """The hooks and configuration that git uses, which may lie in or lead into the tree."""
        ahead = [f"{self.common}/config", f"{self.own}/config.worktree", *_users_configs()]
        yield from filter(os.path.isfile, ahead)
        hooks, seen = {f"{self.common}/hooks"}, set()
        while ahead:
            file = ahead.pop()
            if file in seen:
                continue
            seen.add(file)
            for name, value in _paths_set_in(file):
                start = top if name == "hookspath" else os.path.dirname(file)
                path = os.path.normpath(os.path.join(start, os.path.expanduser(value)))
                if name == "hookspath":
                    # Husky keeps its runner in `.husky/_`, and its hooks one folder up.
                    hooks |= {path, path.removesuffix("/_")}
                else:
                    yield path
                    ahead.append(path)
        for folder in sorted(hooks):
            yield folder
            with suppress(OSError), os.scandir(folder) as entries:
                yield from [entry.path for entry in entries if entry.is_symlink()]


def _users_configs() -> list[str]:
    """Also those that a variable sets aside here: the user's own shell may not have it."""
    folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    named = filter(None, map(os.environ.get, ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")))
    usual = ("~/.gitconfig", f"{folder}/git/config", "/etc/gitconfig")
    return [os.path.abspath(os.path.expanduser(each)) for each in (*named, *usual)]


def _paths_set_in(file: str) -> Iterator[tuple[str, str]]:
    """Each `core.hooksPath` and each include, whatever its condition."""
    section = ""
    for header, name, quoted, bare in _SETTING.findall(_text(file)):
        section = header.lower() or section
        if (section, name.lower()) in _PATH_KEYS and (value := quoted or bare.strip()):
            yield name.lower(), value


def trusted_by_git(workspace: str) -> list[str]:
    """Of the repository that holds the workspace, whose top may be a folder above."""
    for top in lineage(workspace):
        if repository := find_repository(top):
            return list(repository.trusted_paths(top))
    return []


def find_repository(workspace: str) -> Repository | None:
    """The repository whose top is the workspace."""
    own = os.path.join(workspace, ".git")
    if not is_present(own):
        return None
    if pointer := _text(own).partition("gitdir:")[2].strip():
        own = os.path.join(workspace, pointer)
    common = os.path.join(own, _text(os.path.join(own, "commondir")).strip())
    # A `.git` file is only text, and must not open up just any folder that it names.
    if not (os.path.isfile(f"{own}/HEAD") and os.path.isdir(f"{common}/objects")):
        return None
    return Repository(os.path.realpath(own), os.path.realpath(common))


def _text(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read(1 << 20)
    return ""


def _entries(folder: str) -> list[str]:
    return (
        [os.path.join(folder, name) for name in os.listdir(folder)] if os.path.isdir(folder) else []
    )
