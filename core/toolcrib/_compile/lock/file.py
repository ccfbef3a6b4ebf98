"""Reading and writing the lock file."""

from __future__ import annotations

import gc
import json
import re
from typing import Any, NoReturn

from toolcrib._base.declaration import FIELDS
from toolcrib._base.errors import CompileError
from toolcrib._base.files import replace_file
from toolcrib._base.text import escape_controls, quote
from toolcrib._base.values import MAX_DEPTH, MIB
from toolcrib._config.config import RELOCK
from toolcrib._config.layer import DISK, Storage
from toolcrib._schema.foreign_results import describes_foreign_result, may_hold_one

VERSION = 1
_DEEPEST = 4 * MAX_DEPTH  # a schema's level is two of JSON, and a default adds its own

Lock = dict[str, Any]

# For each kind of record: the type of each key that it may have, and the keys that it must have.
_LOCK = (
    {"version": int, "discover": bool, "checked": str, "packaged": dict, "plugins": dict},
    {"discover", "plugins"},
)
_PLUGIN_KEYS = {"source": str, "automatic": bool, "state": str, "distribution": str, "version": str}
_PLUGIN = (
    {**_PLUGIN_KEYS, "upstream": str, "instructions": str, "warnings": list}
    | {"hooks": list, "tools": list},
    {"source", "hooks", "tools"},
)
_ABSENT_PLUGIN = (_PLUGIN_KEYS, {"source"})
_TOOL = (
    {name: each.stored_as for name, each in FIELDS.items()},
    {name for name, each in FIELDS.items() if each.is_required},
)
_BROKEN_TOOL = ({"name": str, "broken": bool}, {"name"})


class NewerLock(CompileError):
    """The one kind of unreadable lock that must not be written over."""


def read_lock(path: str, storage: Storage = DISK) -> Lock:
    """Raises `CompileError`, with the cause, for a lock that cannot be trusted whole."""
    if not storage.is_present(path):
        raise CompileError(f"{path}: no such file\n  {RELOCK} to write it")
    text = storage.read_text(path, path, 1024 * MIB)
    try:
        lock = json.loads(text, parse_constant=_no_number, parse_float=_finite)
        version = lock.get("version") if isinstance(lock, dict) else None
        if type(version) is int and version > VERSION:
            raise NewerLock(
                f"{path}: written by a newer toolcrib, in format version {version}; "
                f"this one reads version {VERSION}\n  upgrade toolcrib"
            )
        if version != VERSION:
            raise ValueError("it has no format version, so it is no lock of toolcrib's")
        _check_depth(lock)
        _check_shape(lock)
        _drop_foreign_results(lock)
        if "\\" in text and re.search(r"\\u[dD]", text):
            json.dumps(lock, ensure_ascii=False).encode()  # raises for half a surrogate pair
    except NewerLock:
        raise
    except json.JSONDecodeError as error:
        raise CompileError(f"{path}{_syntax(text, error)}\n  {RELOCK} to write it anew") from None
    except (ValueError, RecursionError) as error:
        raise CompileError(f"{path}: damaged: {error}\n  {RELOCK} to write it anew") from None
    result: Lock = lock
    return result


def _drop_foreign_results(lock: Lock) -> None:
    entries = lock["plugins"].values()
    tools = [tool for each in entries for tool in each.get("tools", ()) if "output_schema" in tool]
    for tool in tools if may_hold_one([tool["output_schema"] for tool in tools]) else ():
        if describes_foreign_result(tool["output_schema"]):
            del tool["output_schema"]


def _no_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    return number if number - number == 0 else _no_number(text)


def _syntax(text: str, error: json.JSONDecodeError) -> str:
    if marker := re.search(r"(?m)^(<{7}|={7}|>{7})", text):
        line = text.count("\n", 0, marker.start()) + 1
        return f":{line}: it holds merge markers, from a conflict that was not resolved"
    if not text.strip():
        return ": it is empty"
    if (
        text.startswith("{")
        and "\n" not in text[error.pos :].rstrip()
        and error.msg != "Extra data"
    ):
        return f":{error.lineno}: it is cut short"
    return f":{error.lineno}: not valid JSON: {error.msg}"


def _check_depth(lock: Lock) -> None:
    level: list[Any] = [lock]
    for _ in range(_DEEPEST + 1):
        if not (level := gc.get_referents(*level)):  # the members of every list and dict
            return
    raise ValueError("it is nested too deeply")


def _check_shape(lock: Lock) -> None:
    _check(lock, _LOCK, "the lock")
    for name, lines in lock.get("packaged", {}).items():
        if type(lines) is not list or {*map(type, lines)} - {str}:
            raise ValueError(f"the lines of {quote(name)} are not text")
    for name, entry in lock["plugins"].items():
        where = f"plugin {quote(name)}"
        absent = isinstance(entry, dict) and entry.get("state") in ("disabled", "unavailable")
        _check(entry, _ABSENT_PLUGIN if absent else _PLUGIN, where)
        if not all(isinstance(hook, str) for hook in entry.get("hooks", ())):
            raise ValueError(f"the hooks of {where} are not names")
        if not all(isinstance(text, str) for text in entry.get("warnings", ())):
            raise ValueError(f"the warnings of {where} are not text")
        where = f"a tool of {where}"
        for tool in entry.get("tools", ()):
            broken = isinstance(tool, dict) and tool.get("broken")
            _check(tool, _BROKEN_TOOL if broken else _TOOL, where)
            if not broken and not _is_object_schema(tool["parameters"]):
                raise ValueError(f"the parameters of tool {quote(tool['name'])} are no schema")
            for key, what in (("former_names", "former names"), ("sends_to", "destinations")):
                if key in tool and {*map(type, tool[key])} - {str}:
                    raise ValueError(f"the {what} of tool {quote(tool['name'])} are not names")
            if "examples" in tool and {*map(type, tool["examples"])} - {dict}:
                raise ValueError(f"the examples of tool {quote(tool['name'])} are no arguments")
            if "icons" in tool:
                from toolcrib._base.icons import flaw_in_icons

                if flaw := flaw_in_icons(tool["icons"]):
                    raise ValueError(f"in tool {quote(tool['name'])}, {flaw}")


def _check(record: Any, shape: tuple[dict[str, Any], set[str]], where: str) -> None:
    """An unknown key is refused too: a damaged `hidden` must not show a tool."""
    types, needed = shape
    if not isinstance(record, dict):
        raise ValueError(f"{where} is not a JSON object")
    for key, value in record.items():
        if type(value) is not (wanted := types.get(key)) and wanted is not object:
            raise ValueError(f"{where} has {'a wrong' if wanted else 'an unknown'} {quote(key)}")
    if not needed <= record.keys():
        raise ValueError(f"{where} has no {quote(min(needed - record.keys()))}")


def _is_object_schema(schema: dict[str, Any]) -> bool:
    """As far as a descriptor reads it. The first call compares the whole with the live tool."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (
        type(properties) is dict
        and type(required) is list
        and {*map(type, properties.values())} <= {dict, bool}
        and {*map(type, required)} <= {str}
    )


def write_lock(path: str, lock: Lock) -> None:
    """All or nothing: whoever is killed halfway leaves the old file whole."""
    # A reviewer must be able to see every character that a model will get.
    lines = json.dumps(lock, indent=2, ensure_ascii=False).split("\n")
    try:
        replace_file(path, ("\n".join(map(escape_controls, lines)) + "\n").encode())
    except OSError as error:
        raise CompileError(f"{path}: cannot be written: {error.strerror}") from None
