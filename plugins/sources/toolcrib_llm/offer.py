"""Collects the tools of the chosen `llm` plugins.

A plugin or toolbox that the settings name must work. Any other is left out, with a warning, if it
fails.
"""

import inspect
import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import llm
import pluggy

from toolcrib import Context, ToolError
from toolcrib_llm import Settings
from toolcrib_llm.tools import ToolboxThread, from_tool, from_toolbox

_log = logging.getLogger("toolcrib.llm")
_BUILT_IN = EntryPoint("llm", "llm.default_plugins.default_tools", "llm")


def offer(settings: Settings, ctx: Context) -> list[Any]:
    tools: list[Any] = []
    boxes: list[str] = []
    for entry in choose(settings.plugins):
        own: list[Any] = []
        left_out: list[str] = []
        met = len(boxes)
        try:
            for item, name in registered(entry):
                if not (isinstance(item, type) and issubclass(item, llm.Toolbox)):
                    own.append(from_tool(_as_tool(item, name)))
                    continue
                boxes.append(name := name or item.__name__)
                arguments = settings.toolboxes.get(name, {})
                if not (problem := _argument_error(item, name, arguments)):
                    definitions = ctx.resource(ToolboxThread, item, arguments).tools.values()
                    own += [from_toolbox(each, item, arguments) for each in definitions]
                elif name in settings.toolboxes:
                    raise ToolError(problem)
                else:
                    left_out.append(problem)
            if settings.plugins is not None and not own:
                raise ToolError("; ".join(left_out) or "it has no tools")
        except Exception as error:
            cause = error if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
            if settings.plugins is not None or settings.toolboxes.keys() & boxes[met:]:
                raise ToolError(f"{label(entry)}: {cause}") from error
            own, left_out = [], [str(cause)]
        for problem in left_out:
            _log.warning("left out of %s: %s", label(entry), problem)
        tools += own
    for name in settings.toolboxes:
        if name not in boxes:
            raise _unknown("toolbox", name, boxes)
    return tools


def _as_tool(item: Any, name: str | None) -> llm.Tool:
    if isinstance(item, llm.Tool):
        return replace(item, name=name or item.name)
    if isinstance(item, type):
        raise ToolError(f"the class {item.__name__} is no llm.Toolbox")
    made: llm.Tool = llm.Tool.function(item, name=name)  # type: ignore[no-untyped-call]
    return made


def _argument_error(toolbox: type, name: str, arguments: dict[str, Any]) -> str | None:
    """Say why the toolbox's constructor would refuse these arguments, or return None."""
    signature = inspect.signature(toolbox)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        takes = ", ".join(signature.parameters)
        return f"{name}({takes}) gets its arguments from settings.toolboxes.{name}: {error}"
    return None


def choose(names: list[str] | None) -> list[EntryPoint]:
    """Return the entry points of the named plugins, or of all installed ones for None.

    They are sorted, because the order of installed packages differs from machine to machine.
    """
    installed = sorted(entry_points(group="llm"), key=lambda each: (label(each), each.name))
    if names is None:
        return installed
    known = [_BUILT_IN, *installed]
    for name in names:
        if not any(_normal(name) in _names(each) for each in known):
            raise _unknown("installed llm plugin", name, map(label, known))
    wanted = set(map(_normal, names))
    return [each for each in known if wanted & _names(each)]


def label(entry: EntryPoint) -> str:
    return _normal(entry.dist.name if entry.dist else entry.name)


def registered(entry: EntryPoint) -> list[tuple[Any, str | None]]:
    """Each function, tool or toolbox, with the name that it was registered under, if any."""
    found: list[tuple[Any, str | None]] = []

    def register(tool_or_function: Any, name: str | None = None) -> None:
        found.append((tool_or_function, name))

    # The manager of `llm` is global, and imports every plugin that is installed.
    manager = pluggy.PluginManager("llm")
    manager.register(entry.load())
    if hook := getattr(manager.hook, "register_tools", None):
        hook(register=register)
    return found


def _names(entry: EntryPoint) -> set[str]:
    return {label(entry), _normal(entry.name)}


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _unknown(what: str, name: str, known: Iterable[str]) -> ToolError:
    names = sorted(set(known))
    near = get_close_matches(name, names, 1)
    advice = f'did you mean "{near[0]}"?' if near else f"there are: {', '.join(names) or 'none'}"
    return ToolError(f'there is no {what} "{name}"; {advice}')
