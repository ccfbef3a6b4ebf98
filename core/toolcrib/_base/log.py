"""The log. `logging` is imported by the first line written, not by every program."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from toolcrib._base.text import well_formed

if TYPE_CHECKING:
    from logging import Logger

PROGRESS = 25  # between INFO and WARNING: the command line shows it


def logger() -> Logger:
    import logging

    return logging.getLogger("toolcrib")


def log_fault(message: str, error: BaseException, scrub: Callable[[str], str] = str) -> None:
    """Log an exception with its traceback, and with no secret in either."""
    import traceback

    trace = "".join(traceback.format_exception(error))
    clean = well_formed(scrub(trace))  # or a handler that writes UTF-8 would lose it
    if clean == trace:
        logger().error("%s", message, exc_info=error)
    else:
        logger().error("%s\n%s", message, clean)
