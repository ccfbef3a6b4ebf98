"""Which credentials a table's requests get, and keeping them out of all that comes back."""

import asyncio
from collections import deque
from typing import Any
from weakref import WeakValueDictionary

import httpx2
from mcp.shared.exceptions import MCPError

from toolcrib.network import Headers
from toolcrib_mcp.login_folder import login_folder
from toolcrib_mcp.settings import OAuth, Settings

_TOKENS_REMEMBERED = 32
_SHORTEST_TOKEN = 8  # hiding anything shorter would only garble a result

_in_use: "WeakValueDictionary[tuple[int, asyncio.AbstractEventLoop], Access]"
_in_use = WeakValueDictionary()


class Access:
    """The tokens of one table, which all of its sessions share, or one caller's `account`."""

    def __init__(self, settings: Settings, account: str = "") -> None:
        self._settings = settings
        self._own: httpx2.Auth | None = None
        self._preparing = asyncio.Lock()
        self._is_in_use = False
        self._seen: deque[str] = deque(maxlen=_TOKENS_REMEMBERED)
        if len(account) >= _SHORTEST_TOKEN:
            self._seen.append(account)

    @classmethod
    def of(cls, settings: Settings) -> "Access":
        """The one on this loop, so that a new caller's connection needs no new token."""
        return _in_use.setdefault((id(settings), asyncio.get_running_loop()), cls(settings))

    @property
    def credentials(self) -> list[str]:
        """The recent tokens, and the secret of a client that the issuer registered."""
        return list(self._seen)

    async def auth(self, headers: dict[str, str]) -> httpx2.Auth | None:
        """What adds a token to a new session's requests, or None if they get none."""
        settings, url, given = self._settings, self._settings.url, self._settings.oauth
        if url is None or "authorization" in headers:
            return None
        if given is None and not sends_login(settings, headers):
            return None
        from toolcrib_mcp import oauth

        self._is_in_use = True
        if given is None or given.is_sign_in:
            return await oauth.signed_in(url, given or OAuth(), settings.tls)
        async with self._preparing:
            self._own = self._own or await oauth.client_credentials(url, given, settings.tls)
        return self._own

    def explain(self, error: BaseException) -> str | None:
        """Why a request got no usable token, or None if the error is about something else."""
        if not self._is_in_use:
            return None
        from toolcrib_mcp import oauth

        return oauth.explain(error, self._settings)

    async def remember(self, auth: httpx2.Auth, request: httpx2.Request) -> None:
        """Note a request's token, and what renews it, since a server may quote them."""
        from toolcrib_mcp import oauth

        token = request.headers.get("authorization", "").partition(" ")[2]
        if token and token not in self._seen:
            for each in (token, *await oauth.stored_secrets(auth)):
                if each in self._seen:
                    self._seen.remove(each)
                if len(each) >= _SHORTEST_TOKEN:
                    self._seen.append(each)

    async def hide_tokens(self, message: Any, call_next: Any) -> Any:
        """Middleware for the SDK's client."""
        try:
            return self.hidden(await call_next(message))
        except MCPError as error:
            error.error.message = self.hidden(error.error.message)
            error.error.data = self.hidden(error.error.data)
            error.args = tuple(map(self.hidden, error.args))
            raise

    def hidden(self, value: Any) -> Any:
        """A JSON value without the tokens that were sent."""
        if not self._seen:
            return value
        if isinstance(value, dict):
            return {self.hidden(key): self.hidden(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.hidden(each) for each in value]
        if isinstance(value, str):
            for token in self._seen:
                value = value.replace(token, "[redacted]")
        return value


def sends_login(settings: Settings, headers: dict[str, str]) -> bool:
    """Whether a request with these headers gets the token of `toolcrib login`."""
    if settings.url is None or "authorization" in headers or not settings.uses_login:
        return False
    return settings.oauth is not None or login_folder(settings.url).is_dir()


def credentials_in(headers: dict[str, str], settings: Settings) -> list[str]:
    """The credentials in a call's own headers. A user's id or a region is none."""
    found = []
    for name, value in headers.items():
        if name == "cookie":
            values = (each.partition("=")[2].strip(' "') for each in value.split(";"))
            found += [each for each in values if len(each) >= _SHORTEST_TOKEN]
        elif Headers.is_credential(name, value) or Headers.is_credential(
            settings.state_headers[name], value
        ):
            found += [value, value.split()[-1]]  # with its scheme, and without
    return found
