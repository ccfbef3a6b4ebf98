"""Loading one table's plugin when it is first needed, and holding it to what it declared."""

from __future__ import annotations

import os
import threading
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from toolcrib._base.declaration import FIELDS, Declaration
from toolcrib._base.environment import Environment
from toolcrib._base.errors import FAULTS, CompileError, QuotingError, ToolError, describe
from toolcrib._base.log import log_fault
from toolcrib._base.text import quote
from toolcrib._base.values import KeyPath, path_text
from toolcrib._catalog.source import Sharing

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from toolcrib._context import Context
    from toolcrib._declare.hooks import Hook
    from toolcrib._declare.live import LiveTool
    from toolcrib._plugins.importing import Importer
    from toolcrib._plugins.loaded import LoadedPlugin


class TableSpec(NamedTuple):
    """All that is needed to load one table's plugin, in any process. It holds no secret."""

    name: str
    use: str | None  # the entry point, or None where `module` is given
    module: str | None  # an absolute path, or a dotted name
    settings: dict[str, Any]  # as written
    folder: str
    distribution: str | None = None  # the one whose entry point was declared
    isolation: Any = None  # where a feature runs it in another process, how
    sharing: Sharing = Sharing()


class LoadFailure(Exception):
    """Why a plugin did not load. Each cause has a path within its table, and perhaps advice."""

    def __init__(self, *causes: tuple[KeyPath, str, str], in_settings: bool = False) -> None:
        super().__init__("; ".join(cause for _, cause, _ in causes))
        self.causes = causes
        self.in_settings = in_settings


