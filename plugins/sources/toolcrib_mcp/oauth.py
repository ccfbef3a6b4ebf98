"""OAuth on the SDK's client: client credentials, and a user's sign-in through the browser."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationFailedError,
    AuthorizationRequiredError,
    Discovery,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    OAuthStore,
    OAuthUnavailableError,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
    UserAuth,
    authorize_in_browser,
    issuer_hash,
)
from mcp.client.oauth import client_credentials as client_credentials_grant

from toolcrib import ToolError
from toolcrib.network import Tls, fetch_token
from toolcrib_mcp.http_client import Transport, origin
from toolcrib_mcp.login_folder import login_folder
from toolcrib_mcp.settings import OAuth, Settings, is_private_channel

# The SDK advises a programmer. These are its words for what an operator can set.
_OUR_NAMES = {
    "ServerSettings(assume_pkce_support=True)": "settings.oauth.assume_pkce = true",
    "resource= in ServerSettings or ClientCredentialsAuth": "settings.oauth.resource",
    "ServerSettings(issuer=...)": "settings.oauth.issuer",
}


class _Steps(OAuthSteps):
    """Where a sign-in departs from the SDK's."""

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        """The table's scopes add to those of the last sign-in. The SDK would replace them."""
        adding = replace(ctx, additional_scopes=tuple(ctx.settings.scopes or ()))
        return await super().select_scopes(adding, discovery)

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, url: str, /, **params: str | None
    ) -> Tokens:
        """Some issuers register a client as having no secret, and give it one that they require.

        The method that works is stored with the tokens, and is used to renew them.
        """
        client = pending.client
        if client.client_secret and client.token_endpoint_auth_method == "none":
            for method in ("client_secret_post", "client_secret_basic"):
                trying = client.model_copy(update={"token_endpoint_auth_method": method})
                with suppress(AuthorizationFailedError):
                    return await super().finish_authorization(
                        ctx, pending.model_copy(update={"client": trying}), url, **params
                    )
        return await super().finish_authorization(ctx, pending, url, **params)


