"""Who may do what at a path. The shell's mounts and the file tools' answers both come from this."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


class Grant(NamedTuple):
    """It holds for a real path and all below it, until a deeper grant says otherwise."""

    path: str
    access: Access
    why: str = ""  # completes "it is …", for a refusal


def key(path: str) -> str:
    return path.casefold() if sys.platform == "darwin" else path


def lineage(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    return key(path) == key(folder) or key(path).startswith(key(folder).rstrip("/") + "/")


class Grants:
    def __init__(self, grants: Iterable[Grant] = ()) -> None:
        self._by_path = {key(each.path): each for each in grants}

    def __iter__(self) -> Iterator[Grant]:
        """Each after those that it lies within."""
        return iter(sorted(self._by_path.values()))

    def at(self, path: str) -> Grant:
        for each in lineage(key(path)):
            if each in self._by_path:
                return self._by_path[each]
        return Grant("/", Access.NONE, "outside the workspace")

    def is_writable(self, path: str) -> bool:
        return self.at(os.path.realpath(path)).access == Access.WRITE

    def widen(self, path: str, access: Access, why: str = "") -> None:
        if self.at(path).access < access:
            self._by_path[key(path)] = Grant(path, access, why)

    def narrow(self, path: str, access: Access, why: str) -> None:
        """Nothing below `path` keeps more than `access` either."""
        if self.at(path).access > access:
            self._by_path[key(path)] = Grant(path, access, why)
        for name, each in list(self._by_path.items()):
            if each.access > access and is_within(each.path, path):
                self._by_path[name] = Grant(each.path, access, why)

    def set(self, path: str, access: Access, why: str) -> None:
        self._by_path[key(path)] = Grant(path, access, why)

    def copy(self) -> Grants:
        return Grants(self._by_path.values())


def links_along(path: str) -> Iterator[str]:
    """Each symbolic link that is followed on the way to `path`, at its real place."""
    done, ahead = "/", path.split("/")
    for _ in range(4096):
        if not ahead:
            return
        step = os.path.normpath(os.path.join(done, ahead.pop(0)))
        if os.path.islink(step):
            yield step
            target = os.readlink(step)
            done, ahead = "/" if os.path.isabs(target) else done, target.split("/") + ahead
        else:
            done = step
