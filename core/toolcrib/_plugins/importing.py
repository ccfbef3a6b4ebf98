"""Importing plugins, and telling whose a tool is."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from operator import eq
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from toolcrib._base.errors import CompileError
from toolcrib._plugins.discovery import Discovery, Installed, discover

if TYPE_CHECKING:
    from pydantic_core.core_schema import CoreSchema, ValidationInfo
    from typing_extensions import Self

_CLOCK_TICK = 0.02  # seconds by which a file's time may lag the clock


def is_file(module: str) -> bool:
    """Whether a `module` key is a path, and no dotted name."""
    return module.endswith(".py") or "/" in module or "\\" in module


def local_name(path: str) -> str:
    """A name in `sys.modules` for a file, which no other folder's file of that name shares."""
    import zlib

    return f"_toolcrib_{zlib.crc32(os.fsencode(path)):08x}_{_stem(path)}"


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".py").replace(".", "_")


class Importer:
    """Imports the plugins of one catalogue: each once, however many tables use it."""

    def __init__(self, local_targets: Iterable[str] = ()) -> None:
        self._local_targets = tuple(local_targets)
        self._imported: dict[str, Any] = {}
        self._installed: Discovery | None = None
        # For each target, when it was first imported, and the modules that were there before.
        self._before: dict[str, tuple[float, set[str]]] = {}
        self._locks: dict[tuple[int, str | None], threading.RLock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Importer, (self._local_targets,)

    def _lock(self, target: str, folder: str | None = None) -> threading.RLock:
        """Guards one import, so that a hung one holds up no other installed plugin.

        Imports that search a folder share a lock. Each process has its own, since a fork may copy
        one that is held.
        """
        key = None if folder or os.path.isabs(target) else target
        return self._locks.setdefault((os.getpid(), key), threading.RLock())

    @property
    def installed(self) -> Discovery:
        self._installed = self._installed or discover()
        return self._installed

    def find(self, name: str, afresh: bool) -> list[Installed]:
        """The entry points of this name. A miss is checked again: an upgrade may have ended."""
        if self._installed and (afresh or len(self._installed.plugins.get(name, ())) != 1):
            importlib.invalidate_caches()
            self._installed = discover()
        return self.installed.plugins.get(name, [])

    def load(self, target: str, folder: str | None = None) -> Any:
        """The plugin at an absolute path, or at `module[:object]`. `folder` is searched last."""
        with self._lock(target, folder):
            if target not in self._imported:
                self._before.setdefault(target, (time.time(), _modules_of(target)))
                local = os.path.isabs(target)
                top = _top(target)
                folder = os.path.dirname(target) if local else folder
                with _Neighbours(folder, top, {top}).searching() if folder else nullcontext():
                    self._imported[target] = _run(target) if local else _import(target)
            return self._imported[target]

    def forget_if_replaced(self, target: str) -> None:
        """Undo an import whose files have changed since, so that two versions are never mixed."""
        with self._lock(target):
            if target not in self._before:
                return
            started, earlier = self._before[target]
            names = _modules_of(target) - earlier
            if any(_has_changed(sys.modules.get(name), started) for name in names):
                del self._before[target]
                self._imported.pop(target, None)
                for name in names:
                    sys.modules.pop(name, None)

    def belongs_elsewhere(self, module: str, target: str) -> bool:
        """Whether `module` is more another plugin's than that of the plugin at `target`."""
        own = _kinship(module, target)
        if own > module.count(".") + 1:
            return False
        installed = (each.target for same in self.installed.plugins.values() for each in same)
        return any(_kinship(module, other) > own for other in (*installed, *self._local_targets))


def _top(target: str) -> str:
    """The name of a plugin's top-level package."""
    return local_name(target) if os.path.isabs(target) else target.partition(":")[0].split(".")[0]


def _modules_of(target: str) -> set[str]:
    """The names of the imported modules in the same top-level package as a plugin."""
    top = _top(target)
    return {name for name in list(sys.modules) if name.partition(".")[0] == top}


def _has_changed(module: object, since: float) -> bool:
    """Whether a module's file, or the folder of a package that has none, is new or gone."""
    file = getattr(module, "__file__", None)
    try:
        places = [file] if file else getattr(module, "__path__", ())
        return any(os.stat(each).st_ctime > since - _CLOCK_TICK for each in places)
    except OSError:
        return True


def _kinship(module: str, target: str) -> int:
    """How many leading parts of its name `module` shares with a plugin; one more if it is it."""
    local = os.path.isabs(target)
    names = (local_name(target), _stem(target)) if local else (target.partition(":")[0],)
    alike = (map(eq, module.split("."), name.split(".")) for name in names)
    return max(sum(takewhile(bool, parts)) for parts in alike) + (module in names)


class ImportPath(str):
    """The type of a setting that names Python code as `module:name`.

    Attributes:
        folder: That of `tools.toml`, where the module may lie if it is not installed.
    """

    folder = "."

    def __new__(cls, text: str, folder: str = ".") -> Self:
        path = super().__new__(cls, text)
        path.folder = folder
        return path

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> CoreSchema:
        from pydantic_core import core_schema

        return core_schema.with_info_after_validator_function(cls._read, core_schema.str_schema())

    @classmethod
    def _read(cls, text: str, info: ValidationInfo) -> Self:
        if not re.fullmatch(r"\w+(\.\w+)*(?<!\.py):[^\s:.]+(\.[^\s:.]+)*", text):
            raise ValueError(
                f'"{text}" is not of the form "module:name"\n'
                '  write the module as you would import it, as in "textwrap:shorten"'
            )
        return cls(text, str((info.context or {}).get("folder", ".")))

    def load(self) -> Any:
        """Import the module, and return what the name stands for."""
        from pkgutil import resolve_name

        with self.searching():
            return resolve_name(self)

    def searching(self, lasting: bool = False) -> AbstractContextManager[set[str]]:
        """Within the block, the module and what it imports may come from `folder`.

        It gives the set of the top-level modules found there. With `lasting`, those in the set
        can still import from the folder after the block.
        """
        return _Neighbours(self.folder, _top(self), set()).searching(lasting)


class _Neighbours:
    """Finds one module in a folder, and then what the modules found there import from it.

    It comes last, so that no file replaces a library. It does not serve a library: the folder may
    be a model's workspace, and libraries try optional imports.
    """

    def __init__(self, folder: str, sought: str, askers: set[str]) -> None:
        self._folder = folder
        self._sought = sought
        self._askers = askers

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        frame = sys._getframe(1)
        while frame.f_back and _package_of(frame) in ("importlib", "_frozen_importlib"):
            frame = frame.f_back
        if path is not None or not (name == self._sought or _package_of(frame) in self._askers):
            return None
        if spec := PathFinder.find_spec(name, [self._folder]):
            self._askers.add(name)
        return spec

    @contextmanager
    def searching(self, lasting: bool = False) -> Iterator[set[str]]:
        sys.meta_path.append(self)
        importlib.invalidate_caches()
        try:
            yield self._askers
        finally:
            self._sought = ""
            if not (lasting and self._askers):
                sys.meta_path.remove(self)


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _import(target: str) -> Any:
    module, _, attributes = target.partition(":")
    found = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        found = getattr(found, name)
    return found() if isinstance(found, type) else found


def _run(path: str) -> ModuleType:
    file = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
    name = local_name(path)
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or not os.path.isfile(file):
        raise CompileError(f"there is no Python file or package at {path}")
    earlier = {each: sys.modules.pop(each) for each in _modules_of(path)}
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode misses an edit made within the same second.
        with open(file, "rb") as source:
            code = compile(source.read(), file, "exec", dont_inherit=True)
        exec(code, vars(module))
    except BaseException:
        for each in _modules_of(path):
            del sys.modules[each]
        # A catalogue that runs the earlier code may still import from it.
        sys.modules.update(earlier)
        raise
    return module
