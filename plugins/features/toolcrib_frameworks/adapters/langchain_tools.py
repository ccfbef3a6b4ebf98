"""A LangChain tool that hands its calls to an executor."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from threading import Lock
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt
from pydantic import PrivateAttr

from toolcrib._base.results import Attachment, Image, ToolResult
from toolcrib._catalog.formats import ToolRequest
from toolcrib._context import Progress
from toolcrib._execute.executor import Executor
from toolcrib._execute.surfaces import HeldCall, Internals, NoAnswerYet, aanswer, asking
from toolcrib_frameworks.adapters.bridge import (
    ASKING,
    CANNOT_PAUSE,
    ExportedTool,
    asks_by_rule,
    flaw_in,
    question_about,
    with_files_capped,
)
from toolcrib_providers.limits import pdf_name
from toolcrib_providers.provider import base64, parts
from toolcrib_providers.replies import REFUSED, explained, unless

# A call may never come: a middleware has answered it, or it ran before the run was paused.
# The second that it gets is counted in steps, so that a stall of the process uses up only one.
_STEPS_TO_ARRIVE, _SECONDS_OF_A_STEP = 20, 0.05
_ONE_AT_A_TIME = "it needs approval, which is asked for one call at a time: send this call alone"


class _Call:
    def __init__(self) -> None:
        self.arrived: Future[None] = Future()
        self.ended: Future[None] = Future()


_lock = Lock()
_replies: dict[int, dict[str, _Call]] = {}


# What a call waits for in its turn, on a thread or on an event loop, and for how long at most.
Turn = Iterable[tuple[Future[None], float | None]]


def _behind(earlier: Sequence[_Call]) -> Turn:
    steps = _STEPS_TO_ARRIVE
    for call in earlier:
        while steps and not call.arrived.done():
            steps -= 1
            yield call.arrived, _SECONDS_OF_A_STEP
        if call.arrived.done():
            yield call.ended, None
            steps = _STEPS_TO_ARRIVE


@contextmanager
def turn_in(reply: object, key: str, after: Sequence[str]) -> Iterator[Turn]:
    """The turn of one call of `reply`, behind the calls with the keys in `after`."""
    with _lock:
        if (calls := _replies.get(id(reply))) is None:
            calls = _replies[id(reply)] = {}
            weakref.finalize(reply, _replies.pop, id(reply), None)
        if key in calls and calls[key].arrived.done():  # the reply is being run again
            if all(each.ended.done() for each in calls.values()):
                calls.clear()
            calls.pop(key, None)
        own = calls.setdefault(key, _Call())
        own.arrived.set_result(None)
        earlier = [calls.setdefault(each, _Call()) for each in after if each != key]
    try:
        yield _behind(earlier)
    finally:
        own.ended.set_result(None)


class ExecutorTool(BaseTool):
    _executor: Executor = PrivateAttr()

    @classmethod
    def of(cls, executor: Executor, exported: ExportedTool) -> ExecutorTool:
        name = exported.descriptor.name
        tool = cls(name=name, description=exported.description, args_schema=exported.parameters)
        tool._executor = executor
        return tool

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        """In one piece: as keywords, `self`, `config` and `run_manager` would be LangChain's."""
        return (ToolRequest(tool_call_id, self.name, tool_input),), {}

    def _run(self, request: ToolRequest) -> Any:
        reply, question = _reply_with(request.id), _Question(self._executor, request)
        with self._turn(reply, request) as turn:
            for future, seconds in turn:
                wait([future], seconds)
            sent = unless(_flaw(reply), request)
            result = Internals(question.executor).answer(sent, _context(), _progress(request))
        return self._message(question, sent, result)

    async def _arun(self, request: ToolRequest) -> Any:
        reply, question = _reply_with(request.id), _Question(self._executor, request)
        with self._turn(reply, request) as turn:
            # Unlike a bare `await`, `asyncio.wait` does not cancel what other calls wait for too.
            for future, seconds in turn:
                await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)
            sent = unless(_flaw(reply), request)
            result = await aanswer(question.executor, sent, _context(), _progress(request))
        return self._message(question, sent, result)

    def _turn(self, reply: Any, request: ToolRequest) -> AbstractContextManager[Turn]:
        """A call waits for this executor's earlier ones, except where both may overlap."""
        if reply is None or request.id is None:
            return nullcontext(())
        executor, calls = self._executor, reply.tool_calls
        overlaps = Internals(executor).may_overlap(self.name)
        # A provider may give every call the same id, so its name and arguments count too.
        alike = [each for each in calls if each["id"] == request.id]
        own = max(alike, key=lambda e: (e["name"] == self.name, e["args"] == request.arguments))
        after = [
            str(calls.index(each))
            for each in calls[: calls.index(own)]
            if (tool := executor.catalog.get(each["name"]))
            and tool.visibility == "visible"
            and not (overlaps and Internals(executor).may_overlap(tool.name))
        ]
        return turn_in(reply, str(calls.index(own)), after)

    def _message(self, question: _Question, request: ToolRequest, result: ToolResult) -> Any:
        if question.pause is not None:
            raise question.pause
        text, files = parts(with_files_capped(self._executor, request, explained(request, result)))
        if question.reason:
            text += f"\nThe user's reason for refusing: {question.reason}"
        content: Any = [{"type": "text", "text": text}, *map(_block, files)] if files else text
        if request.id is None:
            return content
        return ToolMessage(
            content,
            artifact=result.data,
            name=self.name,
            tool_call_id=request.id,
            status="error" if result.is_error else "success",
        )


