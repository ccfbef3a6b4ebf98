"""From what a tool returned, or what went wrong, to a result that every surface can send."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from toolcrib._base.attachments import caption
from toolcrib._base.errors import ERROR_KINDS, FAULTS, ErrorKind, QuotingError, ToolError, describe
from toolcrib._base.results import Attachment, File, Image, ToolFailure, ToolResult
from toolcrib._base.text import well_formed
from toolcrib._declare.origins import readers

CONTAINERS = (dict, list, tuple)
# As `json.dumps` with `ensure_ascii=False`, which would make this encoder anew for each value.
_pieces = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, None, json.encoder.encode_basestring, None, ": ", ", ", False, False, True
)
DID_RUN = "The tool did run, so do not repeat a call that changes something."
CHECK_FIRST = "check before you repeat it"
MAY_HAVE_RUN = f"It may have taken effect: {CHECK_FIRST}."
_WORDING: dict[ErrorKind, str] = {
    "unknown_tool": 'There is no tool "{tool}". {reason}',
    "invalid_arguments": (
        'Invalid arguments for tool "{tool}", which did not run:\n{reason}\n'
        "Correct them and call it again."
    ),
    "approval_required": 'Tool "{tool}" did not run: {reason}. Ask the user to approve the call.',
    "account_required": 'Tool "{tool}" needs an account: {reason}',
    "denied": 'Tool "{tool}" was denied: {reason}\nDo not repeat this call as it is.',
    "rate_limited": 'Tool "{tool}" is rate limited: {reason}',
    "timeout": 'Tool "{tool}" timed out: {reason}',
    "drifted": 'Tool "{tool}" did not run: {reason}. Use another tool, or tell the user.',
    "unavailable": 'Tool "{tool}" is unavailable: {reason}\nUse another tool, or tell the user.',
    "failed": 'Tool "{tool}" failed: {reason}',
}
_ONCE_STARTED: dict[ErrorKind, str] = {
    **_WORDING,
    "unknown_tool": _WORDING["failed"],
    "invalid_arguments": (
        'Invalid arguments for tool "{tool}":\n{reason}\nDo not repeat this call as it is.'
    ),
    "approval_required": 'Tool "{tool}" stopped, for want of approval: {reason}\nTell the user.',
    "drifted": 'Tool "{tool}" stopped: {reason}\nUse another tool, or tell the user.',
}


def worded(kind: ErrorKind, tool: str, reason: str, started: bool = False) -> str:
    """A failure as the model reads it."""
    return (_ONCE_STARTED if started else _WORDING)[kind].format(tool=tool, reason=reason)


def failure(tool: str, error: ToolError, scrub: Callable[[str], str] = str) -> ToolResult:
    reason = well_formed(scrub(error.reason))
    try:
        data = scrubbed(_as_json(error.data)[0], scrub)
    except ToolError:
        data = None
    content = worded(error.kind, tool, reason)
    return ToolResult(content, data, error=ToolFailure(error.kind, tool, reason))


def with_reason_from_content(changed: ToolResult, before: ToolResult) -> ToolResult:
    """A hook's result. If it changed a failure but not its reason, that follows the content."""
    error, text = changed.error, changed.content
    if not (error and before.error and isinstance(error, ToolFailure) and isinstance(text, str)):
        return changed
    untouched = text == before.content and changed.data == before.data
    if untouched or error.reason != before.error.reason or error.reason in text:
        return changed
    head, _, tail = _WORDING[before.error.kind].partition("{reason}")
    reason = text.removeprefix(head.format(tool=before.error.tool)).removesuffix(tail)
    return replace(changed, error=replace(error, reason=reason))


def scrubbed(value: Any, scrub: Callable[[str], str]) -> Any:
    """Keys and numbers too: a value from the environment may have become either."""
    if isinstance(value, dict):
        return {scrub(key): scrubbed(item, scrub) for key, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item, scrub) for item in value]
    if value is None or isinstance(value, bool):
        return value
    clean = scrub(text := str(value))
    return value if clean == text else clean


