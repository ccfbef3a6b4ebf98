"""A catalogue together with what it does not keep: dropped tools, and the rules that made it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from toolcrib._base.declaration import Declaration
from toolcrib._base.errors import CompileError
from toolcrib._base.features import feature_hooks
from toolcrib._base.text import quote
from toolcrib._built_in import FEATURES
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._compile.compile import assemble
from toolcrib._compile.lock.load import assemble_from_lock
from toolcrib._compile.profiles import check_wanted, narrow
from toolcrib._compile.selection import Selected, select
from toolcrib._compile.sources import DeclaredPlugin
from toolcrib._config.config import Config
from toolcrib_review.access import rules_of


class Entry(NamedTuple):
    """One declared tool, whatever became of it."""

    name: str  # the final one
    plugin: DeclaredPlugin
    selected: Selected
    descriptor: ToolDescriptor | None  # None if it is dropped
    in_profile: bool

    @property
    def declared(self) -> Declaration:
        return self.selected.declared

    @property
    def state(self) -> str:
        if self.descriptor is None:
            return "dropped"
        return self.descriptor.visibility if self.in_profile else "outside the profile"


class Review:
    """A catalogue with its reasons. It takes the steps of `compile` or `load`, so both agree."""

    def __init__(
        self, config: Config, profile: str | None, locked: bool, check: bool = True
    ) -> None:
        self.config, self.profile, self.locked = config, profile, locked
        assembly, checked = assemble_from_lock(config) if locked else (assemble(config), False)
        check_wanted(config, profile)
        whole = self.catalog = assembly.catalog((), None, check=False)
        self._objection: CompileError | None = None
        try:
            if check and not checked:
                assembly.check(whole)
        except CompileError as error:
            self._objection = error
        if profile is not None:
            self.catalog = whole.subset(narrow(tuple(whole), config.profiles[profile]))
        self.plugins, self.warnings = assembly.plugins, assembly.warnings
        self._selections = assembly.selections
        self._descriptors = {(each.plugin, each.declared_name): each for each in whole}

    def raise_objection(self) -> None:
        """What a plugin's own check said waits, since that is when a tool needs explaining."""
        if self._objection is not None:
            raise self._objection

    def entries(self) -> Iterator[Entry]:
        for plugin in self.plugins:
            selections = self._selections.get(plugin.name)
            if selections is None:  # it is off, but the lock may still know its tools
                selections = [each._replace(kept=False) for each in self._as_if_on(plugin)]
            for selected in selections:
                name = selected.name
                descriptor = self._descriptors.get((plugin.name, selected.declared.name))
                yield Entry(name, plugin, selected, descriptor, name in self.catalog)

    def _as_if_on(self, plugin: DeclaredPlugin) -> list[Selected]:
        return select(self.config, plugin.name, plugin.declarations) if plugin.declarations else []


def features_say(hook: str, *arguments: object) -> Iterator[Any]:
    """What each feature that is there adds to a review, whether or not the file uses it."""
    for function in _hooks(hook):
        yield from function(*arguments)


@cache
def _hooks(hook: str) -> list[Callable[..., Any]]:
    present = [name for name, adds in FEATURES.items() if hook in adds.get("hooks", ())]
    return [function for _, function in feature_hooks(hook, [*filter(_is_there, present)])]


def _is_there(package: str) -> bool:
    try:
        return bool(import_module(package))
    except ModuleNotFoundError:
        return False


class Companion(NamedTuple):
    """A tool that a feature adds, and that no plugin declares."""

    name: str
    added_by: tuple[str, ...]  # the key


def companions(config: Config) -> Iterator[Companion]:
    for _, companion in feature_hooks("companion", config.features):
        if tool := companion(config):
            yield Companion(tool.name, tool._origin.source.added_by)


def lapses(file: str, live: ToolCatalog) -> Iterator[str]:
    """Each narrowing, rule or check of a selection that holds by the lock, and not in `live`."""
    config = Config(file)
    if not rules_of(config) and not any(table.tools for table in config.plugins.values()):
        return
    try:
        review = Review(config, None, locked=True, check=False)
    except CompileError:  # the file has been written for the new tools already
        return
    tools = {(each.plugin, each.declared_name): each for each in live}
    tools = {(e.plugin, old): e for e in live for old in e._declared.former_names} | tools
    for entry in review.entries():
        if entry.descriptor and (new := tools.get((entry.plugin.name, entry.declared.name))):
            yield from _lapsed(config, entry.selected, entry.descriptor, new)


def _lapsed(
    config: Config, selected: Selected, old: ToolDescriptor, new: ToolDescriptor
) -> Iterator[str]:
    tool = f"tool {quote(new.name)}"
    before, after = ({each.parameter for each in side._rules.params} for side in (old, new))
    for keys, table in selected.matches:
        for name in sorted(table.params.keys() & before - after):
            cause = f"the narrowing of {quote(name)} would no longer apply to {tool}"
            yield config.problem((*keys, "params", name), cause)
        if "select" in table and old._declared.output_schema and not new._declared.output_schema:
            cause = f"the selection of {tool} could no longer be checked: its output schema is gone"
            yield config.problem((*keys, "select"), cause)
    before, after = ({each.name for each in side._rules.conditions} for side in (old, new))
    for name in sorted(before - after):
        yield config.problem(("rules", name), f"rule {quote(name)} would no longer apply to {tool}")
