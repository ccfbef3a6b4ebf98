"""Stateless streamable HTTP, behind checks of Host, Origin, caller, size and load."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import lru_cache, partial
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic_core import from_json
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolcrib._base.features import built_in, owners
from toolcrib_gateway.auth import Gate
from toolcrib_gateway.calls import Calls
from toolcrib_gateway.direct import DirectCalls, read_call
from toolcrib_gateway.exchange import Access
from toolcrib_gateway.keys import SERVE, is_loopback
from toolcrib_gateway.limits import MAX_BODY, Intake, Refused, Upload, overloaded
from toolcrib_gateway.listings import LIST, Listings
from toolcrib_gateway.open_routes import OpenRoute, Site
from toolcrib_gateway.protocol import LISTEN, Changes, make_server
from toolcrib_gateway.questions import answers_question
from toolcrib_gateway.reading import CALL
from toolcrib_gateway.responses import SEND_WHOLE, Answer
from toolcrib_gateway.sessions import Questions, Session, session_of, watched

MOST_CALLS = 1000
_EXPOSED = ("WWW-Authenticate", "Mcp-Session-Id", "Mcp-Protocol-Version", "Retry-After")
_LONGEST_FORM = 64 * 1024  # so that strangers take none of the room that large calls share

_current: ContextVar[tuple[Request, Access]] = ContextVar("current")

# Answers a request that the gate has admitted. It also gets the path below its own: "" or "/…".
Route = Callable[[Request, Access, str], Awaitable[Response]]
# Answers a path that anyone may ask for.
Probe = Callable[[], Awaitable[Response]]


class Entrance:
    def __init__(
        self,
        gate: Gate,
        allowed_hosts: Iterable[str],
        allowed_origins: Iterable[str],
        site: Site | None = None,
    ) -> None:
        if isinstance(allowed_hosts, str) or isinstance(allowed_origins, str):
            raise TypeError("allowed_hosts and allowed_origins are lists, not one string")
        self.gate, self.site = gate, site  # with no site, there are no open routes
        self._allowed = hosts, origins = list(allowed_hosts), list(allowed_origins)
        self._hosts = {_host_of(f"//{each}") for each in hosts} - {""}
        self.origins = frozenset(each.lower().rstrip("/") for each in origins)
        self._allows_host = lru_cache(16)(self._is_allowed_host)

    def with_gate(self, gate: Gate) -> Entrance:
        return Entrance(gate, *self._allowed, self.site and self.site._replace(gate=gate))

    async def admit(self, request: Request) -> Access:
        """What the request's caller may use. Raises `Refused`."""
        outcome = self.refusal(request) or await self.gate.admit(request)
        if isinstance(outcome, Response):
            raise Refused(outcome)
        return outcome

    def refusal(self, request: Request, is_page: bool = False) -> Response | None:
        """The response to a request whose Host or Origin is not allowed.

        A page's forms come from the server's own origin, which need not be listed.
        """
        hosts, origins = [], []
        for name, value in request.scope["headers"]:
            if name == b"host":
                hosts.append(value.decode("latin-1"))
            elif name == b"origin":
                origins.append(value.decode("latin-1"))
        if len(hosts) != 1 or not self._allows_host(hosts[0]):
            return PlainTextResponse("This Host is not among allowed_hosts.", 421)
        if is_page:
            origins = [each for each in origins if not self._is_own(each, hosts[0])]
        if origins and not all(map(self._allows_origin, origins)):
            return PlainTextResponse("This Origin is not among allowed_origins.", 403)
        return None

    def _is_allowed_host(self, header: str) -> bool:
        host = _host_of(f"//{header}")
        if is_loopback(host) or host in self._hosts:
            return True
        try:  # only a name can be rebound, and a token guards the rest
            return bool(ip_address(host)) and self.gate.needs_token
        except ValueError:
            return False

    def _is_own(self, origin: str, host: str) -> bool:
        """A proxy may have changed the Host, so the public address counts too."""
        config = self.site and self.site.config
        url = config.environment.expand(config[SERVE].url or "") if config else ""
        public = "/".join(url.split("/")[:3])
        return origin.lower() in (
            f"http://{host}".lower(),
            f"https://{host}".lower(),
            public.lower(),
        )

    def _allows_origin(self, origin: str) -> bool:
        return origin.lower() in self.origins or is_loopback(_host_of(origin))


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in url or parts.path else parts.hostname or ""
    except ValueError:
        return ""