class PluginSource:
    """The source of one table's tools and hooks. If loading fails, the next call tries again."""

    def __init__(
        self,
        spec: TableSpec,
        environment: Environment,
        importer: Importer,
        hook_names: tuple[str, ...] | None = None,
        label: str | None = None,
    ) -> None:
        self.name = spec.name
        self.spec = spec
        self.hook_names = hook_names  # as declared; None until that is known
        self.upstream: str | None = None  # the service behind its tools, once they are declared
        self.warnings: tuple[str, ...] = ()  # what it left out, likewise
        self.instructions: str | None = None  # for a model, as declared or locked
        self.has_no_safe_default = False  # its table must say `shared`, as far as is known
        self._label = label or f"plugin {quote(spec.name)}"
        self._environment = environment
        self._importer = importer
        self.loaded: LoadedPlugin | None = None  # until it has been imported into this process
        self._has_tried = False
        self._locks: dict[int, threading.RLock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = (self.spec, self._environment, self._importer, self.hook_names)
        return type(self), arguments, {"instructions": self.instructions}

    @property
    def is_loaded(self) -> bool:
        return self.loaded is not None

    @property
    def written_settings(self) -> object:
        return self.spec.settings

    @property
    def _lock(self) -> threading.RLock:
        """Guards loading. Each process has its own, since a fork may copy one that is held."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def declare(self) -> tuple[Declaration, ...]:
        """Import the plugin and read all of its tools. Raises `LoadFailure`."""
        return self.begin()()

    def begin(self) -> Callable[[], tuple[Declaration, ...]]:
        """Start `declare`, and return what finishes it, so that plugins can work side by side."""
        from toolcrib._plugins.listing import side_by_side

        loaded, label = self._load()
        ask = side_by_side(loaded.ask, self._label) if loaded.takes_time else loaded.ask

        def finish() -> tuple[Declaration, ...]:
            with self._contained(label):
                ask()
                declarations = loaded.declarations()
            self.loaded, self.hook_names = loaded, loaded.hook_names
            self.upstream, self.warnings = loaded.upstream, tuple(loaded.warnings or ())
            self.instructions = loaded.instructions
            self.has_no_safe_default = loaded.has_no_safe_default
            return declarations

        return finish

    def declared_now(
        self, context: Callable[[], Context] | None
    ) -> tuple[tuple[Declaration, ...], str | None] | None:
        """Its tools and instructions, asked for again and left unused. Raises `LoadFailure`.

        None for a plugin that is not loaded in this process.
        """
        from copy import copy

        if (loaded := copy(self.loaded)) is None:
            return None
        with self._contained(self._label):
            loaded.ask(context)
            return loaded.declarations(), loaded.instructions

    def log_in(self) -> None:
        """Run the plugin's sign-in, without asking for its tools. Raises `LoadFailure`."""
        from toolcrib._plugins.loaded import settle

        loaded, label = self._load()
        if loaded.login is None:
            raise LoadFailure(((), f"{label} has no sign-in", ""))
        with self._contained(label, "sign in"):
            settle(loaded.login())

    def check_imports(self) -> None:
        """Load the plugin, and leave it unused. Raises `LoadFailure`."""
        self._load()

    def import_early(self) -> None:
        with suppress(LoadFailure, ToolError):
            if self.loaded is None:
                self._load()

    def bind(
        self, declared: Declaration, context: Callable[[], Context] | None = None
    ) -> tuple[LiveTool, Any]:
        loaded = self._ready(context)
        self._confirm_instructions(loaded.instructions)
        try:
            with self._lock:
                live = loaded.live(declared.name)
        except CompileError:
            live = None
        if live is None or has_drifted(live.declaration, declared):
            raise Drifted("its definition")
        return live, loaded.settings

    def _confirm_instructions(self, live: str | None) -> None:
        """Raises `Drifted` if they have changed. Those that the catalogue lacks do not count."""
        if self.instructions not in (None, live):
            raise Drifted(f"the text of the instructions of plugin {quote(self.name)}")

    def call_hooks(self) -> dict[str, Hook]:
        return self._ready().hooks

    def hide_credentials(self, text: str) -> str:
        return self._environment.credentials().hide(text)

    def _ready(self, context: Callable[[], Context] | None = None) -> LoadedPlugin:
        with self._lock:
            loaded = self.loaded
            if loaded is None:
                try:
                    loaded, label = self._load()
                    with self._contained(label):
                        loaded.ask(context)
                except LoadFailure as failure:
                    raise QuotingError(str(failure), kind="unavailable") from None
                # A package whose files are still being written imports as an empty one.
                self.loaded = None if loaded.is_empty else loaded
        if loaded.hook_names != self.hook_names:
            raise Drifted(f"the set of hooks of plugin {quote(self.name)}")
        return loaded

    def _load(self) -> tuple[LoadedPlugin, str]:
        from toolcrib._plugins.loaded import LoadedPlugin

        spec, environment = self.spec, self._environment
        target, label = self._target()
        with self._contained(label):
            loaded = LoadedPlugin(
                self._importer.load(target, spec.folder if spec.module else None),
                environment.expand(spec.settings),
                spec.folder,
                spec.name,
                lambda module: self._importer.belongs_elsewhere(module, target),
                environment.scrubber_for(spec.settings),
                spec.sharing.shared,
            )
            environment.add_settings(loaded.settings)
            return loaded, label

    @contextmanager
    def _contained(self, label: str, action: str = "load") -> Iterator[None]:
        """Turn whatever the plugin's code does wrong into a `LoadFailure` with no secret in it."""
        from toolcrib._plugins.settings import BadSettings

        environment = self._environment
        try:
            yield
        except BadSettings as bad:
            causes = (
                (
                    ("settings", *path),
                    environment.scrub(f"{label}: {_setting(path)} {cause}"),
                    advice,
                )
                for path, cause, advice in bad.mistakes
            )
            raise LoadFailure(*causes, in_settings=True) from None
        except FAULTS as error:
            from toolcrib._base.credentials import without_credentials
            from toolcrib._base.extras import with_advice

            ours = isinstance(error, CompileError | ToolError)

            def scrub(text: str) -> str:
                text = environment.credentials().hide(environment.scrub(text))
                return text if ours else without_credentials(text)

            if not ours:
                log_fault(f"{label} failed to {action}", error, scrub)
            cause = with_advice(scrub(str(error) if ours else describe(error)))
            raise LoadFailure(((), f"{label} failed to {action}: {cause}", "")) from None

    def _target(self) -> tuple[str, str]:
        """What to import, and a label for errors. Raises `LoadFailure` for an unset variable."""
        is_retry, self._has_tried = self._has_tried, True
        target, label = self._find(self._label, is_retry)
        if is_retry:
            self._importer.forget_if_replaced(target)
        try:
            unset = list(self._environment.unset(self.spec.settings))
        except CompileError as error:  # the env_file cannot be read
            unset = [((), str(error))]
        if unset:
            raise LoadFailure(*((("settings", *p), f"{label}: {why}", "") for p, why in unset))
        return target, label

    def _find(self, label: str, is_retry: bool) -> tuple[str, str]:
        if self.spec.module is not None:
            return self.spec.module, label
        found = self._importer.find(self.spec.use or "", afresh=is_retry)
        if len(found) != 1:
            state = "installed twice" if found else "not installed"
            raise LoadFailure(((), f"{label} is {state}", ""))
        if self.spec.distribution not in (None, found[0].distribution):
            raise Drifted(f"the distribution of {label}")
        return found[0].target, f"{label} ({found[0].release})"


def has_drifted(live: Declaration | None, declared: Declaration) -> bool:
    """Whether a tool is not what the catalogue says, in the fields that can drift."""
    from toolcrib._schema.order import same_definition

    if live and live != declared:
        unseen = {
            name: getattr(declared, name)
            for name, traits in FIELDS.items()
            if traits.drifts == "never"
            or (traits.drifts == "if locked" and getattr(declared, name) is None)
        }
        # An author's new warning holds at once. Only taking one back needs a review.
        if {*live.sends_to} >= {*declared.sends_to}:
            unseen["sends_to"] = declared.sends_to
        if live.destructive or (live.destructive is None and not declared.destructive):
            unseen["destructive"] = declared.destructive
        live = live._replace(**unseen)
    return not same_definition(live, declared)


def _setting(path: KeyPath) -> str:
    return f"setting {quote(path_text(path))}" if path else "its settings"


class Drifted(ToolError):
    """The refusal of a call whose tool or plugin is no longer what the catalogue says."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} has changed since the catalogue was made; "
            "the operator must review it and run `toolcrib lock`",
            kind="drifted",
        )
