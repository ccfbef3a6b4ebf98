"""Shell completion for the names of tools, categories, plugins and profiles."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from toolcrib._base.errors import CompileError
from toolcrib._base.features import part
from toolcrib._base.files import is_present
from toolcrib._base.text import escape_controls
from toolcrib._config.config import Config, has_no_file, lock_beside

if TYPE_CHECKING:
    from toolcrib._catalog.catalog import ToolCatalog

Choices = Iterable[tuple[str, str]]  # each word, with a line about it
Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def _completer(choices: Callable[[click.Context, Config], Choices]) -> Completer:
    @wraps(choices)
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        found = {}
        _silence()
        with redirect_stdout(sys.stderr), suppress(CompileError, ModuleNotFoundError, OSError):
            found = dict(choices(context, _config(context)))
        return [
            CompletionItem(word, help=escape_controls(about)[:70] or None)
            for word, about in found.items()
            # A shell puts the word on its command line as it is.
            if word.startswith(typed) and re.fullmatch(r"\w[\w.-]*", word)
        ]

    return complete


def _silence() -> None:
    """Redirect the standard streams to the null device, and keep a copy of stdout for click.

    What a plugin prints would otherwise become completions, or land in the line being typed.
    """
    sys.stdout = open(os.dup(1), "w", encoding="utf-8")  # noqa: SIM115 - click's answer goes here
    with open(os.devnull, "r+b") as nothing:
        for number in (0, 1, 2):
            os.dup2(nothing.fileno(), number)


def _option(context: click.Context, name: str) -> str | None:
    value: str | None = context.meta.get("toolcrib", {}).get(name)
    return value and os.path.expanduser(value)  # the shell has not expanded it yet


def _config(context: click.Context) -> Config:
    if names := context.meta.get("toolcrib", {}).get("plugin"):
        return Config({"catalog": {"discover": False}, "plugins": {names[0]: {}}})
    named = _option(context, "config")
    return Config({} if has_no_file(named) else named)


def _is_locked(config: Config) -> bool:
    return config.path is not None and is_present(lock_beside(config.shown))


def _catalog(context: click.Context, config: Config) -> ToolCatalog:
    """No plugin's check runs: it would be slow, and its objection would leave nothing to offer."""
    from toolcrib._compile.compile import assemble
    from toolcrib._compile.lock.load import assemble_from_lock

    assembly = assemble_from_lock(config)[0] if _is_locked(config) else assemble(config)
    return assembly.catalog((), _option(context, "profile"), check=False)


@_completer
def callable_tools(context: click.Context, config: Config) -> Choices:
    catalog = _catalog(context, config)
    tools = catalog if context.params.get("as_host") else catalog.visible_descriptors()
    return ((each.name, each.summary) for each in tools)


@_completer
def declared_tools(context: click.Context, config: Config) -> Choices:
    review = part("review")(config, _option(context, "profile"), _is_locked(config), check=False)
    return ((each.name, each.state) for each in review.entries())


@_completer
def categories(context: click.Context, config: Config) -> Choices:
    return ((each.category, "") for each in _catalog(context, config))


@_completer
def plugins(context: click.Context, config: Config) -> Choices:
    from toolcrib._compile.gather import Gathering

    return ((name, "") for name in Gathering(config).names)


@_completer
def profiles(context: click.Context, config: Config) -> Choices:
    return ((name, "") for name in config.profiles)