class HttpApp:
    """The ASGI application.

    Args:
        entrance: Who is admitted. A reload replaces the attribute of this name.
        calls: Answers the calls.
        routes: They are served beside `/mcp`, each at `/NAME` and below, as are the features' own.
        probes: They are served beside `/health`, each at its path.
        changes: What clients may listen to, if the tools can change.
    """

    def __init__(
        self,
        entrance: Entrance,
        calls: Calls,
        routes: Mapping[str, Route],
        probes: Mapping[str, Probe] | None = None,
        changes: Changes | None = None,
    ) -> None:
        self.entrance = entrance
        self.questions = Questions()
        self.listeners, self.most_listeners = 0, 0
        self.on_refusal: Callable[[int], object] = lambda status: None
        self._calls, self._changes = calls, changes
        self._routes: dict[str, Route | None] = {
            name: built_in("routes", name) for name in owners("routes")
        }
        self._routes.update(routes)
        self.open_routes: list[OpenRoute] = []
        self._probes = {"/health": _health, **(probes or {})}
        self._intake = Intake()
        self._with_cors = lru_cache(1)(partial(_with_cors, self._answer))
        self._server = make_server(lambda: _current.get()[1], calls)
        calls.install(self._server, lambda: _current.get()[1])
        self._direct = DirectCalls(self._server, calls)
        self._listings = Listings(self._server)
        if changes:
            changes.offer_on(self._server, self._look)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self.answer(scope, receive, send)

    def answer(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """The application, for a server that brings only HTTP requests."""
        origins = self.entrance.origins
        if origins and not self._open_route(Request(scope)):
            scope[SEND_WHOLE] = None
            return self._with_cors(origins)(scope, receive, send)
        return self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(Request(scope, receive), send)
        except Refused as refusal:
            response = refusal.response
            self.on_refusal(response.status_code)
        if response is not None:
            await response(scope, receive, send)

    def stop(self) -> None:
        """Withdraw every question, and ask no more: a server that is stopping hears no answers."""
        self.questions.close()
        self._calls.stop()

    async def _route(self, request: Request, send: Send) -> Response | None:
        """The response, or None if it has been sent."""
        scope, entrance = request.scope, self.entrance
        path = _path_in(scope)
        if probe := self._probes.get(path):
            return await probe()
        head = Request(scope)  # it cannot read the body
        if (resource := entrance.gate.resource) and resource.describes_at(path):
            return entrance.refusal(head) or resource.metadata(head)
        if path != "/mcp" and (open_route := self._open_route(head)):
            return await self._serve_openly(open_route, request, path)
        name, slash, below = path.removeprefix("/").partition("/")
        route = self._routes.get(name)
        if route is None and path not in ("/mcp", ""):
            return PlainTextResponse("The MCP server is at /mcp.", 404)
        access = await entrance.admit(head)
        with Upload(self._intake, request) as upload:
            body = await upload.read()
            while entrance is not self.entrance:  # a reload came while the body did
                access = await (entrance := self.entrance).admit(head)
            if route is not None:
                return await route(_replaying(request, body), access, slash + below)
            message = _parsed(body) if scope["method"] == "POST" else None
            if message and message.get("method") == CALL:
                if self._calls.has_in_foreground(MOST_CALLS) and not answers_question(message):
                    raise Refused(overloaded("calls under way"))
                if call := read_call(request, message, access, send, self.questions):
                    await self._direct.serve(call, access)
                    return None
            await self._serve(request, body, message, access, send)
        return None

    def _open_route(self, head: Request) -> OpenRoute | None:
        if (path := _path_in(head.scope)) == "/mcp" or self.entrance.site is None:
            return None
        return next((each for each in self.open_routes if each.takes(head, path)), None)

    async def _serve_openly(self, route: OpenRoute, request: Request, path: str) -> Response:
        if refusal := self.entrance.refusal(request, is_page=True):
            raise Refused(refusal)
        with Upload(self._intake, request, _LONGEST_FORM) as upload:
            request = _replaying(request, await upload.read())
            assert self.entrance.site is not None
            return await route.respond(request, path, self.entrance.site)

    async def _serve(
        self, request: Request, body: bytes, message: Any, access: Access, send: Send
    ) -> None:
        catalog, method = access.executor.catalog, message and message.get("method")
        if method == LIST and await self._listings.serve(request, message, catalog, send):
            return None
        _current.set((request, access))
        session = session_of(request.headers, access, self.questions)
        is_stream = session and _asks_for_stream(request)
        if not (self._changes and (is_stream or method == LISTEN)):
            return await self._leave_to_sdk(_replaying(request, body), send, message, session)
        if self.listeners >= self.most_listeners:
            raise Refused(overloaded("clients that listen"))
        self.listeners += 1
        try:
            if is_stream:
                return await self._stream_changes(self._changes, Answer(request.receive, send))
            return await self._leave_to_sdk(_replaying(request, body), send, message, session)
        finally:
            self.listeners -= 1

    async def _leave_to_sdk(
        self, request: Request, send: Send, message: object, session: Session | None
    ) -> None:
        # One for each request: a mounted application gets no lifespan in which to keep one.
        manager = StreamableHTTPSessionManager(
            self._server, stateless=True, max_request_body_size=MAX_BODY
        )
        async with manager.run():
            await manager.handle_request(
                request.scope, request.receive, watched(send, message, session)
            )

    async def _stream_changes(self, changes: Changes, answer: Answer) -> None:
        """The stream that a client before 2026-07-28 opens with GET."""
        with answer:
            await changes.follow(
                self._look,
                answer.ping,
                lambda: answer.add(method="notifications/tools/list_changed"),
            )
        await answer.end()

    async def _look(self) -> Access | None:
        try:
            return await self.entrance.admit(_current.get()[0])
        except Refused:
            return None


def _path_in(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", "")).rstrip("/")


def _with_cors(app: ASGIApp, origins: frozenset[str]) -> ASGIApp:
    """Scripts of these origins may call, with a token of their own but with no cookie."""
    return CORSMiddleware(
        app,
        allow_origins=sorted(origins - {"*"}),
        allow_methods=("GET", "POST", "PUT", "DELETE"),
        allow_headers=("*",),  # a tool's parameters and `state_from_headers` add their own
        expose_headers=_EXPOSED,
    )


async def _health() -> Response:
    return JSONResponse({"status": "ok"})


def _asks_for_stream(request: Request) -> bool:
    """Whether this is the GET with which a client before 2026-07-28 listens."""
    revision = request.headers.get("mcp-protocol-version")
    is_older = revision is None or revision in HANDSHAKE_PROTOCOL_VERSIONS
    return request.method == "GET" and is_older and check_accept_headers(request)[1]


def _parsed(body: bytes) -> dict[str, Any] | None:
    """The JSON object in a body. What is wrong with a body is for the SDK to say."""
    try:
        message = from_json(body)
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


def _replaying(request: Request, body: bytes) -> Request:
    """The request, with its body to be read once more."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return Request(request.scope, receive)
