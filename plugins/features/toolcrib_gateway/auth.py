"""Who made an HTTP request, and what they may use."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy, deepcopy
from functools import cache, lru_cache, partial
from hashlib import sha256
from inspect import isawaitable, iscoroutinefunction
from typing import Any, NamedTuple, Protocol

from anyio import fail_after, to_thread
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from toolcrib._base.caller import Caller
from toolcrib._base.environment import scrubber
from toolcrib._base.errors import FAULTS
from toolcrib._base.log import log_fault, logger
from toolcrib._base.text import listing, quote
from toolcrib._config.config import Config
from toolcrib._declare.hooks import Hook
from toolcrib._execute.executor import Executor
from toolcrib._execute.surfaces import Internals
from toolcrib_gateway.claims import InvalidToken, has_overage
from toolcrib_gateway.exchange import Access
from toolcrib_gateway.groups import Views, state_of
from toolcrib_gateway.introspection import CannotCheck
from toolcrib_gateway.keys import SERVE
from toolcrib_gateway.oidc import AccessTokens
from toolcrib_gateway.protected_resource import ProtectedResource
from toolcrib_gateway.tokens import Admitted, Client, OidcSettings

Authenticators = Sequence[tuple[str, Hook]]  # each with the name of its table
CallerFrom = Callable[[Any], Caller | Awaitable[Caller | None] | None]
FOR_PAGE = "toolcrib.for_page"  # in the scope of a request that makes no call
_OVERAGE = (
    "too many groups for the issuer to list in a token (a groups overage). The operator can have "
    'it send only the groups that are assigned to this application, or use groups_claim = "roles".'
)
_MOST_MEMBERS = 2000
_SECONDS_TO_AUTHENTICATE = 10
_SHORTEST_CREDENTIAL = 8  # hiding a shorter value of a header would only garble an error


class Gate(Protocol):
    """It is asked about each request whose Host and Origin have passed."""

    needs_token: bool
    resource: ProtectedResource | None  # where clients sign in, if they can

    async def admit(self, request: Request) -> Access | Response:
        """What the request's caller may use, or the refusal. It does not read the body."""


class MountedGate:
    """The gate of `asgi_app`. `executor` is for anyone, or is one view for each bearer token."""

    resource: ProtectedResource | None = None

    def __init__(
        self,
        executor: Executor | Mapping[str, Executor],
        state: Callable[[Any], Any] | None,
        caller: CallerFrom | None,
        needs_caller: bool = False,
    ) -> None:
        views = {} if isinstance(executor, Executor) else executor
        if not all(views):
            raise ValueError("a token is empty")
        if caller is not None and not callable(caller):
            raise TypeError("caller is a function of the request; for one caller, use for_caller")
        self._for_anyone = Access(executor, "", state) if isinstance(executor, Executor) else None
        self._by_token = {digest(k): Access(v, digest(k), state) for k, v in views.items()}
        self._caller_from, self._needs_caller = caller, needs_caller
        self.needs_token = self._for_anyone is None

    async def admit(self, request: Request) -> Access | Response:
        access = self._for_anyone or self._by_token.get(digest(bearer(request.headers)))
        if access is None:
            return unauthorized()
        caller = None
        if self._caller_from:
            named = self._caller_from(request)
            caller = await named if isawaitable(named) else named
        if caller is None:
            is_stranger = self._needs_caller and access.caller is None
            return unauthorized("Nobody is signed in.") if is_stranger else access
        view = access.executor.for_caller(caller)
        return access._replace(executor=view, client=access.client + client_key(caller))


def bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def digest(token: str) -> str:
    """Tokens are looked up by this, so that the time a look-up takes says nothing of them."""
    return sha256(token.encode(errors="replace")).hexdigest()


def client_key(caller: Caller) -> str:
    """Keeps a caller's tickets and running calls apart. It stays when their token is renewed."""
    return f"caller-{sha256(ascii(caller.id).encode()).hexdigest()}"