class _ClientCredentials(OAuthSteps):
    """The SDK answers the server's challenges and keeps the token, and toolcrib fetches it."""

    def __init__(self, tls: Tls | None) -> None:
        self._tls = tls

    async def request_tokens(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient | None,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> Tokens:
        assert client and client.client_secret
        server = discovery.authorization_server
        form = {"scope": " ".join(scopes), "resource": discovery.resource}
        try:
            token, seconds = await fetch_token(
                server.token_endpoint, client.client_id, client.client_secret, form, self._tls
            )
        except ToolError as error:
            if error.kind != "unavailable":
                raise OAuthError(error.reason) from None
            raise OAuthUnavailableError(
                error.reason, retry_after=error.data["retry_after"]
            ) from None
        return Tokens(
            access_token=token,
            expires_at=None if seconds is None else time.time() + seconds,
            scopes=tuple(scopes),
            requested_scopes=tuple(scopes),
            authorization_server=server,
            resource=discovery.resource,
        )


async def client_credentials(url: str, oauth: OAuth, tls: Tls | None) -> httpx2.Auth:
    """What sends the table's own token. A server cannot direct the secret to another origin."""
    issuer = oauth.issuer or await _discovered_issuer(url, oauth, tls)
    if not oauth.issuer and origin(issuer) != origin(url):
        raise ToolError(
            f"only the server names the issuer {issuer[:200]!r}, so the client secret is not "
            "sent there; if you trust that issuer, name it in settings.oauth.issuer"
        )
    chosen = replace(
        _server_settings(oauth, issuer), grant=client_credentials_grant, scopes=oauth.scopes or []
    )
    return _user(url, tls, InMemoryOAuthStore(), chosen, steps=_ClientCredentials(tls))


async def signed_in(url: str, oauth: OAuth, tls: Tls | None) -> httpx2.Auth:
    """What sends and refreshes the user's stored token. It never opens a browser."""
    if not login_folder(url).is_dir():
        raise AuthorizationRequiredError
    store, issuer = _store(url), oauth.issuer
    if oauth.client_id and not issuer:
        tokens = await _user(url, tls, store, _server_settings(oauth, None)).get_tokens()
        if tokens is None:
            raise AuthorizationRequiredError
        issuer = tokens.authorization_server.issuer
    return _user(url, tls, store, _server_settings(oauth, issuer))


async def stored_secrets(auth: httpx2.Auth) -> list[str]:
    """What a sign-in keeps in order to renew its token."""
    tokens = await auth.get_tokens() if isinstance(auth, UserAuth) else None
    if tokens is None:
        return []
    found = (tokens.refresh_token, tokens.client.client_secret if tokens.client else None)
    return [each for each in found if each]


async def log_in(settings: Settings) -> None:
    """Sign the user in through the browser, and store the tokens. Raises `ToolError`."""
    url, oauth, tls = _url_to_sign_in_to(settings), settings.oauth or OAuth(), settings.tls
    try:
        issuer = oauth.issuer or await _discovered_issuer(url, oauth, tls)
        if oauth.client_id and not oauth.redirect_uri:
            redirect = f"http://127.0.0.1/{issuer_hash(issuer)}/callback"
            advice = f"The client must allow a redirect to {redirect}, on any port."
            print(f"{advice} For a fixed one, set settings.oauth.redirect_uri.", file=sys.stderr)
        login_folder(url).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        chosen = _server_settings(oauth, issuer if oauth.client_id else oauth.issuer)
        await _user(url, tls, _store(url), chosen, asks=True).authorize()
    except PreRegistrationRequiredError:
        raise ToolError(
            "the issuer does not register clients by itself; register a client with it, "
            "and name that in settings.oauth.client_id"
        ) from None
    except OAuthError as error:
        raise ToolError(_reason(error)) from None


def explain(error: BaseException, settings: Settings) -> str | None:
    """Why a request got no usable token, or None if the error is about something else."""
    if not isinstance(error, OAuthError):
        return None
    if isinstance(error, AuthorizationRequiredError) and settings.uses_login:
        if error.reason == "insufficient_scope":
            needed = " ".join(error.challenge.scopes if error.challenge else ())[:200]
            return (
                f"the server wants more scopes ({needed}): add them to settings.oauth.scopes, "
                f"and {settings.login_advice}"
            )
        return f"the sign-in is missing or has ended: {settings.login_advice}"
    return f"OAuth failed: {_reason(error)}"


def _reason(error: OAuthError) -> str:
    reason = str(error)[:500]
    for theirs, ours in _OUR_NAMES.items():
        reason = reason.replace(theirs, ours)
    if isinstance(error.__cause__, httpx2.TransportError):  # in the words of our own client
        reason += f": {error.__cause__}"
    if isinstance(error, AuthorizationFailedError) and error.description:
        # Only a sign-in shows the issuer's own words. Those of a call would reach a model.
        reason += f" ({re.sub(r'[^ -~]', ' ', error.description[:300])})"
    return reason


def _url_to_sign_in_to(settings: Settings) -> str:
    if settings.url is None:
        raise ToolError('only a server with a "url" has a sign-in')
    if settings.oauth and not settings.oauth.is_sign_in:
        raise ToolError(
            "it has settings.oauth.client_secret, and so gets its tokens by itself; "
            "to sign in with that client, add settings.oauth.redirect_uri"
        )
    if "authorization" in settings.headers or "@" in urlsplit(settings.url).netloc:
        raise ToolError("its settings have credentials already; remove them to sign in")
    if not is_private_channel(settings.url):
        raise ToolError("a token goes only over https or to loopback; change settings.url")
    if not settings.uses_login:
        raise ToolError(
            "it has state_headers, so its callers would share your sign-in; "
            "if you mean that, add settings.oauth = {} and shared = true"
        )
    return settings.url


def _server_settings(oauth: OAuth, issuer: str | None) -> ServerSettings:
    client = None
    if oauth.client_id and issuer:
        secret = oauth.client_secret.get_secret_value() if oauth.client_secret else None
        client = RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=secret)
    return ServerSettings(
        client=client,
        issuer=issuer,
        scopes=oauth.scopes,
        resource=oauth.resource,
        redirect_uri=oauth.redirect_uri,
        allow_fixed_redirect_uri=oauth.redirect_uri is not None,
        assume_pkce_support=oauth.assume_pkce,
        authorization_params=oauth.parameters,
    )


async def _discovered_issuer(url: str, oauth: OAuth, tls: Tls | None) -> str:
    found = await _user(url, tls, InMemoryOAuthStore(), _server_settings(oauth, None)).discover()
    return found.authorization_server.issuer


def _store(url: str) -> OAuthStore:
    return FileOAuthStore(login_folder(url), encryption_key=None)


def _user(
    url: str,
    tls: Tls | None,
    store: OAuthStore,
    chosen: ServerSettings,
    asks: bool = False,
    steps: OAuthSteps | None = None,
) -> UserAuth:
    """One user's tokens for one server. Only with `asks` may it open the browser."""
    app = OAuthApp(
        "toolcrib",
        store=store,
        steps=steps or _Steps(),
        authorization_handler=authorize_in_browser if asks else None,
        server_settings={url: chosen},
        http_client_factory=lambda: httpx2.AsyncClient(transport=Transport(tls, has_token=True)),
    )
    return app.auth(url, user_id="local")
