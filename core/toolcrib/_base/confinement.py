"""What the operator decided in `[sandbox]`, and what the configuration itself adds to it."""

from __future__ import annotations

from typing import NamedTuple


class Confinement(NamedTuple):
    """Every path is absolute."""

    workspace: str
    network: bool = False
    unconfined: bool = False
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()  # paths, and patterns for names
    pass_env: tuple[str, ...] = ()
    blocked_commands: tuple[str, ...] = ()
    max_seconds: float | None = 600
    max_output_mb: int = 2048
    max_memory_mb: int = 4096
    max_processes: int = 1024
    # What decides a model's rights: files, whether or not they exist, and the plugins' modules.
    own_files: tuple[str, ...] = ()
    own_modules: tuple[tuple[str, str], ...] = ()  # a path or a dotted name, and a folder to search
    code: tuple[str, ...] = ()  # what an isolated plugin must be able to import