def unauthorized(reason: str = "A bearer token is needed.", challenge: str = "Bearer") -> Response:
    return PlainTextResponse(reason, 401, {"WWW-Authenticate": challenge})


class _Member(NamedTuple):
    access: Access  # as yet with no state
    state: Mapping[str, Any]
    secrets: Mapping[str, str] = {}


class TeamGate:
    """With no token, issuer or authenticator it admits anyone, unless the `earlier` one did not."""

    def __init__(
        self,
        views: Views,
        config: Config,
        clients: Mapping[str, Client],
        authenticators: Authenticators,
        earlier: TeamGate | None,
    ) -> None:
        self._authenticators = authenticators
        self._views, self._headers = views, config[SERVE].state_from_headers
        self._groups, self._groups_claim = config[SERVE].groups, config[SERVE].oidc.groups_claim
        self._by_token = {digest(token): self._holder(each) for token, each in clients.items()}
        self._anyone = _Member(Access(views.whole), {})
        self._reserved = {each.name for each in clients.values()}
        self._signed_in = lru_cache(_MOST_MEMBERS)(self._member_for)
        self._tokens: AccessTokens | None = None
        self.resource: ProtectedResource | None = None
        if "oidc" in config[SERVE]:
            oidc = OidcSettings.of(config)
            self._tokens = AccessTokens(oidc, earlier._tokens if earlier else None)
            url, scopes = config.environment.expand(config[SERVE].url), config[SERVE].oidc.scopes
            self.resource = ProtectedResource(oidc.issuers[0], oidc.audiences[0], url, scopes)
        was_guarded = earlier is not None and earlier.needs_token
        self.needs_token: bool = bool(clients or self._tokens or authenticators or was_guarded)

    def keeping(self, admitted: Admitted) -> TeamGate:
        """This gate, without the tokens, the issuer and the authenticators that were revoked."""
        gate, kept = copy(self), set(map(digest, admitted.tokens))
        gate._authenticators = [
            each for each in self._authenticators if each[0] in admitted.plugins
        ]
        gate._by_token = {key: each for key, each in self._by_token.items() if key in kept}
        if not admitted.has_issuer:
            gate._tokens = gate.resource = None
        return gate

    async def admit(self, request: Request) -> Access | Response:
        token = bearer(request.headers) if self.needs_token else ""
        try:
            member = await self._member(request, token) if self.needs_token else self._anyone
        except _AuthenticatorFailed:
            return unauthorized("The request could not be authenticated.")
        except CannotCheck:
            reason = "The issuer cannot be asked about this token now. Try again shortly."
            return PlainTextResponse(reason, 503, {"Retry-After": "5"})
        except InvalidToken as fault:
            # A client that signs in starts with no token, and a page's token expires in time.
            if token and FOR_PAGE not in request.scope:
                why = fault if self._tokens else "It is none of [serve.tokens]."
                sender = request.client.host if request.client else "an unknown address"
                logger().warning("a token was refused: %s It came from %s.", why, sender)
            if self.resource is None:
                return unauthorized()
            challenge = self.resource.challenge(request, str(fault) if token else "")
            return unauthorized(str(fault), challenge)
        if FOR_PAGE in request.scope or not (self._headers or member.state or member.secrets):
            return member.access
        state, secrets, missing = dict(member.state), dict(member.secrets), {}
        for key, header in self._headers.items():
            if key in state:
                continue
            values = [each.strip() for each in request.headers.getlist(header)]
            if len(values) > 1:
                return PlainTextResponse(f"Send the header {header} only once.", 400)
            if token and any(token in each for each in values):
                return PlainTextResponse(f"{header} must not hold the token for this server.", 400)
            if any(values):
                state[key] = values[0]
                if len(values[0]) >= _SHORTEST_CREDENTIAL:
                    secrets[header] = values[0]
            else:
                missing[key] = header
        view, key, _, groups, why_no_tools, _ = member.access
        view = Internals(view).changed(hide=_hider(secrets)) if secrets else view
        copy_state = (lambda _: deepcopy(state)) if state else None
        return Access(view, key, copy_state, groups, why_no_tools, missing)

    async def _member(self, request: Request, token: str) -> _Member:
        caller = await _authenticate(self._authenticators, request)
        if caller is None:
            if member := self._by_token.get(digest(token)):
                return member
            if not token or self._tokens is None:
                raise InvalidToken("A bearer token is needed.")
            caller = await self._tokens.caller(token, request)
        if caller.id in self._reserved:
            raise InvalidToken("The id in the token is reserved for another client.")
        return self._signed_in(caller)

    def _member_for(self, caller: Caller) -> _Member:
        return _Member(self._by_groups(caller), state_of(caller.id))

    def _by_groups(self, caller: Caller) -> Access:
        view = self._views.of_groups(caller.groups)
        return Access(
            view.for_caller(caller),
            client_key(caller),
            groups=tuple(each for each in caller.groups if each in self._groups),
            why_no_tools="" if len(view.catalog) else self._why_no_tools(caller),
        )

    def _why_no_tools(self, caller: Caller) -> str:
        if caller.groups:
            cause = f"none of your groups ({listing(caller.groups)}) gives any"
            return f"You have no tools here, because {cause}. Ask the operator for access."
        if not has_overage(caller.claims, self._groups_claim):
            cause = "your sign-in names no groups"
            return f"You have no tools here, because {cause}. Ask the operator for access."
        logger().warning("%s has no tools, since they are in %s", quote(caller.id), _OVERAGE)
        return f"You have no tools here, because you are in {_OVERAGE}"

    def _holder(self, client: Client) -> _Member:
        state = state_of(client.name, client.state)
        if client.groups is not None and client.name:
            return _Member(
                self._by_groups(Caller(client.name, client.groups)), state, client.secrets
            )
        view = self._views.of_token(client.profile, client.groups)
        caller = Caller(client.name, client.groups or ()) if client.name else None
        key = client_key(caller) if caller else ""
        return _Member(Access(view.for_caller(caller), key), state, client.secrets)


