"""One request and its answer on aiohttp, to an address that has been judged."""

from __future__ import annotations

import asyncio
import io
import math
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from yarl import URL

from toolcrib._base.errors import ToolError
from toolcrib_network import bodies
from toolcrib_network.batches import Batch
from toolcrib_network.messages import READS, HttpError, HttpRequest, HttpResponse
from toolcrib_network.policy import NetworkPolicy
from toolcrib_network.tls import Tls, named_bundle

_CONNECT_SECONDS = 30
_ERROR_BYTES = 256 * 1024  # of an error's body; the rest is not read
_MOST_ROUTES = 256  # redirects can name any number of origins
_LARGE_BODY = 1 << 20  # aiohttp wants a larger one as a stream
_HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip", "User-Agent": "toolcrib"}
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, asyncio.TimeoutError, ValueError)
_AUTHORITY = re.compile(r"[\w.:\[\]-]+")
_ENCODED = re.compile(r"https?://[a-z0-9_.:\[\]-]+/[\w%/:?@!$&'()*+,;=\[\].~-]*", re.ASCII)


class _Attempt:
    """One request. In its block, a failure becomes an `HttpError`."""

    is_connected = may_repeat = False

    def __init__(self, request: HttpRequest) -> None:
        self.request = request

    def __enter__(self) -> None:
        _attempt.set(self)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, HttpError):
            error.sent = self.is_connected
        elif isinstance(error, _FAILURES):
            explained = _explained(error, self.request, self.is_connected)
            explained.sent = self.is_connected
            raise explained from None


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


class Transport:
    def __init__(self, tls: Tls, proxies: bool) -> None:
        self._tls, self._proxies = tls, proxies
        # A connection that one policy allowed must not serve another.
        self._sessions: dict[object, aiohttp.ClientSession] = {}
        self._contexts: dict[object, ssl.SSLContext] = {}
        self._routes: dict[tuple[str, str], URL | None] = {}

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def send(self, request: HttpRequest, seconds: float, is_away: bool) -> HttpResponse:
        """`is_away` is for another origin than the caller's, which gets no client certificate."""
        url = parsed(request.url)
        with _Attempt(request):
            response = await self._start(request, url, seconds, is_away)
            try:
                return await _received(request, str(url), response)
            finally:
                response.release()

    @asynccontextmanager
    async def opened(
        self, request: HttpRequest, seconds: float, is_away: bool
    ) -> AsyncIterator[tuple[HttpResponse, aiohttp.ClientResponse]]:
        """The answer's head, with its body still to be read."""
        url = parsed(request.url)
        with _Attempt(request):
            async with await self._start(request, url, seconds, is_away) as response:
                yield HttpResponse(str(url), response.status, _headers(response)), response

    def _start(
        self, request: HttpRequest, url: URL, seconds: float, is_away: bool
    ) -> Awaitable[aiohttp.ClientResponse]:
        if seconds <= 0:
            raise asyncio.TimeoutError
        proxy = self._proxy_for(url) if self._proxies else None
        if request.policy is not None:
            _check_name(request.policy, url, is_proxied=proxy is not None)
        if request.secret_query:
            keys = urlencode(request.secret_query, quote_via=quote)
            url = URL(f"{url}{'&' if url.raw_query_string else '?'}{keys}", encoded=True)
        is_secure = url.scheme == "https" or (proxy is not None and proxy.scheme == "https")
        body = request.body
        return self._session(None if proxy else request.policy).request(
            request.method,
            url,
            headers=request.headers,
            data=io.BytesIO(body) if body and len(body) > _LARGE_BODY else body,
            skip_auto_headers=None if request.method == "GET" and not body else ("Content-Type",),
            allow_redirects=False,
            proxy=proxy,
            ssl=self._context(is_away) if is_secure else True,
            timeout=_timeout(seconds),
        )

    def _session(self, policy: NetworkPolicy | None) -> aiohttp.ClientSession:
        key = policy and (policy.allowed_hosts, policy.denied_hosts, policy.private_hosts)
        if key not in self._sessions:
            self._sessions[key] = aiohttp.ClientSession(
                # Many servers close an idle connection after five seconds.
                connector=_Connector(limit=0, keepalive_timeout=4, resolver=_Resolver(policy)),
                headers=_HEADERS,
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                max_line_size=65536,
                max_field_size=65536,
                max_headers=256,
            )
        return self._sessions[key]

    def _context(self, is_away: bool) -> ssl.SSLContext:
        tls = Tls(ca=self._tls.ca) if is_away else self._tls
        if (key := (tls, named_bundle())) not in self._contexts:
            try:
                is_usual = tls == Tls() and key[1][1] is None
                self._contexts[key] = _usual_context() if is_usual else tls.context()
            except ToolError as error:
                raise HttpError(error.reason) from None
        return self._contexts[key]

    def _proxy_for(self, url: URL) -> URL | None:
        if (key := (url.scheme, url.raw_authority)) in self._routes:
            return self._routes[key]
        proxies, proxy = getproxies(), None
        named = proxies.get(url.scheme) or proxies.get("all")
        if named and not proxy_bypass(f"{url.raw_host}:{url.port}"):
            proxy = URL(named if "://" in named else f"http://{named}")
            if proxy.scheme not in ("http", "https"):
                raise HttpError("the environment names a proxy that is not http:// or https://")
        if len(self._routes) < _MOST_ROUTES:
            self._routes[key] = proxy
        return proxy


