"""A plugin that has been imported and set up for one table."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Any

from toolcrib._base.declaration import Declaration
from toolcrib._base.errors import CompileError
from toolcrib._base.text import escape_controls, truncate, well_formed
from toolcrib._catalog.catalog import MAX_TOOLS, check_size
from toolcrib._context import Context
from toolcrib._declare.decorator import mark_of
from toolcrib._declare.hooks import LOGIN, TOOLS, Hook, with_settings
from toolcrib._declare.live import LiveTool, name_of, read_tool
from toolcrib._declare.members import flatten, is_foreign_tool, marked_members
from toolcrib._plugins.listing import passing_context
from toolcrib._plugins.settings import BadSettings, validate_settings

Scrub = Callable[[str], str]

_LONGEST_UPSTREAM = 200
_LONGEST_WARNING = 1000
_LONGEST_INSTRUCTIONS = 16_000


class LoadedPlugin:
    """Its hooks, settings and tools. A tool's signature is read only when it is asked for."""

    def __init__(
        self,
        plugin: Any,
        given: dict[str, Any],
        folder: str,
        table: str,
        is_foreign: Callable[[str], bool],
        scrub: Scrub | None,
        shared: bool | None,
    ) -> None:
        self._shared = shared
        self.has_no_safe_default = False  # its resource needs the table to say `shared`
        self.hooks = _hooks(plugin)
        readers = [each for each in self.hooks.values() if "settings" in each.wants]
        self.settings = validate_settings(readers, given, folder, table)
        for each in readers:
            each.settings = self.settings
        self.login = self.hooks.pop(LOGIN, None)
        hook = self.hooks.get(TOOLS)
        self._unread_settings = [] if readers or (hook and hook.wants) else list(given)
        self.takes_time = hook is not None and inspect.iscoroutinefunction(hook.function)
        self.upstream: str | None = None
        self.instructions: str | None = None
        self.notes: list[str] = []  # for `check`. Unlike warnings, they are not locked
        # What it left out. With None, a tool that cannot be read fails the compile.
        self.warnings: list[str] | None = None
        # The tools that it could not make: where in the settings each one's fault is, and what.
        self.broken: dict[str, tuple[tuple[str, ...], str]] = {}
        self._plugin, self._is_foreign = plugin, is_foreign
        self._has_secrets = scrub is not None
        self._scrub: Scrub = scrub or str

    @property
    def hook_names(self) -> tuple[str, ...]:
        """As the lock records them: also which of them run for each table, with its settings."""
        readers = (n for n, hook in self.hooks.items() if n != TOOLS and "settings" in hook.wants)
        return tuple(sorted((*self.hooks, *map(with_settings, readers))))

    def ask(self, context: Callable[[], Context] | None = None) -> None:
        """Get its tools. What it opens for that stays open, if an executor lends its `context`."""
        plugin, scrub, hook = self._plugin, self._scrub, self.hooks.get(TOOLS)
        if hook is not None:
            with (
                nullcontext(context())
                if context and "ctx" in hook.wants
                else passing_context(self._shared) as ctx
            ):
                ctx.settings = self.settings
                offered = settle(hook(ctx=ctx))
            self.has_no_safe_default = ctx._has_no_safe_default
            self.upstream = _upstream(offered, scrub)
            self.warnings = _warnings(offered, scrub)
            self.broken = dict(getattr(offered, "toolcrib_broken", ()))
            notes = getattr(offered, "toolcrib_notes", ())
            self.notes = [warning_text(scrub(str(each))) for each in notes]
            given = getattr(offered, "toolcrib_instructions", None)
            self.instructions = instructions_text(given, scrub)
            is_one = callable(offered) or is_foreign_tool(offered)
            every = flatten([offered] if is_one else offered or ())
            self._tools = list(islice(every, MAX_TOOLS + 1))
        elif mark_of(plugin):
            self._tools = [plugin]
        else:
            self._tools = self._marked()
        check_size(len(self._tools))
        self._redactor = None
        if self.warnings is not None:
            self._tools = list(filter(self._has_name, self._tools))
        self._names = [name_of(each) for each in self._tools]
        if self._has_secrets and hook and hook.wants:
            from toolcrib._plugins.redaction import Redactor

            homes = (hook.function.__module__, *map(_home, self._tools))
            self._redactor = Redactor(scrub, homes)
            self._names = list(map(self._redactor.text, self._names))
        self._by_name = dict(zip(self._names, self._tools, strict=True))
        self._live: dict[str, LiveTool] = {}

    def _has_name(self, tool: Any) -> bool:
        try:
            name_of(tool)
        except CompileError as error:
            self._leave_out(error)
            return False
        return True

    def _leave_out(self, error: CompileError) -> None:
        assert self.warnings is not None
        self.warnings.append(warning_text(self._scrub(f"left out: {error}")))

    @property
    def is_empty(self) -> bool:
        """Whether it has neither a tool nor a hook."""
        return not (self._tools or self.hooks)

    def _marked(self) -> list[Any]:
        return [t for t in marked_members(self._plugin) if not self._is_foreign(_home(t))]

    def unlisted(self) -> list[str]:
        """The names of the `@tool`s that its hook left out, as it may well mean to."""
        names = []
        for each in self._marked() if TOOLS in self.hooks else ():
            with suppress(CompileError):  # a lambda, which the hook may have named
                names.append(name_of(each))
        return [name for name in names if name not in self._by_name]

    def declarations(self) -> tuple[Declaration, ...]:
        """Every tool, in order. Raises `BadSettings` for settings that nothing could read."""
        declared = [Declaration(n, error=self._scrub(why)) for n, (_, why) in self.broken.items()]
        for name, each in zip(self._names, self._tools, strict=True):
            try:
                live = self._live[name] = self._read(each)
                declared.append(live.declaration)
            except CompileError as error:
                if self.warnings is None:
                    declared.append(Declaration(name, error=self._scrub(str(error))))
                else:
                    self._leave_out(error)
        if self._unread_settings and not any(live.context_names for live in self._live.values()):
            advice = "this plugin takes no settings"
            raise BadSettings([((key,), "is unknown", advice) for key in self._unread_settings])
        return tuple(declared)

    def live(self, name: str) -> LiveTool | None:
        if name not in self._live and name in self._by_name:
            self._live[name] = self._read(self._by_name[name])
        return self._live.get(name)

    def _read(self, tool: Any) -> LiveTool:
        live = read_tool(tool)
        if self._redactor is None:
            return live
        return live._replace(declaration=self._redactor.declaration(live.declaration))


