"""`toolcrib lock`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from toolcrib._base.errors import CompileError
from toolcrib._base.files import is_present
from toolcrib._base.text import counted
from toolcrib._cli import completion
from toolcrib._cli.session import Session, with_session
from toolcrib._cli.streams import say, write_text
from toolcrib._config.config import Config

if TYPE_CHECKING:
    from toolcrib._compile.lock.file import Lock


@click.command()
@click.argument("plugins", nargs=-1, shell_complete=completion.plugins)
@click.option(
    "--check", is_flag=True, help="Write nothing; show what differs, and exit 1 if any does."
)
@with_session
def lock(session: Session, plugins: tuple[str, ...], check: bool) -> int:
    """Record what the plugins declare, in tools.lock.

    With PLUGINS, accept the changes of those alone.
    """
    from toolcrib._compile.lock.diff import differences
    from toolcrib._compile.lock.file import write_lock
    from toolcrib._compile.lock.update import Update

    config, path = Config(session.file), session.lock
    try:
        old = _existing(path, replaceable=not (check or plugins))
    except CompileError as error:
        say(str(error))
        return 1 if check else 2
    update = Update(config, old, plugins or None)
    # An upgrade that breaks a rule is just when the diff is wanted, so it comes first.
    changes = differences(old, update.lock) if old and not config.problems else []
    if changes:
        write_text(session.out, "\n".join(changes))
    try:
        update.verify(session.profile)
    except CompileError as error:
        say(str(error))
        return 1 if check and changes else 2
    if check:
        if old and not changes and old.get("checked") != update.lock.get("checked"):
            say("The rules have changed: until you lock, `load` imports their checkers.")
        say(f"{path} {'differs; `toolcrib lock` accepts this' if changes else 'is up to date'}.")
        return 1 if changes else 0
    write_lock(path, update.lock)
    entries = update.lock["plugins"].values()
    count = sum(len(each.get("tools", ())) for each in entries)
    say(f"Wrote {path}: {counted(count, 'tool')}, as declared.")
    return 0


def _existing(path: str, replaceable: bool) -> Lock | None:
    from toolcrib._compile.lock.file import NewerLock, read_lock

    try:
        return read_lock(path)
    except CompileError as error:
        if not replaceable or isinstance(error, NewerLock):
            raise
        if is_present(path):
            say(f"{error.problems[0].splitlines()[0]}; it is written anew")
        return None
