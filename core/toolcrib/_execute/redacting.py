"""Taking credentials, and what the rules of redaction name, out of whatever leaves a call."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from toolcrib._base.attachments import caption, decoded, essence, is_pdf, is_text
from toolcrib._base.credentials import MARK, Credentials
from toolcrib._base.errors import ToolError
from toolcrib._base.redaction import Redaction, compile_pattern
from toolcrib._base.results import BLOCKS, RELAYED, Attachment, File, ToolResult, checksum
from toolcrib._base.text import well_formed
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._context import Progress
from toolcrib._execute.call import Call
from toolcrib._execute.credentials import credentials_of
from toolcrib._execute.output import DID_RUN, failure

_QUICK_SECONDS = 0.01  # on an event loop
_SECONDS, _SECONDS_A_CHARACTER, _MORE_FOR_A_PATTERN = 1.0, 5e-6, 1e-6
_QUICK_CHARACTERS = 64 * 1024
_NOT_TEXT = ("type", "mimeType", "data", "blob", "annotations")  # in a block of MCP content


async def redacted(tool: ToolDescriptor, call: Call, result: ToolResult) -> ToolResult:
    """The result, redacted. If the patterns take too long on it, it is withheld."""
    credentials, rules = credentials_of(tool, call), tool._rules
    has_rules = rules.redact or rules.redact_secrets
    if not has_rules and (texts := texts_of(result)) == [*map(credentials.hide, texts)]:
        return result
    work, size = partial(_result, tool, credentials, result), len(result.content)
    size += sum(len(each.data) for each in result.attachments if _may_be_text(each))
    try:
        if call.wait.is_async and size < _QUICK_CHARACTERS:
            with suppress(TimeoutError):
                return work(_QUICK_SECONDS)
        pace = _SECONDS_A_CHARACTER + _MORE_FOR_A_PATTERN * len(tool._rules.redact)
        seconds = _SECONDS + pace * size
        return await call.wait.function(partial(work, seconds), share=(tool.name, "redact"))
    except (TimeoutError, MemoryError, RecursionError):
        cause = "its answer is withheld, because it took too long to redact."
        cause += f" {DID_RUN}" if call.started and tool._writer else " Ask for less."
        if result.error:
            return failure(tool.name, ToolError(cause, kind=result.error.kind))
        return failure(tool.name, ToolError(f"it ran, but {cause}"))


def texts_of(result: ToolResult) -> list[str]:
    """All the text of a result, in any spelling."""
    texts = [result.content]
    if result.data is not result.content and result.data is not None:
        texts.append(repr(result.data))
    if result.metadata or result.error:
        texts.append(repr((result.metadata, result.error)))
    for file in result.attachments:
        if isinstance(file, File):
            texts += (file.name or "", _text(file) if _may_be_text(file) else "")
    return texts


def redacted_progress(tool: ToolDescriptor, call: Call, report: Progress) -> Progress:
    def step(done: float, total: float | None, message: str | None) -> object:
        try:
            redaction = _redaction(tool, credentials_of(tool, call), _QUICK_SECONDS)
            clean = message and redaction.text(str(message))
        except TimeoutError:
            clean = MARK
        return report(done, total, clean)

    return step


def _redaction(tool: ToolDescriptor, credentials: Credentials, seconds: float) -> Redaction:
    rules = tool._rules
    wider = tool._origin.environment.scrubber_for_all() if rules.redact_secrets else str
    scrub = (lambda text: credentials.hide(wider(text))) if credentials else wider
    clues = credentials.clues() if wider is str else ()
    return Redaction([*map(compile_pattern, rules.redact)], scrub, seconds, clues)


def _result(
    tool: ToolDescriptor, credentials: Credentials, result: ToolResult, seconds: float
) -> ToolResult:
    redaction, error = _redaction(tool, credentials, seconds), result.error
    data = redaction.value(result.data)
    files = tuple(_file(redaction, each) for each in result.attachments)
    if result.data == result.content:
        content = data
    elif files and result.content == caption(result.attachments):  # it has the names escaped
        content = redaction.text(caption(files))
    elif result.data is not None and result.content == _as_text(result.data):
        content = _as_text(data)
    else:
        content = redaction.text(result.content)
    metadata = redaction.value(
        {k: v for k, v in result.metadata.items() if k not in (BLOCKS, RELAYED)}
    )
    if isinstance(record := result.metadata.get(RELAYED), list):
        pairs = zip(result.attachments, files, strict=True)
        sums = {checksum(old.data): checksum(new.data) for old, new in pairs if old is not new}
        metadata[RELAYED] = [_relayed(redaction, e, sums) for e in record if isinstance(e, dict)]
    if BLOCKS in result.metadata:
        metadata[BLOCKS] = _block(redaction, result.metadata[BLOCKS])
    error = error and replace(error, reason=well_formed(redaction.text(error.reason)))
    return ToolResult(well_formed(content), data, files, metadata, error)


def _may_be_text(file: Attachment) -> bool:
    """Whether its type says so, or its bytes do: servers call much text `octet-stream`."""
    if not isinstance(file, File) or is_text(file):
        return isinstance(file, File)
    if essence(file).startswith(("audio/", "video/", "image/")) or is_pdf(file.data):
        return False
    try:
        return "\0" not in file.data.decode()
    except UnicodeError:
        return False


def _text(file: File) -> str:
    """Browsers read no UTF-32, but a client that gets the bytes may."""
    is_wide = file.data.startswith(b"\xff\xfe\0\0")
    return file.data.decode("utf-32", "replace") if is_wide else decoded(file)


def _file(redaction: Redaction, file: Attachment) -> Attachment:
    """A file with its name and its text redacted. Text that changes is then in UTF-8."""
    if not isinstance(file, File):
        return file
    name = file.name and redaction.text(file.name)
    if _may_be_text(file) and (clean := redaction.text(text := _text(file))) != text:
        return File(well_formed(clean).encode(), essence(file), name)
    return file if name == file.name else replace(file, name=name)


def _relayed(redaction: Redaction, entry: dict[str, Any], sums: dict[int, int]) -> dict[str, Any]:
    says, block = redaction.value(entry.get("says")), _block(redaction, entry.get("block"))
    if isinstance(block, dict) and not isinstance(block.get("size", 0), int):
        del block["size"]  # a pattern made text of the number
    old = entry.get("checksum")
    held = {"checksum": sums.get(old, old)} if isinstance(old, int) else {}
    return {"says": says, "block": block, **held}


def _as_text(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def _block(redaction: Redaction, block: Any) -> Any:
    """MCP content with its text redacted. Its keys and its binary parts stay as they are."""
    if isinstance(block, list):
        return [_block(redaction, each) for each in block]
    if not isinstance(block, dict):
        return redaction.value(block)
    return {
        key: value
        if key in _NOT_TEXT
        else _block(redaction, value)
        if key == "resource"
        else redaction.value(value)
        for key, value in block.items()
    }
