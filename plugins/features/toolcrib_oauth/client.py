"""A client of one authorization server: its registration, and each grant."""

import json
import time
from collections.abc import Mapping, Sequence
from hmac import compare_digest
from secrets import token_urlsafe
from urllib.parse import quote, urlsplit

from authlib.common.urls import url_encode
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from pydantic import BaseModel, Field

from toolcrib_network.api import HttpClient, HttpRequest
from toolcrib_oauth.messages import (
    FORM,
    JSON,
    Answer,
    OAuthError,
    check_endpoint,
    error_code,
    origin,
    send,
)
from toolcrib_oauth.metadata import Server
from toolcrib_oauth.tokens import Tokens, read_tokens

_BASIC, _POST = "client_secret_basic", "client_secret_post"
_OURS = ("client_id", "redirect_uri", "response_type", "state", "uri")
_GOOGLE, _ENTRA = "accounts.google.com", "login.microsoftonline.com"


class Pending(BaseModel, frozen=True, hide_input_in_errors=True):
    """An authorization that has begun. Its keeper binds it to one person, and uses it once."""

    url: str = Field(repr=False)
    state: str = Field(repr=False)
    verifier: str = Field(repr=False)
    redirect_uri: str
    resource: str | None = None
    renewal_scope: str | None = None


class Client(BaseModel, frozen=True, hide_input_in_errors=True):
    """Whatever fails raises `OAuthError`."""

    server: Server
    client_id: str
    client_secret: str | None = Field(default=None, repr=False)

    def begin(
        self,
        redirect_uri: str,
        scopes: Sequence[str] = (),
        parameters: Mapping[str, str] | None = None,
        offline: bool = True,
    ) -> Pending:
        """Where to send a person. `offline` asks for a refresh token, where one must ask.

        An empty value in `parameters` leaves that one out.
        """
        server, state, verifier = self.server, token_urlsafe(32), token_urlsafe(48)
        if server.authorize_url is None:
            raise OAuthError(f"{origin(server.token_url)} has no page at which to sign in")
        check_endpoint(server.authorize_url, server.named_hosts)
        query = {"scope": " ".join(_scopes(server, scopes, offline)), "resource": server.resource}
        if offline and urlsplit(server.authorize_url).hostname == _GOOGLE:
            # Without the prompt, only a person's first consent gives a refresh token.
            query |= {"access_type": "offline", "prompt": "consent"}
        query |= {k: v or None for k, v in (parameters or {}).items() if k not in _OURS}
        query["code_challenge"] = create_s256_code_challenge(verifier)
        query["code_challenge_method"] = "S256"
        return Pending(
            url=prepare_grant_uri(
                server.authorize_url, self.client_id, "code", redirect_uri, state=state, **query
            ),
            state=state,
            verifier=verifier,
            redirect_uri=redirect_uri,
            resource=query["resource"],
            # Entra renews only if told the scope again. Others refuse one that was not all granted.
            renewal_scope=query["scope"] if _is_entra(server) else None,
        )

    async def finish(self, http: HttpClient, pending: Pending, query: Mapping[str, str]) -> Tokens:
        """Exchange the code in the callback's `query`."""
        state, issuer = query.get("state", ""), self.server.issuer
        if not (state.isascii() and compare_digest(state, pending.state)):
            raise OAuthError("the answer belongs to another sign-in")
        if issuer and query.get("iss", None if self.server.sends_issuer else issuer) != issuer:
            raise OAuthError(f"the answer does not come from the issuer {issuer!r}")
        if "error" in query or not query.get("code"):
            code = error_code(query.get("error"))
            raise OAuthError(f"the issuer gave no access ({code or 'no code came'})", code)
        form = {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": pending.redirect_uri,
            "code_verifier": pending.verifier,
            "resource": pending.resource,
        }
        tokens = await self._grant(http, form)
        return tokens.model_copy(update={"renewal_scope": pending.renewal_scope})

    async def refresh(self, http: HttpClient, tokens: Tokens) -> Tokens:
        """A refresh token may be good only once, so callers must take turns."""
        if not tokens.refresh_token:
            raise OAuthError("the issuer gave nothing with which to renew the token", is_gone=True)
        form = {
            "grant_type": "refresh_token",
            "refresh_token": tokens.refresh_token,
            "resource": tokens.resource,
            "scope": tokens.renewal_scope,
        }
        renewed = await self._grant(http, form)
        return renewed.model_copy(update={"renewal_scope": tokens.renewal_scope})

    async def client_credentials(
        self, http: HttpClient, parameters: Mapping[str, str] | None = None
    ) -> Tokens:
        """A token of the client's own."""
        form = {"grant_type": "client_credentials", "resource": self.server.resource}
        form |= parameters or {}
        return await self._grant(http, form)

    async def revoke(self, http: HttpClient, tokens: Tokens) -> None:
        """End the grant, if the server has a way to."""
        if url := self.server.revocation_url:
            token = tokens.refresh_token or tokens.access_token
            hint = "refresh_token" if tokens.refresh_token else "access_token"
            answer = await self._post(http, url, {"token": token, "token_type_hint": hint})
            if not answer.is_success:
                raise answer.error("reason", [token, self.client_secret])

    async def introspect(self, http: HttpClient, token: str) -> dict[str, object] | None:
        """The claims of an active token. Its audience and expiry are the caller's to check."""
        if not (url := self.server.introspection_url):
            raise OAuthError(f"{origin(self.server.token_url)} cannot be asked about a token")
        answer = await self._post(http, url, {"token": token, "token_type_hint": "access_token"})
        if not answer.is_success or "active" not in answer.fields:
            raise answer.error("word on the token", [token, self.client_secret])
        return dict(answer.fields) if answer.fields["active"] is True else None

    async def _grant(self, http: HttpClient, wanted: Mapping[str, str | None]) -> Tokens:
        form, asked_at = {name: value for name, value in wanted.items() if value}, time.time()
        answer = await self._post(http, self.server.token_url, form)
        if answer.is_success and (tokens := read_tokens(answer.fields, asked_at, form)):
            return tokens
        secrets = [self.client_secret, form.get("code"), form.get("refresh_token")]
        raise answer.error("token", secrets)

    async def _post(self, http: HttpClient, url: str, form: Mapping[str, str]) -> Answer:
        """Issuers differ in where they want the secret, and many do not say. So both are tried."""

        async def attempt(method: str) -> Answer:
            name, secret = self.client_id, self.client_secret or ""
            if method == _BASIC:  # RFC 6749 wants this, and Authlib does it only since 1.10
                name, secret = quote(name, ""), quote(secret, "")
            auth = ClientAuth(name, secret, method)
            auth.encode_client_credentials = False
            encoded = url_encode(list(form.items()))
            _, headers, body = auth.prepare("POST", url, {"Content-Type": FORM}, encoded)
            request = HttpRequest("POST", url, headers, body.encode())
            return await send(http, request, self.server.named_hosts)

        if not self.client_secret:
            return await attempt("none")
        listed = self.server.auth_methods
        methods = (_POST, _BASIC) if _POST in listed and _BASIC not in listed else (_BASIC, _POST)
        first = await attempt(methods[0])
        if first.is_success or first.is_gone or first.response.status not in (200, 400, 401):
            return first
        second = await attempt(methods[1])
        says_more = second.is_gone or first.fields.get("error") == "invalid_client"
        return second if second.is_success or says_more else first