def _block(file: Attachment) -> dict[str, Any]:
    body = {"base64": base64(file), "mime_type": file.media_type}
    if isinstance(file, Image):
        return {"type": "image", **body}
    return {"type": "file", **body, "extras": {"filename": pdf_name(file)}}


class _Question:
    """One call's approver. Its pause is raised later, once the executor has ended the call."""

    def __init__(self, executor: Executor, request: ToolRequest) -> None:
        self._plain = executor
        self._request = request
        self._key = f"toolcrib:held:{request.id}"
        self.pause: GraphInterrupt | None = None
        self.reason = ""  # the user's, for a refusal

    @property
    def executor(self) -> Executor:
        """The executor, with this as its approver."""
        task = ensure_config()["configurable"].get("__pregel_scratchpad")
        was_held = any(map(self._token_in, task.resume if task else ()))
        return asking(self._plain, self.approve, was_held=was_held, interrupts=(GraphBubbleUp,))

    def approve(self, call: HeldCall) -> object:
        config = ensure_config()
        if not config["configurable"].get("__pregel_checkpointer"):
            raise NoAnswerYet(CANNOT_PAUSE)
        if self._has_rivals(config):
            raise NoAnswerYet(_ONE_AT_A_TIME)
        try:
            while True:  # past each yes to a call that has changed since
                shown = self._token_shown(config["configurable"], call.token)
                reply = interrupt({"id": call.id, **question_about(call)})
                if isinstance(reply, str):
                    self.reason = reply
                    return False
                if reply is not True or shown == call.token:
                    return reply
        except GraphInterrupt as pause:
            self.pause = pause
            raise NoAnswerYet(ASKING) from None

    def _token_shown(self, graph: dict[str, Any], token: str) -> object:
        """The token of the next question: `token`, unless that question was asked before.

        A paused task saves nothing but its answers. So the token is saved as one, ahead of its own.
        """
        task = graph["__pregel_scratchpad"]
        if (place := task.interrupt_counter()) == len(task.resume):
            task.resume.append({self._key: token})
        graph["__pregel_send"]([("__resume__", task.resume[: place + 1])])
        return self._token_in(task.resume[place])

    def _token_in(self, saved: object) -> object:
        return saved.get(self._key) if isinstance(saved, dict) else None

    def _has_rivals(self, config: Any) -> bool:
        """Calls that share a task race for its answers, so one could take another's yes.

        `create_agent` sends each call to a task of its own. A bare `ToolNode` does not. There, a
        call that only a hook asks about gives way to any other of this executor's.
        """
        if "__pregel_push" in config["metadata"].get("langgraph_path", ()):
            return False
        executor, own = self._plain, self._request
        calls = getattr(_reply_with(own.id), "tool_calls", ())
        gives_way = not asks_by_rule(executor, own.name)
        ours = [each["name"] for each in calls if executor.catalog.get(each["name"])]
        return sum(gives_way or asks_by_rule(executor, name) for name in ours) > 1


def _reply_with(call_id: str | None) -> Any:
    """The model's message that holds this call, if a graph keeps it under `messages`."""
    try:
        messages = ensure_config()["configurable"]["__pregel_read"]("messages", False)
    except KeyError:  # no graph, or one with no such channel
        return None
    for message in reversed(messages if isinstance(messages, list) and call_id is not None else []):
        if any(each["id"] == call_id for each in getattr(message, "tool_calls", ())):
            return message
    return None


def _flaw(reply: Any) -> str | None:
    """Why a reply is not whole. Its arguments don't tell: LangChain closes a stream's JSON."""
    if reply is None:
        return None
    return REFUSED if reply.additional_kwargs.get("refusal") else flaw_in(reply.response_metadata)


def _progress(request: ToolRequest) -> Progress | None:
    """What writes a call's progress to the graph's custom stream, from any thread."""
    if not (ensure_config()["configurable"] and (runtime := get_runtime())):
        return None
    about = {"type": "toolcrib_progress", "id": request.id, "tool": request.name}
    node = copy_context()  # in which the writer finds its graph

    def report(done: float, total: float | None, message: str | None) -> None:
        chunk = {**about, "done": done, "total": total, "message": message}
        node.copy().run(runtime.stream_writer, chunk)

    return report


def _context() -> Any:
    return getattr(get_runtime(), "context", None) if ensure_config()["configurable"] else None
