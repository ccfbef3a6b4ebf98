"""From what plugins offer, and the operator's rules, to a catalogue."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from toolcrib._base.errors import CompileError, DuplicateToolError
from toolcrib._base.log import logger
from toolcrib._base.text import quote
from toolcrib._catalog.catalog import ToolCatalog, check_size
from toolcrib._catalog.descriptor import HOST, ToolDescriptor
from toolcrib._catalog.source import HookSource, Origin
from toolcrib._compile.curate import curate, final_name
from toolcrib._compile.names import duplicates
from toolcrib._compile.offer import Offer, confinement, is_enabled, is_required
from toolcrib._compile.patterns import LONGEST_PATTERN, Names, is_pattern
from toolcrib._compile.profiles import Known, check_profiles, narrow
from toolcrib._compile.selection import Selected, select
from toolcrib._config.config import Config
from toolcrib._config.confinement import check_confinement
from toolcrib._config.layer import toml_key
from toolcrib._plugins.source import PluginSource

_CALL_HOOKS = ("toolcrib_before_call", "toolcrib_after_call")


class Assembly:
    """One run of curation."""

    def __init__(self, config: Config, offers: Sequence[Offer], notes: Iterable[str]) -> None:
        self._config = config
        self.offers = offers
        self._skipped = [*notes, *(offer.failure for offer in offers if offer.failure)]
        self.selections: dict[str, list[Selected]] = {}
        _check_tables(config)
        check_confinement(config)
        _check_patterns(config)
        self._active = [offer for offer in offers if self._select(offer)]

    def catalog(self, tools: Iterable[Any], profile: str | None, check: bool) -> ToolCatalog:
        """Raises `CompileError` with every mistake. `check` runs the plugins' own checks."""
        config = self._config
        descriptors = self._descriptors(tools)
        if config.profiles or profile is not None:
            check_profiles(config, self._known(), profile)
        labels = {offer.name: offer.label for offer in self.offers}
        if clashes := list(duplicates(config, descriptors, labels)):
            raise DuplicateToolError(*config.problems, *clashes)
        if config.problems:
            raise CompileError(*config.problems)
        for problem in self._skipped:
            logger().warning("skipped: %s", problem)
        catalog = ToolCatalog(descriptors, self._skipped)
        if check:
            self.check(catalog)
        if profile is None:
            return catalog
        return catalog.subset(narrow(descriptors, config.profiles[profile]))

    def check(self, catalog: ToolCatalog) -> None:
        """Raises `CompileError` with what the plugins' own checks object to."""
        if checkers := self._with_hooks(self._active, ("toolcrib_check",)):
            from toolcrib._compile.checks import run_checks

            run_checks(catalog, checkers, self._config.environment)

    def _select(self, offer: Offer) -> bool:
        """Apply a table's rules. False if the plugin gives no tools and no hooks."""
        config, name = self._config, offer.name
        if offer.failure or not is_enabled(config, name):
            return False
        self.selections[name] = selected = select(config, name, offer.declarations, not offer.live)
        broken = [each.declared for each in selected if each.kept and each.declared.error]
        for declared in broken:
            keys = ("plugins", name, "tools", declared.name)
            cause = f"plugin {offer.label}: {declared.error}"
            advice = f"to go on without it:\n    [{toml_key(keys)}]\n    enabled = false"
            if is_required(config, name):
                config.complain(keys, cause, advice)
            else:
                self._skipped.append(f"{cause}\n  {advice}")
        return not broken or is_required(config, name)

    def _descriptors(self, tools: Iterable[Any]) -> list[ToolDescriptor]:
        config = self._config
        check_size(sum(each.kept for offer in self._active for each in self.selections[offer.name]))
        named = [offer for offer in self._active if offer.name in config.plugins]
        for_all: tuple[HookSource, ...] = self._with_hooks(named, _CALL_HOOKS)
        shared = _shared_by_all(config)
        by_plugin: dict[str, list[ToolDescriptor]] = {}
        for offer in self._active:
            hooks = for_all
            if offer.name not in config.plugins:  # its hooks see its own tools alone
                own = self._with_hooks([offer], _CALL_HOOKS)
                hooks = tuple(sorted((*for_all, *own), key=lambda source: source.name))
            origin = Origin(offer.source, config.environment, hooks, offer.source, **shared)
            by_plugin[offer.name] = [
                curate(config, offer.name, each, origin, offer.live)
                for each in self.selections[offer.name]
                if each.kept and not each.declared.error
            ]
        if tools and is_enabled(config, HOST):
            from toolcrib._compile.host import curate_host

            curated = list(curate_host(config, tools, for_all, shared))
            self.selections[HOST] = [selected for selected, _ in curated]
            by_plugin[HOST] = [descriptor for _, descriptor in curated if descriptor]
        return [each for name in sorted(by_plugin) for each in by_plugin[name]]

    @staticmethod
    def _with_hooks(offers: Iterable[Offer], hooks: tuple[str, ...]) -> tuple[PluginSource, ...]:
        """Those with one of these hooks. A plugin that several tables use is there once."""
        found: dict[object, PluginSource] = {}
        for source in (offer.source for offer in offers):
            if any(name in hooks for name in source.hook_names or ()):
                found.setdefault((source.spec.use, source.spec.module), source)
        return tuple(found.values())

    def _known(self) -> Known:
        config = self._config
        every = [(name, each) for name, selected in self.selections.items() for each in selected]
        plugins = {HOST, *config.plugins, *(offer.name for offer in self.offers)}
        away = plugins - self.selections.keys()
        mentioned = any(HOST in each.get("plugins", ()) for each in config.profiles.values())
        if HOST not in config.plugins and not mentioned:
            away.discard(HOST)
        names = [(each.declared.name, final_name(config, name, each)) for name, each in every]
        return Known(
            Names(sorted(plugins)),
            Names(each.settled.get("category", each.declared.category) for _, each in every),
            Names(final for _, final in names),
            {declared: final for declared, final in names if declared != final},
            complete=not away,
        )


