"""From the operator's settings and the state of the machine to grants."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from toolcrib._base.errors import ToolError
from toolcrib._base.log import logger
from toolcrib_sandbox import host
from toolcrib_sandbox.grants import Access, Grants, is_within, lineage, links_along
from toolcrib_sandbox.keys import Confinement
from toolcrib_sandbox.repository import (
    Repository,
    find_repository,
    followed_by_git,
    repository_at,
    trusted_by_git,
)
from toolcrib_sandbox.secrets import Secrets, Survey

SECRET = "masked, as keys, .env files, settings that hold a credential and home folders are"
GIT = "protected: only the git tools may change a repository's own files"
_HOOK = "protected: git runs it, or reads its settings from it, outside the sandbox"
_OWN = "protected: it decides what a model may do"
_RUNNING = "protected: it is part of the running program"
_SYSTEM = "outside the workspace"
_MOST_MASKS = 5000
FEWER_MASKS = "In masked under [sandbox], name the folders that hold them, or narrow the patterns"


class Layout(NamedTuple):
    """What one command gets."""

    grants: Grants
    links: dict[str, str]  # symbolic links that lead to what is granted
    sources: dict[str, str]  # paths at which the command sees a private copy, and each one's copy
    trees: dict[str, Repository]  # each repository in sight, by the top of its working tree


class Policy:
    def __init__(self, rules: Confinement) -> None:
        require_posix()
        self.rules = rules
        self.workspace = os.path.realpath(rules.workspace)
        self._dot_git = os.path.join(self.workspace, ".git")
        self.secrets = Secrets(
            (each for each in rules.masked if not os.path.isabs(each)),
            (os.path.realpath(each) for each in rules.own_files if not each.endswith(".lock")),
        )
        self.unmasked = {os.path.realpath(each) for each in rules.readable}
        self._survey = Survey(self.secrets)
        self._standing: tuple[int, Grants, set[str]] | None = None

    def for_programs(self) -> Grants:
        """Enough to tell what a model could have written, with no survey."""
        grants = self._standing_grants()[0].copy()
        self._protect_git(grants, find_repository(self.workspace))
        return grants

    def for_files(self) -> tuple[Grants, set[str]]:
        """The grants, and the git configs.

        The file tools look at names themselves, but no name shows that a link leads to it.
        """
        grants = self.for_programs()
        self._mask(grants, filter(os.path.islink, notable := self._surveyed(grants)))
        return grants, self.git_configs(_trees(notable).values())

    def for_command(self, git: bool) -> Layout:
        standing, fixed = self._standing_grants()
        grants, repository = standing.copy(), find_repository(self.workspace)
        for path in self._needed:
            if not any(is_within(path, each) for each in self._masked_paths):
                grants.widen(path, Access.READ, _SYSTEM)
        for home in self._homes:
            if grants.at(home).access:
                grants.set(home, Access.NONE, SECRET)
        for path in (*self._private, *self._masked_paths):
            grants.narrow(path, Access.NONE, SECRET)
        trusted = self._protect_git(grants, repository)
        self._check_links(
            grants, (*fixed, *followed_by_git(self.workspace), self._dot_git, *trusted)
        )
        before = len(grants)
        self._mask(grants, notable := self._surveyed(grants))
        self._check_count(len(grants) - before + len(self._masked_paths))
        links = self._links
        if repository and git:
            links = links | self._show_hooks(grants, trusted)
            for folder in repository:
                grants.set(folder, Access.WRITE, "")
            for path in (*repository.fixed_parts(), *trusted):
                grants.narrow(os.path.realpath(path), Access.READ, GIT)
        return Layout(grants, links, {}, _trees(notable))

    def _show_hooks(self, grants: Grants, trusted: list[str]) -> dict[str, str]:
        """Git silently skips a hook that is out of sight. Gives the links that lead to them."""
        links: dict[str, str] = {}
        for path in filter(os.path.isdir, trusted):
            real = os.path.realpath(path)
            is_elsewhere = not any(map(grants.is_writable, lineage(path)))
            is_narrow = not any(
                is_within(each, real) for each in (*self._homes, *self._masked_paths)
            )
            if is_elsewhere and is_narrow and grants.at(real).why == _SYSTEM:
                grants.widen(real, Access.READ, _SYSTEM)
                self._mask(grants, Survey(self.secrets).notable([real], lambda _: False))
                links |= {link: os.readlink(link) for link in links_along(path)}
        return links

    def git_configs(self, repositories: Iterable[Repository]) -> set[str]:
        """The files that git cannot do without, and which are shown with no credentials."""
        return {path for each in repositories for path in each.configs()} - self.unmasked

    def is_masked(self, path: str, grants: Grants) -> bool:
        """Whether a file at this path is masked, or would be if it were there."""
        for each in lineage(path):
            if each in self.unmasked or each == self.workspace:
                break
            if self.secrets.is_secret(each, each != path or os.path.isdir(each)):
                return True
        return not grants.at(path).access

    def _check_count(self, masks: int) -> None:
        if masks > _MOST_MASKS and not self.rules.unconfined:
            raise unavailable(
                f"{masks:,} files and folders are masked, and the limit is {_MOST_MASKS:,}. "
                f"{FEWER_MASKS}"
            )

    def _mask(self, grants: Grants, notable: Iterable[str]) -> None:
        for path in notable:
            real = os.path.realpath(path)
            if real != path and not (os.path.exists(real) and grants.is_writable(real)):
                continue  # a link that a command made must not mask the system's own files
            if os.path.basename(path) == ".git":
                grants.narrow(real, Access.READ, GIT)
            elif real not in self.unmasked:
                grants.narrow(real, Access.NONE, SECRET)

    def _surveyed(self, grants: Grants) -> list[str]:
        rules = self.rules
        given = (self.workspace, *rules.writable, *rules.readable)
        # A folder of code that holds a home is not granted, and may be the size of the disk.
        code = (each for each in map(os.path.realpath, rules.code) if grants.at(each).access)
        roots = (*map(os.path.realpath, given), *code)
        # No command can put anything into these, and they are large.
        closed = {self._dot_git, *map(os.path.realpath, host.interpreter()), *self._homes} - {
            self.workspace
        }
        return list(self._survey.notable(roots, closed.__contains__))

    def _standing_grants(self) -> tuple[Grants, set[str]]:
        """The grants that change only when the host imports more, and the paths behind them."""
        standing = self._standing
        if standing is None or standing[0] != len(sys.modules):
            grants, fixed = self._configured[0].copy(), set(self._configured[1])
            roots = tuple(g.path + "/" for g in grants if g.access == Access.WRITE)
            roots += (self.rules.workspace + "/",)
            for file in {each for each in host.imported_files() if each.startswith(roots)}:
                if grants.at(real := os.path.realpath(file)).access == Access.WRITE:
                    fixed.add(file)
                    for path in (real, os.path.join(os.path.dirname(real), "__pycache__")):
                        grants.narrow(path, Access.READ, _RUNNING)
            standing = self._standing = (len(sys.modules), grants, fixed)
        return standing[1], standing[2]

    @cached_property
    def _configured(self) -> tuple[Grants, set[str]]:
        rules, grants = self.rules, Grants()
        self._check_workspace()
        for path in (rules.workspace, *rules.writable):
            grants.widen(os.path.realpath(path), Access.WRITE)
        # A link that a model could have made must not open anything up.
        self._check_links(grants, (*rules.writable, *rules.readable))
        for path in rules.readable:
            grants.widen(os.path.realpath(path), Access.READ, "read-only")
        for home in self._homes:
            if grants.at(home).access and home not in (*self.unmasked, *rules.writable):
                grants.set(home, Access.NONE, SECRET)
        running = list(host.running_environment(self.workspace))
        for path in running:
            grants.narrow(os.path.realpath(path), Access.READ, _RUNNING)
        own = list(rules.own_files)
        for module, folder in (*rules.own_modules, *host.installed_plugins()):
            own += host.module_files(module, folder, grants.is_writable)
        for path in own:
            grants.narrow(os.path.realpath(path), Access.READ, _OWN)
        for path in self._masked_paths:
            grants.narrow(path, Access.NONE, SECRET)
        masked = filter(os.path.isabs, rules.masked)
        return grants, {path for path in (*own, *running, *masked) if any(links_along(path))}

    def _check_workspace(self) -> None:
        if not os.path.isdir(self.workspace):
            raise unavailable("the workspace is not a folder; set workspace under [sandbox]")
        if self.workspace == "/" or self.workspace in self._homes:
            raise unavailable(
                "the workspace is a home folder or the root, which no model may have; "
                "set workspace under [sandbox] to a project's folder"
            )
        if self.workspace in map(os.path.realpath, sys.path):
            logger().warning(
                "the workspace is on sys.path, so a module that a model writes there could be "
                "imported by this program; start Python with -P, or from another folder"
            )

    def _protect_git(self, grants: Grants, repository: Repository | None) -> list[str]:
        """Gives the hooks and configuration that it protected."""
        grants.narrow(os.path.realpath(self._dot_git), Access.READ, GIT)
        for path in map(os.path.realpath, followed_by_git(self.workspace)):
            if not is_within(self.workspace, path):
                grants.narrow(path, Access.READ, GIT)
        if repository:
            for folder in reversed(repository):
                grants.widen(folder, Access.READ, _SYSTEM)
                if not is_within(self.workspace, folder):
                    grants.narrow(folder, Access.READ, GIT)
        protected = []
        for path in trusted_by_git(self.workspace):
            if not is_within(self.workspace, real := os.path.realpath(path)):
                grants.narrow(real, Access.READ, _HOOK)
                protected.append(path)
        return protected

    def _check_links(self, grants: Grants, paths: Iterable[str]) -> None:
        for path in paths:
            for link in links_along(path):
                if grants.at(os.path.dirname(link)).access == Access.WRITE:
                    name = os.path.relpath(link, self.workspace)
                    raise unavailable(
                        f"{name} is a symbolic link that a command could point elsewhere, and the "
                        "sandbox depends on it; put the real file there, or move the workspace"
                    )

    @cached_property
    def _homes(self) -> set[str]:
        return host.homes() - self.unmasked - set(map(os.path.realpath, self.rules.writable))

    @cached_property
    def _private(self) -> list[str]:
        return [path for path in host.private_system_files() if path not in self.unmasked]

    @cached_property
    def _masked_paths(self) -> list[str]:
        return [os.path.realpath(each) for each in self.rules.masked if os.path.isabs(each)]

    @cached_property
    def _wanted(self) -> list[str]:
        resolver = ("/etc/resolv.conf",) if self.rules.network else ()
        # pytest imports toolcrib's plugin, which an editable install keeps outside the prefix.
        every = (*host.SYSTEM, *host.interpreter(), *host.PACKAGES, *self.rules.code, *resolver)
        return list(filter(os.path.exists, every))

    @cached_property
    def _needed(self) -> list[str]:
        """What any command must read. No folder that holds a whole home is among them."""
        above_homes = {path for home in self._homes for path in lineage(home)} - set(host.SYSTEM)
        return sorted(set(map(os.path.realpath, self._wanted)) - above_homes)

    @cached_property
    def _links(self) -> dict[str, str]:
        rules = self.rules
        paths = (*self._wanted, rules.workspace, *rules.writable, *rules.readable)
        return {link: os.readlink(link) for path in paths for link in links_along(path)}


def _trees(notable: Iterable[str]) -> dict[str, Repository]:
    tops = (os.path.dirname(each) for each in notable if each.endswith("/.git"))
    return {top: found for top in tops if (found := repository_at(top))}


def require_posix() -> None:
    """Commands and the file tools need what Windows lacks, even with `unconfined = true`."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise unavailable("there is no sandbox for this system; on Windows, use WSL") from None


def unavailable(reason: str) -> ToolError:
    return ToolError(reason, kind="unavailable")
