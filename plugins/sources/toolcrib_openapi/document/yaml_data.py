"""Reading YAML as JSON's kinds of data, within limits on nesting and on aliases."""

import json
import re
from typing import Any

import yaml_rs

from toolcrib import ToolError

_MOST_COPIES = 500_000
_MOST_COPIED_BYTES = 512 * 2**20
_EMPTY_LAST_DOCUMENT = re.compile(r"\n---(?:[ \t]+(?:#.*)?)?(?:\n[ \t]*(?:#.*)?)*\Z")
# The parser recurses for each level of block style, and overflows the process's stack.
_TOO_DEEP = re.compile(r"\n {400}|[-?:][ \t]+(?:[-?:][ \t]+){50}")
# The parser tells no spellings, such as 010 and 1.10 in a string schema's unquoted values. So a
# copy of the text is parsed too, in which a mark makes text of each such value.
_MARK = "\ue000"
_RESPELT = re.compile(
    r"""(?<=[\s\[,]) (?!(?:0|-?[1-9][0-9]*)[\s,\]}])
    (?: [-+]?\.?[0-9][0-9a-fA-Fxo_.+-]* | True | TRUE | False | FALSE )
    (?=[ \t]*(?:[,\]}\n#]|\Z))""",
    re.X,
)


def parse_yaml(source: str, label: str) -> Any:
    """The data of a YAML 1.2 text, with its keys as text and its `<<` keys merged."""
    source = source.replace("\r\n", "\n").replace("\r", "\n")
    if deep := _TOO_DEEP.search(source):
        line = source.count("\n", 0, deep.end()) + 1
        raise ToolError(f"{label}:{line}: this is nested too deeply")
    if (end := source.find("\0")) >= 0:  # the parser would take it for the end of the text
        line = source.count("\n", 0, end) + 1
        raise ToolError(f"{label}:{line}: this is not valid YAML: it has a NUL character")
    source = _EMPTY_LAST_DOCUMENT.sub("\n", source)
    try:
        data = _data(source)
        if (twin := _RESPELT.sub(rf"{_MARK}\g<0>", source)) != source:
            _restore(data, _data(twin))
        return data
    except (ValueError, TypeError) as error:
        cause = str(error).splitlines()[-1][:200]
        if cause.startswith("alias"):
            raise ToolError(
                f"{label} has YAML aliases that expand too far; use $ref for what is shared"
            ) from None
        found = re.match(r"YAML parse error at line (\d+)", str(error))
        place = f"{label}:{found[1]}" if found else label
        raise ToolError(f"{place}: this is not valid YAML: {cause}") from None


def _data(source: str) -> Any:
    try:
        return _plain(_load(source, copies=1))
    except yaml_rs.YAMLDecodeError as error:
        if not str(error).startswith("alias"):
            raise
    return _plain(_load(source, _affordable_copies(source)))


def _load(source: str, copies: int) -> Any:
    return yaml_rs.loads(
        source,
        parse_datetime=False,
        alias_limits=yaml_rs.AliasLimits(copies, max_replay_stack_depth=16),
        duplicate_key_policy=yaml_rs.DuplicateKeyPolicy.LastWins,
    )


def _affordable_copies(source: str) -> int:
    """How many values aliases may copy. The parser counts values, however long each is."""
    try:
        longest = _longest(yaml_rs.loads(source.replace("*", "_"), parse_datetime=False))
    except yaml_rs.YAMLDecodeError:  # a repeated key may hide a value of any length
        longest = len(source)
    return min(_MOST_COPIES, _MOST_COPIED_BYTES // max(longest, 1))


def _longest(value: Any) -> int:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return max(map(_longest, value), default=0)
    return len(str(value))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, set):
        return sorted(map(str, value))
    if not isinstance(value, dict):
        return value
    own = {k if isinstance(k, str) else json.dumps(k): _plain(v) for k, v in value.items()}
    merged = own.pop("<<", [])
    for other in reversed(merged if isinstance(merged, list) else [merged]):
        if isinstance(other, dict):
            own = other | own
    return own


def _restore(data: Any, twin: Any) -> None:
    """Change `data` in place. `twin` is the data of the marked text."""
    if isinstance(data, dict) and isinstance(twin, dict) and len(data) == len(twin):
        if _is_text(data) or (data.get("type") == "array" and _is_text(data.get("items"))):
            for key in data.keys() & twin.keys() & {"enum", "const", "default"}:
                data[key] = _spelt(data[key], twin[key])
        data, twin = list(data.values()), list(twin.values())
    if isinstance(data, list) and isinstance(twin, list):
        for pair in zip(data, twin, strict=False):
            _restore(*pair)


def _is_text(schema: Any) -> bool:
    stated = schema.get("type") if isinstance(schema, dict) else None
    return stated in ("string", ["string"], ["string", "null"], ["null", "string"])


def _spelt(value: Any, twin: Any) -> Any:
    if isinstance(value, list) and isinstance(twin, list) and len(value) == len(twin):
        return list(map(_spelt, value, twin))
    if isinstance(value, int | float) and isinstance(twin, str):
        return twin.removeprefix(_MARK)
    return value
