"""Importing a server's module, which may lie beside `tools.toml`."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from toolcrib import ImportPath

_found: list[tuple[str, set[str]]] = []  # each folder, with the top-level modules found in it
_hosts: dict[str, list[Any]] = {}  # by its name in `sys`, once for each block that swaps it
_swapping = threading.Lock()

# Held from finding a module stale to forgetting it. Otherwise a thread could forget the fresh
# module that another is importing in its place.
forgetting = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=forgetting.acquire,
        after_in_parent=forgetting.release,
        after_in_child=forgetting.release,
    )


def import_beside(module: str, folder: str) -> ModuleType:
    """The installed module of this name, or else the one in `folder`."""
    top = module.partition(".")[0]
    with ImportPath(module, folder).searching(lasting=True) as names:
        with forgetting:
            # Another project's modules of the same names
            _forget(lambda home, name: home != folder and (name == top or _is_in(folder, name)))
            _found.append((folder, names))
        return importlib.import_module(module)


def _is_in(folder: str, name: str) -> bool:
    return PathFinder.find_spec(name, [folder]) is not None


def forget(module: str, folder: str) -> None:
    """Have a server's module, and those of its folder, run again at the next import."""
    sys.modules.pop(module, None)
    _forget(lambda home, name: home == folder)


def _forget(is_stale: Callable[[str, str], bool]) -> None:
    for home, names in _found:
        stale = {name for name in list(names) if is_stale(home, name)}
        names -= stale
        for name in list(sys.modules) if stale else ():
            if name.partition(".")[0] in stale:
                sys.modules.pop(name, None)


@contextmanager
def swapped(name: str, stand_in: Callable[[Any], Any]) -> Iterator[None]:
    """Hide the host's value of `sys.NAME`. It comes back when the last such block ends."""
    with _swapping:
        held = _hosts.setdefault(name, [])
        held.append(held[0] if held else getattr(sys, name))
        setattr(sys, name, stand_in(held[0]))
    try:
        yield
    finally:
        with _swapping:
            value = held.pop()
            if not held:
                setattr(sys, name, value)
