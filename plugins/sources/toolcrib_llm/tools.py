"""An `llm.Tool` as a tool of ours, and the thread on which a toolbox lives."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from copy import deepcopy
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

import llm

from toolcrib import Context, File, Image, ToolError, tool

_SECONDS_TO_CLOSE = 5


def from_tool(definition: llm.Tool) -> Any:
    def call(**arguments: Any) -> Any:
        output = _call(definition, arguments)
        return _awaited(output) if inspect.isawaitable(output) else _answer(output)

    async def acall(**arguments: Any) -> Any:
        return await _awaited(_call(definition, arguments))

    is_async = inspect.iscoroutinefunction(definition.implementation)
    return _declare(acall if is_async else call, definition)


def from_toolbox(definition: llm.Tool, toolbox: type[llm.Toolbox], given: dict[str, Any]) -> Any:
    # The toolbox that was listed may be closed by now: each caller gets one of their own.
    name = definition.name

    def call(arguments: dict[str, Any], ctx: Context) -> Any:
        box = ctx.resource(ToolboxThread, toolbox, given, per_caller=True)

        def job() -> Any:
            if ctx.cancelled:  # while it waited for its turn
                return None
            if name not in box.tools:
                raise ToolError("its toolbox no longer has it", kind="unavailable")
            return _call(box.tools[name], arguments)

        return _answer(box.run(job))

    return _declare(call, definition, raw=True)


def _declare(handler: Callable[..., Any], definition: llm.Tool, raw: bool = False) -> Any:
    schema = {"type": "object", "properties": {}, **definition.input_schema}
    schema.pop("title", None)
    parameters = _parameters(definition)
    if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
        schema.setdefault("additionalProperties", False)
    description = inspect.cleandoc(definition.description or "")
    return tool(handler, name=definition.name, description=description, parameters=schema, raw=raw)


def _parameters(definition: llm.Tool) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(definition.implementation).parameters)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return {}


def _call(definition: llm.Tool, arguments: dict[str, Any]) -> Any:
    if definition.implementation is None:
        raise ToolError("it has no implementation", kind="unavailable")
    if "llm_tool_call" in _parameters(definition):
        call = llm.ToolCall(definition.name, arguments, f"call_{uuid4().hex}")
        arguments = {**arguments, "llm_tool_call": call}
    return definition.implementation(**arguments)


async def _awaited(output: Any) -> Any:
    return _answer(await output)


def _answer(output: Any) -> Any:
    if not isinstance(output, llm.ToolOutput):
        return output
    if not output.attachments:
        return output.output
    return [
        each for each in (output.output, *map(_attached, output.attachments)) if each is not None
    ]


def _attached(attachment: Any) -> Image | File | str:
    """A URL is only named: fetching it would pass by the rules for the network."""
    if not (attachment.content or attachment.path):
        return f"[attachment: {attachment.url}]"
    local: Any = llm.Attachment(path=attachment.path, content=attachment.content)
    kind = attachment.type or local.resolve_type()
    data = attachment.content or Path(attachment.path).read_bytes()
    if str(kind).startswith("image/"):
        return Image(data, kind)
    name = Path(attachment.path).name if attachment.path else None
    try:
        return File(data, kind, name)
    except ValueError:  # it has no media type, or a malformed one
        return File(data, "application/octet-stream", name)


class ToolboxThread:
    """A resource that builds a toolbox, and runs its calls one at a time on one thread.

    What it holds, such as a connection, may need that.
    """

    def __init__(self, toolbox: type[llm.Toolbox], arguments: dict[str, Any]) -> None:
        self.tools: dict[str, llm.Tool] = {}
        self._build = partial(toolbox, **deepcopy(arguments))
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._closed = False
        # A daemon, unlike a pool's thread, lets the process end while a call is stuck.
        self._thread = threading.Thread(target=self._work, name="toolcrib-toolbox", daemon=True)

    def __enter__(self) -> "ToolboxThread":
        self._thread.start()
        try:
            made = self.run(self._build)
            # `llm` calls one of the two, so a toolbox that has both does the same work in each.
            has_sync = type(made).prepare is not llm.Toolbox.prepare
            self.run(made.prepare if has_sync else made.prepare_async)
            self.tools = self.run(lambda: {each.name: each for each in made.tools()})
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
            self._jobs.put(None)
        self._thread.join(_SECONDS_TO_CLOSE)

    def run(self, job: Callable[[], Any]) -> Any:
        future: Future[Any] = Future()
        with self._lock:
            if self._closed:
                raise ToolError("its toolbox is closed", kind="unavailable")
            self._jobs.put((partial(copy_context().run, job), future))
        return future.result()

    def _work(self) -> None:
        # The loop runs only for an async method, so a sync one may start a loop of its own.
        with closing(asyncio.new_event_loop()) as loop:
            for job, future in iter(self._jobs.get, None):
                try:
                    value = job()
                    future.set_result(
                        loop.run_until_complete(value) if inspect.isawaitable(value) else value
                    )
                except BaseException as error:
                    future.set_exception(error)
            self.tools = {}