def _shared_by_all(config: Config) -> dict[str, Any]:
    """The fields of an `Origin` that the file as a whole decides."""
    log, model = config.catalog.get("audit_log"), config.catalog.get("search_model")
    if model and model.startswith((".", "~", "/")):
        model = config.resolve(("catalog", "search_model"), model)
    log = log and config.resolve(("catalog", "audit_log"), log)
    return {"confinement": confinement(config), "audit_log": log, "search_model": model}


def _check_patterns(config: Config) -> None:
    """Raises `CompileError`, since every later step would try to match one that is too long."""
    tables = (("plugins", config.plugins), ("profiles", config.profiles))
    problems = [
        config.problem(
            (kind, name, key, written),
            f"the pattern {quote(written, 40)} is longer than {LONGEST_PATTERN:,} characters",
        )
        for kind, named in tables
        for name, table in named.items()
        for key in ("only", "tools", "plugins", "categories", "exclude")
        for written in table.get(key, ())
        if len(written) > LONGEST_PATTERN and is_pattern(written)
    ]
    if problems:
        raise CompileError(*config.problems, *problems)


def _check_tables(config: Config) -> None:
    for name, table in config.data.get("serve", {}).get("tokens", {}).items():
        where = ("serve", "tokens", name)
        if "token" not in table:
            config.complain(where, f"token {quote(name)} has no value", 'write token = "${NAME}"')
        if "profile" in table and table["profile"] not in config.profiles:
            hint = config.hint(table["profile"], config.profiles)
            config.complain(
                (*where, "profile"), f"there is no profile {quote(table['profile'])}", hint
            )
    for name, table in config.plugins.items():
        keys = ("plugins", name)
        if name == HOST:
            for key in sorted(table.keys() & {"use", "module", "settings", "isolate"}):
                cause = f"[plugins.host] is for the host's own tools, and takes no {quote(key)}"
                config.complain((*keys, key), cause, "give this table another name")
        elif "use" in table and "module" in table:
            cause = f'plugin {quote(name)} has both "use" and "module"'
            config.complain((*keys, "module"), cause, "keep one")
