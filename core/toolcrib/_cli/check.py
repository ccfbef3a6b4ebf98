"""`toolcrib check`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from toolcrib._base.errors import ToolError
from toolcrib._base.text import listing
from toolcrib._cli.session import Session, with_session
from toolcrib._cli.streams import say, write_text
from toolcrib._config.config import Config
from toolcrib._config.confinement import absent_paths
from toolcrib._formats.known import NAMES, format_named

if TYPE_CHECKING:
    from toolcrib._catalog.catalog import ToolCatalog
    from toolcrib._formats.export import Note


@click.command()
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@click.option("--offline", is_flag=True, help="Check against the lock, with no plugin or secret.")
@click.option(
    "--format",
    "formats",
    type=click.Choice(NAMES),
    multiple=True,
    help="Check for this provider alone. May be repeated.",
)
@with_session
def check(session: Session, strict: bool, offline: bool, formats: tuple[str, ...]) -> int:
    """Report every mistake, and what a provider would refuse or lose."""
    from toolcrib._compile.lock.load import load
    from toolcrib._execute.search_mode import check_search_model

    catalog, stale = (
        (load(session.file, profile=session.profile), False) if offline else _live(session)
    )
    warnings = len(catalog.problems) + stale  # they have been shown
    for problem in (*absent_paths(Config(session.file)), *_sandbox_problems(catalog)):
        warnings += 1
        say(f"warning: {problem}")
    check_search_model(catalog)
    for problem in _hidden_but_named(catalog):
        warnings += 1
        say(f"warning: {problem}")
    for note, providers in _provider_notes(catalog, formats or NAMES).items():
        level = "note" if note.kind == "described" else "warning"
        warnings += level == "warning"
        say(f"{level}: {note} ({', '.join(providers)})")
    hidden = len(catalog) - len(catalog.visible_descriptors())
    plugins = len({each.plugin for each in catalog})
    write_text(
        session.out,
        f"{session.file}: {_count(len(catalog), 'tool')} ({hidden} hidden) "
        f"from {_count(plugins, 'plugin')}, {_count(warnings, 'warning')}",
    )
    return 1 if strict and warnings else 0


def _live(session: Session) -> tuple[ToolCatalog, bool]:
    """The catalogue that the plugins give today, and whether a lock says otherwise."""
    from toolcrib._compile.lock.diff import differences
    from toolcrib._compile.lock.file import read_lock
    from toolcrib._compile.lock.update import Update

    update = Update(Config(session.file), None, None)
    catalog = update.verify(session.profile)
    if not session.has_lock:
        return catalog, False
    old = read_lock(session.lock)
    if stale := bool(differences(old, update.lock)):
        say(f"warning: {session.lock} differs from the plugins; see `toolcrib lock --check`")
    return catalog, stale


def _sandbox_problems(catalog: ToolCatalog) -> Iterator[str]:
    """Tried for real, if any tool says in its metadata that it runs commands."""
    needy = [each for each in catalog if each.metadata.get("needs_sandbox")]
    if not needy or (rules := needy[0]._origin.confinement) is None:
        return
    from toolcrib.sandbox._policy import Policy
    from toolcrib.sandbox._sandbox import Sandbox

    names = listing(each.name for each in needy)
    if rules.unconfined:
        yield f"unconfined = true under [sandbox], so nothing confines {names}"
    try:
        Sandbox(Policy(rules)).run(["true"])
    except ToolError as error:
        yield f"{names} will refuse to run: {error}"


def _hidden_but_named(catalog: ToolCatalog) -> Iterator[str]:
    """Only names that are no ordinary word, or every "search" in a description would count."""
    hidden = {
        name: each.name
        for each in catalog
        if each.visibility == "hidden"
        for name in (each.name, each.declared_name)
        if not (name.isalpha() and name.islower())
    }
    visible = catalog.visible_descriptors()
    for each in visible:
        hidden.pop(each.name, None)
    for each in visible if hidden else ():
        for name in sorted(hidden.keys() & set(re.findall(r"[\w-]+", each.description))):
            yield f'the description of "{each.name}" names the hidden tool "{hidden[name]}"'


def _provider_notes(catalog: ToolCatalog, formats: Sequence[str]) -> dict[Note, dict[str, None]]:
    """Each note once, with the providers that it holds for."""
    from toolcrib._formats.export import Export

    found: dict[Note, dict[str, None]] = {}
    for name in formats:
        format = format_named(name)
        if format.strictness:  # how many tools share a request is the host's choice
            format = format._replace(strictness=format.strictness._replace(for_a_request={}))
        for note in Export(catalog.visible_descriptors(), format, strict=True).notes:
            found.setdefault(note, {})[name] = None
    return dict(sorted(found.items(), key=lambda pair: pair[0].tool or ""))


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