class _AuthenticatorFailed(Exception):
    """It admits nobody, not even the holder of a token: it may have meant to refuse them."""


async def _authenticate(authenticators: Authenticators, request: Request) -> Caller | None:
    """The answer of the first that knows the caller."""
    for plugin, hook in authenticators:
        try:
            with fail_after(_SECONDS_TO_AUTHENTICATE):
                caller = await _ask(hook, request)
            if not isinstance(caller, Caller | None):
                raise TypeError(f"it must return a Caller or None, not {type(caller).__name__}")
        except FAULTS as error:
            sent = (
                pair for pair in request.headers.items() if len(pair[1]) >= _SHORTEST_CREDENTIAL
            )
            cause = f"toolcrib_authenticate of plugin {quote(plugin)} failed"
            log_fault(f"a request was refused, since {cause}", error, _hider(dict(sent)))
            raise _AuthenticatorFailed from None
        if caller is not None:
            return caller
    return None


async def _ask(hook: Hook, request: Request) -> object:
    ask = partial(hook, request=request)
    if iscoroutinefunction(hook.function):
        return await ask()
    answer = await to_thread.run_sync(ask, abandon_on_cancel=True)
    return await answer if isawaitable(answer) else answer


def _hider(secrets: dict[str, str]) -> Callable[[str], str]:
    """Hides each value, and the token in one such as `Bearer TOKEN`. Only an error pays for it."""

    @cache
    def scrubbers() -> tuple[Callable[[str], str], Callable[[str], str]]:
        ends = {name: value.rpartition(" ")[2] for name, value in secrets.items()}
        tokens = {name: end for name, end in ends.items() if len(end) >= _SHORTEST_CREDENTIAL}
        return scrubber(secrets), scrubber(tokens)

    def hide(text: str) -> str:
        whole, bare = scrubbers()
        return bare(whole(text))

    return hide
