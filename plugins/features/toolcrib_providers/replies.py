"""A reply's fields, whether it is whole, and what stands for its calls when it is not."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

from toolcrib._catalog.formats import Json, ToolRequest

if TYPE_CHECKING:
    from toolcrib._base.results import ToolResult

PIECE = "it is a piece of a stream"
STILL_STREAMING = "the reply had not ended"
REFUSED = "the reply was refused"
_OUT_OF_TOKENS = "the reply was cut off at the token limit"
_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_NATIVE_FLAWS = (
    "(?i)length|max_|exceeded|refus|filter|safety|guardrail|block|prohibited|malformed|error"
    "|incomplete"
)

# Text that starts so is no valid JSON. Every way to call a tool therefore refuses it, even after
# a host has stored the call and read it back.
_WITHHELD = '{"not run, because '


class _Echoed(ToolRequest):
    """A call with fields that its answer must repeat. Hosts unpack a call, so it stays a triple."""

    echo: Json

    def _replace(self, **changes: Any) -> ToolRequest:  # type: ignore[override]
        return echoing(ToolRequest(*self)._replace(**changes), self.echo)


def echoing(request: ToolRequest, fields: Json) -> ToolRequest:
    """`request`, with fields for `echo_of` to give back."""
    echoed = _Echoed(*request)
    echoed.echo = fields
    return echoed


def echo_of(request: ToolRequest) -> Json:
    """The fields of a call that its answer must repeat."""
    return request.echo if isinstance(request, _Echoed) else {}


def foreign(owner: object, name: object) -> str:
    """The name of a call for somebody else's tool. No provider takes a slash in one of ours."""
    return f"{owner}/{name}"


class Unread(Exception):
    """A reply holds a call that its format cannot read. The message says why, as a clause."""


def is_chunk(record: Any) -> bool:
    """Whether an SDK's class says that this is a piece. Its fields may be those of a message."""
    return bool(re.search("Delta|Chunk", type(record).__name__))


def field(record: Any, *names: str) -> Any:
    """The first of these fields that an SDK's object, or its dict, has."""
    for name in names:
        value = record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
        if value is not None:
            return value
    return None


def items(record: Any, *names: str) -> Sequence[Any]:
    """A field that is a list, or the record if it is that list itself."""
    found = record if isinstance(record, list | tuple) else field(record, *names)
    return found if isinstance(found, list | tuple) else ()


def first_of(record: Any, name: str) -> Any:
    """The first alternative in this field of a reply, or the record if it has none."""
    found = field(record, name)
    return next(iter(found), record) if isinstance(found, Iterable) else record


def flaw_in_ending(record: Any, names: Collection[str], whole: Collection[str]) -> str | None:
    """Why a reply is not whole, by the field of these names. None if it is, or has no such field.

    A stream sends the field from the first chunk on, and it is None until the last.
    """
    for holder in (record, field(record, "response_metadata")):  # the second is LangChain's
        if (ending := field(holder, *names)) is not None:
            return flaw_of(ending, whole)
    return STILL_STREAMING if was_sent(record, *names) else None


def flaw_of(ending: Any, whole: Collection[str]) -> str | None:
    """Why a reply that ended so is not whole. None if the ending is one of `whole`."""
    if isinstance(ending, Enum):
        ending = ending.value if isinstance(ending.value, str) else ending.name
    word = ending if isinstance(ending, str) else ""
    if word.lower() in whole:
        return None
    if word.lower() in _TOKEN_LIMITS:
        return _OUT_OF_TOKENS
    plain = re.sub(r"[^A-Za-z0-9_]", "_", word[:40])
    return f"the reply was cut off, stopped or not yet finished ({plain or 'no reason given'})"


def flaw_in_native_ending(ending: Any) -> str | None:
    """For the word of a provider behind a router, which may be any. Only known flaws count."""
    is_flaw = isinstance(ending, str) and re.search(_NATIVE_FLAWS, ending)
    return flaw_of(ending, ()) if is_flaw else None


def has(record: Any, *names: str) -> bool:
    """Whether the record has one of these fields, even if it is None."""
    return any(n in record if isinstance(record, Mapping) else hasattr(record, n) for n in names)


def was_sent(record: Any, *names: str) -> bool:
    """`has`, but not for a field that an SDK's class has and the server left out."""
    sent = getattr(record, "model_fields_set", None)
    return has(record, *names) if sent is None else not sent.isdisjoint(names)


def judged(flaw: str | None, requests: Sequence[ToolRequest]) -> list[ToolRequest]:
    """The calls of one reply, with those withheld that its flaw puts in doubt.

    A token limit cuts only the last call: one with arguments that another follows is whole.
    """
    spared = len(requests) - 1 if flaw == _OUT_OF_TOKENS else 0
    return [
        unless(None if place < spared and _has_arguments(each) else flaw, each)
        for place, each in enumerate(requests)
    ]


def _has_arguments(request: ToolRequest) -> bool:
    given = request.arguments
    return bool(given.strip("{} \n") if isinstance(given, str) else given)


def unless(flaw: str | None, request: ToolRequest) -> ToolRequest:
    """The call as it is or, if there is a flaw, with arguments on which no tool can run."""
    return request._replace(arguments=_WITHHELD + flaw) if flaw else request


def explained(request: ToolRequest, result: ToolResult) -> ToolResult:
    """The result, with the true cause in place of a complaint about withheld arguments."""
    given = request.arguments
    if not (isinstance(given, str) and given.startswith(_WITHHELD)):
        return result
    if result.error is None or result.error.kind != "invalid_arguments":
        return result
    from dataclasses import replace

    content = (
        f'Invalid arguments for tool "{result.error.tool}", which did not run: they may be '
        f"incomplete, because {given.removeprefix(_WITHHELD)[:200]}.\n"
        "If the call is still wanted, send it again in a reply that is complete."
    )
    return replace(result, content=content)
