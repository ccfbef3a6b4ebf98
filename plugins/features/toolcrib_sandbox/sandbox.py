"""`ctx.sandbox`."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import BinaryIO, Literal

from toolcrib._base.errors import ToolError
from toolcrib._base.files import is_placeholder
from toolcrib._base.log import logger
from toolcrib._base.text import quote
from toolcrib._base.values import MIB
from toolcrib_sandbox import files
from toolcrib_sandbox.git_views import conceal
from toolcrib_sandbox.grants import Access, Grants
from toolcrib_sandbox.launch import launch, trusted_program
from toolcrib_sandbox.policy import Layout, Policy
from toolcrib_sandbox.repository import find_repository
from toolcrib_sandbox.run import Completed, supervise
from toolcrib_sandbox.secrets import without_credentials

PathLike = str | os.PathLike[str]
GitAccess = bool | Literal["read", "commit"]


class Sandbox:
    """Commands and files under `[sandbox]`, for one call.

    A path is relative to the workspace. Whatever is refused or fails raises `ToolError`, worded
    for the model. Every method blocks: an async tool calls it through `asyncio.to_thread`.
    """

    def __init__(
        self,
        policy: Policy,
        cancelled: Callable[[], bool] = bool,
        deadline: Callable[[], float] | None = None,
    ) -> None:
        self._policy = policy
        self._cancelled = cancelled
        self._deadline = deadline
        self._known: Grants | None = None
        self._configs: set[str] = set()

    @property
    def workspace(self) -> Path:
        """The folder from which relative paths start."""
        return Path(self._policy.workspace)

    @property
    def blocked_commands(self) -> tuple[str, ...]:
        """The operator's list, for a tool that takes a command line. `run` does not read it."""
        return self._policy.rules.blocked_commands

    @property
    def confined(self) -> bool:
        """False if the operator lets commands run with no sandbox."""
        return not self._policy.rules.unconfined

    @property
    def network(self) -> bool:
        """Whether a command can reach the network."""
        return self._policy.rules.network or not self.confined

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: PathLike | None = None,
        input: bytes | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        keep: int = MIB,
        git: GitAccess = False,
    ) -> Completed:
        """Run a program to its end, or to a limit. No shell reads `argv`.

        Args:
            argv: The program and its arguments.
            cwd: A folder in the workspace.
            input: Its standard input, which is otherwise empty.
            env: Variables to add to its clean environment.
            timeout: Seconds. The operator's limits hold too.
            keep: How many bytes of each output to keep: the head and the tail.
            git: Let it change the objects, refs, index and `HEAD` of the workspace's repository.
                With `"commit"`, no ref but the current branch can move. With `"read"`, nothing can
                be changed. All three show it the objects of masked files, which it must not print.
        """
        policy = self._policy
        if isinstance(argv, str) or not argv:
            raise TypeError('argv is a list, such as ["ls", "-l"]')
        _check_words(*argv, *(env or {}).values())
        folder = policy.workspace if cwd is None else str(self.resolve(cwd))
        if not os.path.isdir(folder):
            raise ToolError(f'"{os.fspath(cwd or ".")}" is not a folder')
        with ExitStack() as stack:
            stack.callback(self._forget)
            stdin = subprocess.DEVNULL
            if input is not None:
                stdin = stack.enter_context(files.as_file(input)).fileno()
            layout, discarded = self._prepare(stack, git, timeout)
            child = launch(policy, layout, argv, folder, env or {}, stdin)
            done = supervise(child, self._limit(timeout), self._is_cancelled, keep)
        if discarded:
            note = f"these writes to .git were not kept: {', '.join(map(quote, discarded[:20]))}"
            logger().warning("%s", note)
            done = replace(done, stderr=done.stderr + os.fsencode(f"toolcrib: {note}\n"))
        return done

    def which(self, program: str) -> str | None:
        """A program on the host's PATH that no model could have put there."""
        return trusted_program(program, self._policy.for_programs())

    def resolve(self, path: PathLike, *, write: bool = False) -> Path:
        """The real path, if a model may read it, or write it. To open it, use the methods below."""
        access = Access.WRITE if write else Access.READ
        return Path(files.judge(self._policy, self._grants(), os.fspath(path), access))

    def open(self, path: PathLike) -> BinaryIO:
        """A regular file, open for reading. A git config is given without its credentials."""
        with files.worded(os.fspath(path)):
            file = files.open_file(real := str(self.resolve(path)))
            if real not in self._configs:
                return file
            with file:
                return files.as_file(without_credentials(file.read(MIB)))

    @contextmanager
    def replace(self, path: PathLike) -> Iterator[BinaryIO]:
        """A file to write. It takes the old one's place and mode only if the block ends well."""
        with (
            files.worded(os.fspath(path)),
            files.replacing(str(self.resolve(path, write=True))) as file,
        ):
            yield file

    def list(self, path: PathLike = ".") -> dict[str, os.stat_result]:
        """A folder's entries by name, in order, links not followed. Masked ones are left out."""
        policy, grants = self._policy, self._grants()
        with files.worded(os.fspath(path)):
            real = files.judge(policy, grants, os.fspath(path), Access.READ)
            return {
                name: status
                for name, status in files.entries(real)
                if not is_placeholder(status)
                and not files.objection(policy, grants, os.path.join(real, name), Access.READ)
            }

    def _is_cancelled(self) -> bool:
        """The executor cancels a call that is past its deadline, but that is a timeout."""
        return self._cancelled() and (self._deadline is None or monotonic() < self._deadline())

    def _limit(self, timeout: float | None) -> float | None:
        left = None if self._deadline is None else max(self._deadline() - monotonic(), 0)
        limits = (timeout, self._policy.rules.max_seconds, left)
        return min((each for each in limits if each is not None), default=None)

    def _prepare(
        self, stack: ExitStack, git: GitAccess, timeout: float | None
    ) -> tuple[Layout, Sequence[str]]:
        """A command's layout, and a list that names its discarded writes once the stack closes."""
        policy = self._policy
        if git in (False, "read") or not (repository := find_repository(policy.workspace)):
            conceal(policy, layout := policy.for_command(git=False), stack, objects=not git)
            return layout, []
        from toolcrib_sandbox.git_copy import private_git_folders

        limit = self._limit(timeout)
        try:  # one writer at a time, in any process
            turn = stack.enter_context(files.locked(repository.common, limit, self._cancelled))
        except TimeoutError:
            reason = "another call is still writing to the repository; try again later"
            raise ToolError(reason, kind="timeout") from None
        layout = policy.for_command(git=True)  # after the wait, so that its masks are fresh
        conceal(policy, layout, stack, objects=False)
        if self.confined and sys.platform == "linux":
            copies = private_git_folders(
                repository, policy.workspace, layout, turn, git == "commit"
            )
            return layout, stack.enter_context(copies)
        # Seatbelt refuses a name itself, even where no file has it yet.
        stack.enter_context(repository.tidied())
        return layout, []

    def _grants(self) -> Grants:
        """They take a survey of every folder, and one search judges thousands of paths."""
        known = self._known
        if known is None:
            known, self._configs = self._policy.for_files()
            self._known = known
        return known

    def _forget(self) -> None:
        self._known = None


def _check_words(*words: str) -> None:
    try:
        encoded = b"".join(map(os.fsencode, words))
    except UnicodeEncodeError:
        raise ToolError("the command is not valid Unicode", kind="invalid_arguments") from None
    if b"\0" in encoded:
        raise ToolError("a command cannot hold a NUL character", kind="invalid_arguments")
