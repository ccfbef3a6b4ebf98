"""The calls of one run, each of which goes down the usual path, and the time that it has left."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Callable, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import inf
from threading import Semaphore
from time import monotonic
from typing import Any

from toolcrib._base.attachments import caption
from toolcrib._base.results import DATA_FOR_THE_USER, ToolResult
from toolcrib._base.text import truncate
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.call import NO_LOCK, Call, NoAnswerYet
from toolcrib._execute.inner import Inner
from toolcrib_code.signatures import Functions
from toolcrib_code.source import opening_call
from toolcrib_shapes.digits import rounded_in

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_CLEAN_UP = 1
_KEPT_CHARACTERS = 1000  # of each result, for the answer; a run may get many large ones
_MOST_AT_ONCE = 16  # each may hold a large result in the host
_LONGEST_ASIDE = 500
_MOST_ROUNDED = 10_000
_WORD = re.compile(r"\\u\w{4}|\\.|([^\W\d]+)")  # not JSON's escapes, nor a line's number


class Clock:
    """It is entered while a person is asked, one at a time, and stands still meanwhile."""

    def __init__(
        self,
        seconds: float | None,
        asking: AbstractAsyncContextManager[Any],
        is_closed: Callable[[], bool],
        seats: Semaphore,
    ) -> None:
        """A run takes one of the executor's `seats` while it waits, since it keeps its worker."""
        self._is_closed, self._seats = is_closed, seats
        self._deadline = monotonic() + (seconds or inf)
        self._asking = asyncio.Lock() if asking is NO_LOCK else asking
        self._stopped_at: float | None = None

    async def __aenter__(self) -> None:
        await self._asking.__aenter__()
        if not self._seats.acquire(blocking=False):
            await self._asking.__aexit__(None, None, None)
            raise NoAnswerYet("it needs approval, and too much other code is waiting for that")
        self._stopped_at = monotonic()

    async def __aexit__(self, *exception: Any) -> None:
        self._deadline += monotonic() - (self._stopped_at or 0)
        self._stopped_at = None
        self._seats.release()
        await self._asking.__aexit__(*exception)

    async def wait_for(self, tasks: Collection[asyncio.Future[Any]]) -> None:
        """Until all are done, time is up or the executor closes. The rest are cancelled."""
        try:
            while not all(each.done() for each in tasks) and not self._is_closed():
                if (left := self._deadline - (self._stopped_at or monotonic())) <= 0:
                    break
                await asyncio.wait(tasks, timeout=min(left, _SECONDS_BETWEEN_LOOKS))
        finally:
            if rest := [each for each in tasks if each.cancel()]:
                await asyncio.wait(rest, timeout=_SECONDS_TO_CLEAN_UP)


@dataclass
class CodeCall:
    function: str
    tool: ToolDescriptor
    keywords: dict[str, Any]  # as the code gave them
    arguments: dict[str, Any]  # under the tool's names
    record: Call | None = None
    result: ToolResult | None = None  # without its data
    aside: str = ""  # what the result had that the code did not get

    @property
    def started(self) -> bool:
        return self.record is not None and self.record.started > 0

    @property
    def waits(self) -> bool:
        error = self.result.error if self.result else None
        return error is not None and error.kind == "approval_required" and not self.started

    @property
    def written(self) -> str:
        given = ", ".join(f"{key}={value!r}" for key, value in self.keywords.items())
        return f"{self.function}({given})"


class Calls:
    """`inner` makes calls for `run_code`, whose view it has."""

    def __init__(self, code: str, functions: Functions, clock: Clock, inner: Inner) -> None:
        self.every: list[CodeCall] = []
        # No call starts while results wait to enter the worker, where their memory is counted.
        self.may_start = asyncio.Event()
        self._has_ended = self._has_stopped = False
        self.longest = 1  # the characters of the longest result so far
        self.rounded: list[str] = []  # the digits of numbers that the code got as nearby floats
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._functions = functions
        outer = inner.outer
        view = outer.view._replace(tools=functions.catalog, is_uncut=True, asking=clock)
        self._later = self._first = inner.with_view(view)
        self._opening: str | None = None
        # Such an approver has the whole run made again, and remembers only one yes for it.
        if view.approver_defers:
            self._later = inner.with_view(view._replace(approve=_not_now))
            self._opening = None if outer.approval == "given" else opening_call(code)

    def add(self, function: str, tool: ToolDescriptor, keywords: dict[str, Any]) -> CodeCall:
        names = self._functions.signature(function).parameters
        arguments = {names.get(key, key): value for key, value in keywords.items()}
        self.every.append(call := CodeCall(function, tool, keywords, arguments))
        return call

    async def make(self, call: CodeCall) -> Any:
        """What the function gives, or the exception that it is to raise."""
        is_opening = call is self.every[0] and call.function == self._opening
        inner = self._first if is_opening else self._later
        async with self._turns:
            await self.may_start.wait()
            if self._has_stopped:
                return None
            note = partial(setattr, call, "record")
            result = await inner.acall(call.tool.name, call.arguments, note)
        text, metadata = result.content, dict(result.metadata)
        self.longest = max(self.longest, len(text))
        kept = metadata if result.error else {"note": metadata.get("note")}
        call.result = ToolResult(text[:_KEPT_CHARACTERS], metadata=kept, error=result.error)
        value, call.aside = received(result, call.tool._declared.output_schema is not None)
        if not isinstance(value, str | Exception):
            found = (each for each in rounded_in(text) if len(each) < _LONGEST_ASIDE)
            self.rounded += islice(found, _MOST_ROUNDED - len(self.rounded))
        return None if self._has_ended else value

    def end(self, has_stopped: bool) -> None:
        """The calls that wait for a turn are still made, unless the code has stopped short."""
        self._has_ended, self._has_stopped = True, has_stopped
        self.may_start.set()

    @property
    def waiting(self) -> list[CodeCall]:
        return [each for each in self.every if each.waits]


async def _not_now(call: object) -> bool:
    raise NoAnswerYet("it needs approval, which cannot be asked for in the middle of code")


def received(result: ToolResult, has_schema: bool) -> tuple[object, str]:
    """What the function gives, or the exception that it raises, and what came beside that."""
    text, value = result.content, result.data
    if result.error:
        return RuntimeError(text), ""
    aside = ""
    if DATA_FOR_THE_USER in result.metadata:
        value = text
    elif value == text or (value is None and text != "null"):
        # An MCP server with no output schema has only text in which to give its JSON.
        found = text if has_schema else _parsed(text)
        value = found if isinstance(found, dict | list) else text
    elif value is not None:
        written = json.dumps(value, ensure_ascii=False)
        text = text.removesuffix(f"\n\n{result.metadata.get('note')}")
        is_wrapped = isinstance(value, dict) and list(value.values()) == [text]  # as SDKs do
        if text != written and not is_wrapped and _parsed(text) != value:
            aside = _beside(text.replace(written, ""), written)
    if result.attachments:
        files = truncate(caption(result.attachments).replace("\n", " "), _LONGEST_ASIDE)
        aside = f"{aside} {files}, which code cannot read or pass on.".lstrip()
    return value, aside


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _beside(text: str, written: str) -> str:
    """The lines that say more than the data does. The others only show it in another form."""
    known = {"", *_WORD.findall(written)}
    lines = (line for line in text.split("\n") if not known.issuperset(_WORD.findall(line)))
    return truncate(" ".join(lines), _LONGEST_ASIDE)