async def register(
    http: HttpClient, server: Server, redirect_uri: str, scopes: Sequence[str] = ()
) -> Client:
    """Register a client (RFC 7591). Keep it: only it can renew the tokens that it is given."""
    if not server.registration_url:
        raise OAuthError(
            f"{origin(server.token_url)} does not register clients by itself; "
            f"register one that redirects to {redirect_uri}, and set its client_id"
        )
    # PKCE protects the code, and a secret could expire and take every account with it.
    methods = (each for each in ("none", _BASIC, _POST) if each in server.auth_methods)
    wanted = {
        "client_name": "toolcrib",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": next(methods, _BASIC),
        "scope": " ".join(_scopes(server, scopes, offline=True)),
    }
    body = json.dumps({key: value for key, value in wanted.items() if value}).encode()
    request = HttpRequest("POST", server.registration_url, {"Content-Type": JSON}, body)
    answer = await send(http, request, server.named_hosts)
    client_id, secret = answer.fields.get("client_id"), answer.fields.get("client_secret")
    if not (answer.is_success and client_id and isinstance(client_id, str)):
        raise answer.error("client")
    secret = secret if isinstance(secret, str) else None
    return Client(server=server, client_id=client_id, client_secret=secret)


def _is_entra(server: Server) -> bool:
    return urlsplit(server.token_url).hostname == _ENTRA


def _scopes(server: Server, given: Sequence[str], offline: bool) -> list[str]:
    """Entra and the issuers of MCP servers give a refresh token only for `offline_access`."""
    scopes = list(given or server.scopes)
    is_needed = _is_entra(server) or (server.resource is not None and server.has_offline_access)
    # Alone, it would take the place of the issuer's default scopes.
    if offline and is_needed and scopes and "offline_access" not in scopes:
        scopes.append("offline_access")
    return scopes
