"""What a configuration offers its plugins: a source to load each from, and shared settings."""

import re
from typing import NamedTuple

from toolcrib._base.declaration import Declaration
from toolcrib._base.features import feature_hooks
from toolcrib._base.text import quote
from toolcrib._catalog.source import CatalogSettings, Project, Sharing, StoreSetting
from toolcrib._config.config import Config
from toolcrib._plugins.importing import Importer, is_file
from toolcrib._plugins.source import PluginSource, TableSpec


def table_spec(config: Config, name: str) -> TableSpec:
    """How the plugin of this name is loaded, with the path of its module made absolute."""
    table, keys = config.plugin(name), ("plugins", name)
    module = table.module
    if module is not None and is_file(module):
        module = config.resolve((*keys, "module"), module)
    use = None if module else table.use or name
    decisive = next((key for key in ("settings", "module") if key in table), "use")
    folder = config.layer_of((*keys, decisive)).folder
    return TableSpec(
        name, use, module, dict(table.settings), folder, sharing=Sharing.of(name, table)
    )


class Sources:
    """Makes the source of each plugin. All share one importer."""

    def __init__(self, config: Config) -> None:
        self._config = config
        modules = (table_spec(config, name).module for name in config.plugins)
        self.importer = Importer(filter(None, modules))

    def new(self, spec: TableSpec, hook_names: tuple[str, ...] | None = None) -> PluginSource:
        config = self._config
        for _, source in feature_hooks("source", config.features):
            own: PluginSource | None = source(config, spec, self.importer, hook_names)
            if own is not None:
                return own
        return PluginSource(spec, config.environment, self.importer, hook_names)


def project_of(config: Config) -> Project:
    log = config.catalog.audit_log
    specs = (table_spec(config, name) for name in config.plugins)
    return Project(
        config.folder,
        tuple(filter(None, (layer.path for layer in config.layers))),
        config.environment.env_file,
        config.resolve(("catalog", "audit_log"), log) if log and log != "-" else None,
        tuple((each, spec.folder) for spec in specs for each in _modules(spec)),
        store.files() if (store := _store_of(config)) else (),
    )


def _modules(spec: TableSpec) -> list[str]:
    """Its `module`, and that of each setting that may name Python code, as `module:name`."""
    given = spec.settings.values()
    texts = [each for value in given for each in (value if isinstance(value, list) else [value])]
    targets = (re.match(r"([\w.]+):[^\d/]", each) for each in texts if isinstance(each, str))
    return [*filter(None, [spec.module]), *(found[1] for found in targets if found)]


def catalog_settings(config: Config) -> CatalogSettings:
    project, store = project_of(config), _store_of(config)
    features = dict.fromkeys(sorted(config.features))
    features |= {name: read(config) for name, read in feature_hooks("settings", features)}
    log = project.audit_log or config.catalog.audit_log  # or "-", which is standard output
    return CatalogSettings(project, log, store, features)


class DeclaredPlugin(NamedTuple):
    """A plugin under the name of its table, as it answered or as the lock recorded it."""

    source: PluginSource
    distribution: str | None = None
    version: str | None = None
    declarations: tuple[Declaration, ...] = ()
    failure: str | None = None  # why it was skipped
    live: bool = True  # False if it comes from the lock, and nothing of it may be imported yet

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def label(self) -> str:
        """Its name, with the release of the service behind it, or else with its own."""
        release = self.source.upstream or (self.distribution and self.release)
        return quote(self.name) + (f" ({release})" if release else "")

    @property
    def release(self) -> str:
        return f"{self.distribution} {self.version}"


def _store_of(config: Config) -> StoreSetting | None:
    if (written := config.catalog.store) is None:
        return None
    layer = config.layer_of(keys := ("catalog", "store"))
    return StoreSetting(written, config.environment, layer.place(keys), layer.folder)