def settle(value: Any) -> Any:
    """The value of a compile-time hook, which may be async, whether or not a loop is running."""
    if not inspect.isawaitable(value):
        return value
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def wait() -> Any:
        return await value

    if asyncio._get_running_loop() is None:
        return asyncio.run(wait())
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, wait()).result()


def _upstream(offered: Any, scrub: Scrub) -> str | None:
    """The name and version of the service behind the tools, on one line, if the hook gave them."""
    match getattr(offered, "toolcrib_upstream", None):
        case (str(name), str(version)):
            return warning_text(scrub(f"{name} {version}"))[:_LONGEST_UPSTREAM] or None
    return None


def instructions_text(given: object, scrub: Scrub) -> str | None:
    """What a plugin tells a model about all of its tools, with no secret and of bounded length."""
    if not isinstance(given, str | None):
        raise CompileError(f"toolcrib_instructions must be text, not {type(given).__name__}")
    return truncate(well_formed(scrub(given or "")).strip(), _LONGEST_INSTRUCTIONS) or None


def _warnings(offered: Any, scrub: Scrub) -> list[str] | None:
    given = getattr(offered, "toolcrib_warnings", None)
    if given is None:
        return None
    every = given if isinstance(given, list | tuple) else [given]
    return [warning_text(scrub(str(each))) for each in every]


def warning_text(text: str) -> str:
    """A plugin's warning on one line of bounded length."""
    return escape_controls(well_formed(" ".join(text.split())))[:_LONGEST_WARNING]


def _home(tool: Any) -> str:
    mark = mark_of(tool)
    return mark.module if mark else ""


def _hooks(plugin: Any) -> dict[str, Hook]:
    own = getattr(plugin, "__dict__", {})
    suspects = [
        name
        for name in dir(plugin)
        if name.startswith("toolcrib_") and mark_of(getattr(plugin, name, None)) is None
    ]
    # A hook under another name shows only by its mark. A plugin with none never loads pluggy.
    members = (*own.values(), *vars(type(plugin)).values())
    if not suspects and not any(
        inspect.isfunction(m) and hasattr(m, "toolcrib_impl") for m in members
    ):
        return {}
    from toolcrib._plugins.hookimpls import read_hooks

    return read_hooks(plugin, suspects)
