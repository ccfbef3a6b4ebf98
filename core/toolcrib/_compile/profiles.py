"""Profiles: named subsets, which narrow and never reveal."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from toolcrib._base.text import listing, nearest, quote
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._compile.patterns import matching
from toolcrib._config.config import Config


class Known(NamedTuple):
    """What a profile may name: also what the rules drop, since another file may keep it."""

    plugins: Collection[str]
    categories: Collection[str]
    tools: Collection[str]
    complete: bool  # False where a plugin is away, so that not every tool is known


def check_profiles(config: Config, known: Known, wanted: str | None) -> None:
    if wanted is not None and wanted not in config.profiles:
        advice = (
            config.hint(wanted, config.profiles) or f"it has {listing(config.profiles) or 'none'}"
        )
        config.complain((), f"there is no profile {quote(wanted)}", advice)
    lists = (
        ("plugins", "plugin", known.plugins),
        ("categories", "category", known.categories),
        ("tools", "tool", known.tools),
        ("exclude", "tool", known.tools),
    )
    for name, profile in config.profiles.items():
        for key, what, names in lists:
            for written in profile.get(key, ()):
                if not matching(written, names) and not _excused(key, written, known):
                    cause = f"profile {quote(name)}: no {what} matches {quote(written)}"
                    config.complain(("profiles", name, key), cause, config.hint(written, names))


def _excused(key: str, written: str, known: Known) -> bool:
    """It may name a tool of a plugin that is away. A near miss in `exclude` would expose one."""
    if known.complete or key == "plugins":
        return False
    return key != "exclude" or nearest(written, known.tools, 0.8) is None


def narrow(descriptors: Sequence[ToolDescriptor], profile: dict[str, list[str]]) -> list[str]:
    """The names in (plugins + categories + tools) - exclude. With none of the three, all."""

    def chosen(key: str, names: set[str]) -> set[str]:
        return {name for written in profile.get(key, ()) for name in matching(written, names)}

    names = {each.name for each in descriptors}
    plugins = chosen("plugins", {each.plugin for each in descriptors})
    categories = chosen("categories", {each.category for each in descriptors})
    tools = chosen("tools", names) if profile.keys() - {"exclude"} else names
    excluded = chosen("exclude", names)
    return [
        each.name
        for each in descriptors
        if (each.plugin in plugins or each.category in categories or each.name in tools)
        and each.name not in excluded
    ]
