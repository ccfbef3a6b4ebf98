"""`[sandbox]`, with its paths made absolute and the configuration's own files added."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from toolcrib._base.confinement import Confinement
from toolcrib._base.files import is_present
from toolcrib._base.text import quote
from toolcrib._config.config import DEFAULT_FILE, Config, lock_beside


def confinement_of(config: Config, modules: Iterable[tuple[str, str]]) -> Confinement:
    """`modules` are those that tables name, each with the folder in which it is sought."""
    table: dict[str, Any] = dict(config.data.get("sandbox", {}))
    workspace = config.folder
    if "workspace" in table:
        workspace = config.resolve(("sandbox", "workspace"), table["workspace"])
    for key in ("writable", "readable", "masked"):
        table[key] = [
            each
            if key == "masked" and _is_name_pattern(each)
            else config.resolve(("sandbox", key), each)
            for each in table.get(key, ())
        ]
    # Whoever next runs toolcrib in the workspace would read a tools.toml that a model left there.
    files = [
        *filter(None, (layer.path for layer in config.layers)),
        os.path.join(workspace, DEFAULT_FILE),
    ]
    own = [*files, *map(lock_beside, files)]
    if env_file := config.environment.env_file:
        table["masked"].append(env_file)
    lists: dict[str, Any] = {
        key: tuple(value) for key, value in table.items() if isinstance(value, list)
    }
    fixed: dict[str, Any] = {
        "workspace": workspace,
        "own_files": tuple(own),
        "own_modules": tuple(modules),
    }
    return Confinement(**(table | lists | fixed))


def _is_name_pattern(written: str) -> bool:
    return "/" not in written and any(sign in written for sign in "*?[")


def check_confinement(config: Config) -> None:
    table = config.data.get("sandbox", {})
    keys = ("sandbox", "workspace")
    if "workspace" in table and not os.path.isdir(config.resolve(keys, table["workspace"])):
        config.complain(keys, f"the workspace {quote(table['workspace'])} is not a folder")
    for key in ("writable", "readable", "masked"):
        for each in table.get(key, ()):
            if "*" in each and (key != "masked" or "/" in each):
                advice = 'give a folder; only masked takes a pattern, for names, such as "*.sqlite"'
                config.complain(("sandbox", key), f"{quote(each)} is a pattern, not a path", advice)
    for each in table.get("blocked_commands", ()):
        if not _is_one_command(each):
            cause = (
                f"{quote(each)} in blocked_commands is not one simple command, so blocks nothing"
            )
            advice = 'give each command an entry of its own, such as "git push" or "> *.db"'
            config.complain(("sandbox", "blocked_commands"), cause, advice)
    for name, plugin in config.plugins.items():
        if "network" in plugin and not plugin.get("isolate"):
            cause = f'"network" means nothing for plugin {quote(name)}, which is not isolated'
            config.complain(("plugins", name, "network"), cause, "add isolate = true")


def _is_one_command(entry: str) -> bool:
    """A program and its words, or `> PATH`. Within quotes an operator is only text."""
    bare = re.sub(r"""\\.|'[^']+'|"(?:[^"\\]|\\.)+"|(''|"")""", _as_text, entry).strip()
    bare = re.sub(r"^>[ \t]+(?=\S+$)", "> _", bare).removeprefix("> ")
    has_no_program = re.match(r"$|[#{]|!\s|\w+=|\S*/(\s|$)", bare) and not entry.startswith(">")
    return not (has_no_program or re.search(r"[|&;<>()`\n]", bare))


def _as_text(quoted: re.Match[str]) -> str:
    return "" if quoted[1] else "_"


def absent_paths(config: Config) -> Iterator[str]:
    """Not mistakes, since they may be made later, but a misspelt mask hides nothing."""
    table = config.data.get("sandbox", {})
    for key in ("writable", "readable", "masked"):
        for each in table.get(key, ()):
            if key == "masked" and _is_name_pattern(each):
                continue
            path = config.resolve(("sandbox", key), each)
            if not (os.path.exists(path) and is_present(path)):
                yield config.problem(("sandbox", key), f"{quote(each)} in {key} does not exist")
