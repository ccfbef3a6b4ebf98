"""Answering a well-formed `tools/call` over HTTP without a session of the SDK.

Such a session costs several times as much as the call.
"""

from __future__ import annotations

from collections.abc import Awaitable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache
from secrets import token_urlsafe
from typing import Any, cast

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.shared import inbound
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from mcp_types import SERVER_INFO_META_KEY
from mcp_types.methods import serialize_server_result
from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.types import Send

from toolcrib._base.frozen import FrozenJson
from toolcrib._base.log import log_fault
from toolcrib._execute.stages.record import is_tracing
from toolcrib_gateway.calls import Calls, visible
from toolcrib_gateway.exchange import Access
from toolcrib_gateway.reading import CALL, Capabilities, well_formed
from toolcrib_gateway.responses import SEND_WHOLE, Answer, encoded
from toolcrib_gateway.sessions import SESSION_HEADER, Questions, Session, cancellable

_SESSION = SESSION_HEADER.encode()
_FAULT = {"code": types.INTERNAL_ERROR, "message": "Internal server error"}
_CANCELLED = {"code": -32800, "message": "The call was cancelled."}  # only an answer ends a stream
_read_params = TypeAdapter(types.CallToolRequestParams).validator.validate_python
_DATA = "structuredContent"
_ONLY_BY_LEAVING = nullcontext()  # how a client with no session cancels a call
_USUAL, _TEXT = {"content", "isError", _DATA, "resultType"}, {"type", "text"}


@dataclass(slots=True)
class DirectCall:
    """An `Exchange` over HTTP."""

    request: Request
    revision: str
    id: int | str
    sent: dict[str, Any]
    params: types.CallToolRequestParams
    progress_token: int | str | None
    answer: Answer
    session: Session | None  # only before 2026-07-28
    declared: Capabilities  # only from then on

    @property
    def wants_progress(self) -> bool:
        return self.progress_token is not None

    @property
    def capabilities(self) -> Capabilities:
        if self.session and (declared := self.session.capabilities):
            return types.ClientCapabilities.model_validate(declared)
        return self.declared

    async def report(self, done: float, total: float | None, message: str | None) -> None:
        token = self.progress_token
        facts = {"progressToken": token, "progress": done, "total": total, "message": message}
        params = {key: value for key, value in facts.items() if value is not None}
        await self.answer.add(method="notifications/progress", params=params)

    async def ask(self, question: dict[str, Any]) -> object:
        assert self.session is not None
        if "url" in question:
            question = {**question, "elicitationId": token_urlsafe()}
        reply = await self.session.ask(self.answer, question)
        if "error" in reply:
            raise MCPError(types.INTERNAL_ERROR, "The client could not ask.")
        return reply.get("result")


def read_call(
    request: Request, body: Any, access: Access, send: Send, questions: Questions
) -> DirectCall | None:
    """The call in a request's parsed body. None if the SDK would find fault with the request."""
    if not (read := well_formed(request, body)):
        return None
    revision, headers, declared = read
    try:
        params = _read_params(sent := body.get("params"), by_name=False)
    except ValidationError:
        return None
    is_modern = revision in MODERN_PROTOCOL_VERSIONS
    if is_modern and _contradicts_headers(request, params, access):
        return None
    answer = Answer(request.receive, send, is_modern, request.scope.get(SEND_WHOLE))
    id = None if is_modern else headers.get(_SESSION)
    session = None if id is None else Session(access, id.decode("latin-1"), questions)
    token = progress_token_from_params(sent) if "_meta" in sent else None
    return DirectCall(request, revision, body["id"], sent, params, token, answer, session, declared)


def _contradicts_headers(
    request: Request, params: types.CallToolRequestParams, access: Access
) -> bool:
    tool = visible(access.executor, params.name)
    if tool is None or not _names_headers(tool._parameters):
        return False
    arguments = params.arguments or {}
    return bool(inbound.validate_mcp_param_headers(tool.parameters, arguments, request.headers))


@lru_cache(1024)
def _names_headers(schema: FrozenJson) -> bool:
    return inbound.X_MCP_HEADER_KEY in repr(schema.thaw())


class DirectCalls:
    """Answers each call as `server` would."""

    def __init__(self, server: Server[Any], calls: Calls) -> None:
        self._calls = calls
        self._stamp = {SERVER_INFO_META_KEY: server.server_info_stamp}
        self._trace = server.middleware[0]  # the SDK's own, which makes the request's span

    async def serve(self, call: DirectCall, access: Access) -> None:
        id, session, meta = call.id, call.session, call.params.meta or {}
        outcome: dict[str, object] = {"id": id, "error": _CANCELLED}
        by_client = session and cancellable((access.client, session.id), id, call.answer)
        try:
            with call.answer, by_client or _ONLY_BY_LEAVING:
                if is_tracing() or "traceparent" in meta:
                    result = await self._traced(call, access, meta)
                else:
                    result = self._sent(call, await self._calls.answer(access, call, call.params))
                outcome = {"id": id, "result": encoded(result)}
        except MCPError as error:
            outcome = {"id": id, "error": error.error.model_dump(mode="json", exclude_none=True)}
        except Exception as error:
            log_fault("a call could not be answered", error)
            outcome = {"id": id, "error": _FAULT}
        await call.answer.end(outcome)

    def _traced(self, call: DirectCall, access: Access, meta: object) -> Awaitable[object]:
        async def result(_: object) -> dict[str, Any]:
            return self._sent(call, await self._calls.answer(access, call, call.params))

        return self._trace(cast(Any, _Traced(call.sent, call.id, meta, call.revision)), result)

    def _sent(self, call: DirectCall, result: dict[str, Any]) -> dict[str, Any]:
        if result.get("resultType") != "task":  # an extension's, which the SDK does not know
            result = _serialized(result, call.revision)
            if call.revision not in MODERN_PROTOCOL_VERSIONS:
                return result
        return {**result, "_meta": {**result.get("_meta", {}), **self._stamp}}


def _serialized(result: dict[str, Any], revision: str) -> dict[str, Any]:
    """The result with only what its revision has. The SDK would copy all of its text and data."""
    blocks = result.get("content")
    if blocks and len(blocks) == 1 and blocks[0].keys() == _TEXT and result.keys() <= _USUAL:
        return {key: result[key] for key in _usual_keys(revision) if key in result}
    data = result.get(_DATA)
    result = serialize_server_result(CALL, revision, {**result, _DATA: {}} if data else result)
    return {**result, _DATA: data} if data and _DATA in result else result


@cache
def _usual_keys(revision: str) -> list[str]:
    sample = {"content": [], "isError": False, _DATA: {}, "resultType": "complete"}
    return list(serialize_server_result(CALL, revision, sample))


@dataclass(slots=True)
class _Traced:
    """What the SDK's tracing reads of a request's context."""

    params: object
    request_id: object
    meta: object
    protocol_version: str
    method: str = CALL