def to_result(value: Any, tool: str, scrub: Callable[[str], str], ran: bool = True) -> ToolResult:
    """Raises `ToolError` for a value that cannot be serialised. `ran` is whether the tool has."""
    if type(value) is str:
        text = value if value.isascii() else well_formed(value)
        return ToolResult(text, text)
    try:
        try:
            if type(value) is not ToolResult and (foreign := readers()):
                value = foreign.read_result(value, tool)
        except (ValueError, RecursionError) as error:
            raise _no_json(error) from error
        if isinstance(value, ToolResult):
            return _checked(value, tool, scrub)
        items = value if isinstance(value, list | tuple) else [value]
        files = tuple(item for item in items if isinstance(item, Attachment))
        if files:
            rest = [item for item in items if not isinstance(item, Attachment)]
            if not rest:
                return ToolResult(caption(files), attachments=files)
            value = rest[0] if len(rest) == 1 else rest
        # A File inside shows as its fields or as a failure, so no other result is searched.
        try:
            data, text = _as_json(value)
            if '"media_type"' not in text or not _holds_file(value):
                return ToolResult(text, data, files)
        except QuotingError:
            if not _holds_file(value):
                raise
        return _with_inner_files(value, list(files))
    except QuotingError as error:
        if not ran:
            raise
        raise QuotingError(f"{error.reason}. {DID_RUN}") from error.__cause__


def _holds_file(value: Any) -> bool:
    return isinstance(value, CONTAINERS) and holds(value, lambda kind: issubclass(kind, File))


def holds(value: Any, is_sought: Callable[[type], bool]) -> bool:
    """Whether a container has an instance of such a class, at any depth."""
    level, seen = [value], set[int]()
    while level:
        seen.update(map(id, level))
        items = [i for each in level for i in (each.values() if isinstance(each, dict) else each)]
        kinds = set(map(type, items))
        if any(map(is_sought, kinds)):
            return True
        inner = {kind for kind in kinds if issubclass(kind, CONTAINERS)}
        level = [i for i in items if type(i) in inner and id(i) not in seen] if inner else []
    return False


def lifted(value: Any, attached: list[Attachment]) -> Any:
    """The value with text in the place of each attachment, which joins `attached`."""
    if isinstance(value, dict):
        return {key: lifted(item, attached) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [lifted(item, attached) for item in value]
    if isinstance(value, Attachment):
        text, found, failed = "", [value], False
    elif (foreign := readers()) and (part := foreign.read_part(value)):
        text, found, failed = part
    else:
        return value
    notes = [
        f"[{'image' if isinstance(each, Image) else 'file'} {n}: attached]"
        for n, each in enumerate(found, len(attached) + 1)
    ]
    attached += found
    text = "\n".join(filter(None, [text, *notes]))
    return {"error": text} if failed else text


def _with_inner_files(value: Any, files: list[Attachment]) -> ToolResult:
    try:
        data, text = _as_json(lifted(value, files))
    except RecursionError as error:
        raise _no_json(error) from error
    return ToolResult(text, data, tuple(files))


def _no_json(error: BaseException) -> QuotingError:
    return QuotingError(f"its result cannot be turned into JSON ({describe(error)})")


def _checked(result: ToolResult, tool: str, scrub: Callable[[str], str]) -> ToolResult:
    """A result that a tool or a hook made, held to what the executor's own results keep."""
    content, error, files = result.content, result.error, result.attachments
    if not (
        isinstance(content, str)
        and isinstance(result.metadata, (dict, Mapping))
        and isinstance(files, (tuple, list))
        and (not files or all(isinstance(each, Attachment) for each in files))
        and (error is None or (isinstance(error, ToolFailure) and error.kind in ERROR_KINDS))
    ):
        raise ToolError(
            "a ToolResult takes text as content, Images and Files as attachments, "
            "a mapping as metadata and a ToolFailure as error"
        )
    data, text = _as_json(result.data)
    metadata = _as_json(dict(result.metadata))[0] if result.metadata else {}
    if error is not None:
        metadata = scrubbed(metadata, scrub)
        usual = failure(tool, ToolError(error.reason, kind=error.kind, data=data), scrub)
        content, data, error = scrub(content) or usual.content, usual.data, usual.error
    elif not content:
        content = caption(tuple(files)) if data is None else text
    return ToolResult(well_formed(content), data, tuple(files), metadata, error)


def _as_json(value: Any) -> tuple[Any, str]:
    """A value as plain JSON data, and as text for a model."""
    if value is None:
        return None, "null"
    to_jsonable_python = _converter()
    try:
        try:
            data = to_jsonable_python(value, inf_nan_mode="null")
        except UnicodeError:
            data = to_jsonable_python(_encodable(value), inf_nan_mode="null")
        if isinstance(data, str):
            return (text := well_formed(data)), text
        text = "".join(_pieces(data, 0))
        if "NaN" in text or "Infinity" in text:  # a model's own setting may keep them
            data = json.loads(text, parse_constant=lambda _: None)
            text = "".join(_pieces(data, 0))
    except FAULTS as error:
        raise _no_json(error) from error
    clean = well_formed(text)
    return (data if clean == text else json.loads(clean)), clean


@cache
def _converter() -> Callable[..., Any]:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value
