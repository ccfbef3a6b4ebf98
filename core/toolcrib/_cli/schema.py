"""`toolcrib schema`."""

from __future__ import annotations

import json

import click

from toolcrib._cli.session import Session, with_session
from toolcrib._cli.streams import write_text


@click.command()
@with_session
def schema(session: Session) -> None:
    """Print the JSON Schema of tools.toml, for an editor.

    \b
    Save it beside the file:       toolcrib schema > tools.schema.json
    Start tools.toml with:         #:schema ./tools.schema.json
    """
    from toolcrib._config.json_schema import json_schema
    from toolcrib._plugins.discovery import discover

    write_text(session.out, json.dumps(json_schema(sorted(discover().plugins)), indent=2))
