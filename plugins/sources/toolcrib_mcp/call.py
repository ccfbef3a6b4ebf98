"""One call while it is with its server: the way back to its caller, and the server's silence."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anyio

from toolcrib import Context, ToolError
from toolcrib_mcp.wire import Json


class Origin:
    """Where a call came from. It is made on the caller's loop, and used on the connection's.

    Progress is reported on the caller's loop, where a slow listener cannot hold up the connection.
    """

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self._loop = asyncio.get_running_loop()

    @property
    def owner(self) -> object:
        """What tells its caller from the others in a session. None if the session is its own."""
        return (self.ctx.caller, self.ctx.state) if self.ctx.shared else None

    def report(self, done: float, total: float | None, message: str | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.ctx.progress, done, total, message)

    async def ask(self, question: Json) -> Json:
        """The result of an elicitation. Raises `ToolError` if the caller cannot be asked."""
        try:
            match question:
                case {"mode": "url", "message": str(message), "url": str(url)}:
                    answer = await self.ctx.aask(message, url=url)
                    return {"action": "decline" if answer is None else "accept"}
                case {"message": str(message), "requestedSchema": dict(schema)}:
                    if (answer := await self.ctx.aask(message, schema)) is None:
                        return {"action": "decline"}
                    return {"action": "accept", "content": dict(answer)}
        except TypeError as error:
            raise ToolError(f"its server's question cannot be passed on: {error}") from None
        raise ToolError("its server asked a question that is neither a form nor a URL")


class Call:
    """`patience` is cancelled when the server has been silent for too long."""

    def __init__(self, origin: Origin, seconds: float, hidden: Callable[[Json], Json]) -> None:
        self.origin = origin
        self.patience = anyio.move_on_after(seconds)
        self.has_begun = False  # once the server has taken it, it must not be sent afresh
        self.task_id: str | None = None
        self.unasked: ToolError | None = None  # why a question did not reach the caller
        self.asking: set[anyio.CancelScope] = set()
        self._seconds, self._hidden = seconds, hidden
        self._pauses = 0

    def heard(self) -> None:
        self.patience.deadline = math.inf if self._pauses else anyio.current_time() + self._seconds

    def report(self, done: float, total: float | None, message: str | None) -> None:
        self.heard()
        self.origin.report(done, total, self._hidden({"message": message})["message"])

    async def areport(self, progress: float, total: float | None, message: str | None) -> None:
        self.report(progress, total, message)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A server that waits for an answer is not silent."""
        self._pauses += 1
        self.heard()
        try:
            yield
        finally:
            self._pauses -= 1
            self.heard()

    async def ask(self, question: Json) -> Json:
        with self.paused():
            return await self.origin.ask(self._hidden(question))

    async def answers(self, requests: Json) -> Json:
        """The `inputResponses` for these `inputRequests`."""
        questions = {}
        for key, request in requests.items():
            match request:
                case {"method": "elicitation/create", "params": dict(question)}:
                    questions[key] = question
                case _:
                    raise ToolError(
                        "its server asked for sampling or roots, which is not supported"
                    )
        return {key: await self.ask(question) for key, question in questions.items()}
