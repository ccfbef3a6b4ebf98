"""`toolcrib check`."""

from __future__ import annotations

import click

from toolcrib._cli.session import Session, with_session
from toolcrib._cli.streams import write_text


@click.command()
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@with_session
def check(session: Session, strict: bool) -> int:
    """Compile the file, and report every mistake."""
    from toolcrib._compile.compile import compile

    catalog = compile(session.file, profile=session.profile)
    warnings = len(catalog.problems)  # the log has shown them
    hidden = len(catalog) - len(catalog.visible_descriptors())
    plugins = len({each.plugin for each in catalog})
    write_text(
        session.out,
        f"{session.file}: {_count(len(catalog), 'tool')} ({hidden} hidden) "
        f"from {_count(plugins, 'plugin')}, {_count(warnings, 'warning')}",
    )
    return 1 if strict and warnings else 0


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