@lru_cache(16)
def _timeout(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(
        total=None if seconds == math.inf else seconds,
        sock_connect=_CONNECT_SECONDS if seconds > _CONNECT_SECONDS else None,
        ceil_threshold=math.inf,
    )


@cache
def _usual_context() -> ssl.SSLContext:
    """Reading the authorities takes longer than all else that a new client needs."""
    return Tls().context()


def parsed(text: str) -> URL:
    """A URL that is already encoded is sent as it is, since a server may tell `%2F` from `/`."""
    try:
        is_ready = _ENCODED.fullmatch(text) and "/." not in text
        url = URL(text, encoded=True) if is_ready else _encoded(text)
        is_valid = url.scheme in ("http", "https") and url.raw_host and url.port
    except ValueError:
        is_valid = False
    if not is_valid or not _AUTHORITY.fullmatch(url.raw_authority):
        raise HttpError("that is not an http:// or https:// URL without a user name", "invalid")
    return url


def _encoded(text: str) -> URL:
    """yarl would also decode what is encoded, and so break a signed URL."""
    url, parts = URL(text), urlsplit(text)
    origin = URL.build(scheme=url.scheme, authority=url.raw_authority, encoded=True)
    rest = URL.build(path=escaped(parts.path), query_string=escaped(parts.query), encoded=True)
    return origin.join(rest)  # which resolves ".."


def escaped(text: str | bytes) -> str:
    return quote(text, safe="%/:?@!$&'()*+,;=[]")


class _Connector(aiohttp.TCPConnector):
    """aiohttp would repeat even a PUT or DELETE whose answer was lost. This lets it repeat only a
    read on a kept connection, which a server may close at any moment (RFC 9112, 9.3.1)."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._used: WeakSet[object] = WeakSet()
        self._writes = Batch()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        attempt = _attempt.get()
        if attempt.is_connected and not attempt.may_repeat:
            raise HttpError("the connection failed: its answer was cut short or garbled")
        connection = await super().connect(*args, **kwargs)
        protocol, attempt.is_connected = connection.protocol, True
        attempt.may_repeat = (is_kept := protocol in self._used) and attempt.request.method in READS
        if not is_kept and protocol is not None and protocol.transport:
            self._used.add(protocol)
            protocol.transport = self._writes.joining(protocol.transport)
        return connection


class _Resolver(aiohttp.ThreadedResolver):
    """Gives only the addresses that the policy allows, so no other is connected to."""

    def __init__(self, policy: NetworkPolicy | None) -> None:
        super().__init__()
        self._policy = policy

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        allowed, refusal = [], None
        for each in await super().resolve(host, port, family):
            try:
                if self._policy is not None:
                    self._policy.check_address(host, port, each["host"])
                allowed.append(each)
            except ToolError as error:
                refusal = error
        if refusal and not allowed:
            raise HttpError(refusal.reason, "denied")
        return allowed


def _check_name(policy: NetworkPolicy, url: URL, is_proxied: bool) -> None:
    """This judges an address in the URL too, which no resolver sees."""
    name = (url.raw_host or "").rstrip(".")
    is_local = not ("." in name or ":" in name) or name.endswith(
        (".localhost", ".local", ".internal")
    )
    try:
        policy.check_url(str(url))
        if is_proxied and is_local:  # the proxy would find some private address for it
            policy.check_address(name, url.port or 0, "127.0.0.1")
    except ToolError as refusal:
        raise HttpError(refusal.reason, "denied") from None


def _headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1").strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name == "link" and name in headers else value
    return headers


async def _received(
    request: HttpRequest, url: str, response: aiohttp.ClientResponse
) -> HttpResponse:
    status, headers = response.status, _headers(response)
    if request.check and request.check(HttpResponse(url, status, headers)) is False:
        return HttpResponse(url, status, headers, is_cut=True)
    if status < 300:
        body, is_cut = await bodies.read(response, request.max_bytes, request.cut)
        return HttpResponse(url, status, headers, body, is_cut)
    try:
        body, is_cut = await bodies.read(response, min(request.max_bytes, _ERROR_BYTES), cut=True)
    except (HttpError, aiohttp.ClientError, HttpProcessingError):  # an error keeps its status
        body, is_cut = b"", True
    return HttpResponse(url, status, headers, body, is_cut)


def _explained(error: Exception, request: HttpRequest, is_connected: bool) -> HttpError:
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", "")
        why = (
            f"its certificate is not trusted ({why}); SSL_CERT_FILE, or a plugin's "
            "settings.tls.ca, can name its authority"
        )
    elif isinstance(cause, ssl.SSLError):
        why = "no secure connection could be made; if it wants a certificate, set settings.tls.cert"
    elif isinstance(cause, socket.gaierror | UnicodeError):
        why = "its name was not found"
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        why = f"the proxy answered {error.status}"
    elif isinstance(error, aiohttp.ConnectionTimeoutError):
        why = "it accepts no connection"
    elif isinstance(error, asyncio.TimeoutError):
        return HttpError(f"no whole answer came within {request.timeout:g} s", "timeout")
    elif "Too many headers" in str(error) or "Too many trailers" in str(error):
        why = "the headers of its answer are larger than the limit"
    elif isinstance(cause, OSError) and cause.errno:
        why = os.strerror(cause.errno).lower()
    elif isinstance(error, ValueError):
        return HttpError("the request has a host or header that cannot be sent", "invalid")
    else:
        why = "its answer was cut short or garbled"
    stage = "the connection failed" if is_connected else "the server cannot be reached"
    return HttpError(f"{stage}: {why}")
