"""A table's settings, and the headers that they give a call."""

import os
import re
import shlex
from functools import cached_property
from ipaddress import ip_address
from typing import Any, ClassVar, Literal
from urllib.parse import unquote_plus, urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from toolcrib import ToolError
from toolcrib.network import Headers, Tls

_BELONGING = {
    "command": ("args", "env", "cwd"),
    "url": ("headers", "state_headers", "oauth", "tls"),
}
_REDIRECT = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\]):\d+(/[\w./~-]*)?", re.ASCII)
_SCOPE = re.compile(r"[!#-\[\]-~]+")
_OWN_KEYS = {"scope": "scopes", **{key: key for key in ("client_id", "redirect_uri", "resource")}}


def is_private_channel(url: str) -> bool:
    """Whether the URL is https, or http to loopback."""
    parts = urlsplit(url)
    try:
        is_local = parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = False
    return bool(parts.hostname) and (
        parts.scheme == "https" or (parts.scheme == "http" and is_local)
    )


class OAuth(BaseModel):
    """The table's client credentials, or how a user signs in."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    client_id: str | None = Field(default=None, min_length=1)
    client_secret: SecretStr | None = Field(default=None, min_length=1)
    scopes: list[str] | None = None
    issuer: str | None = None
    resource: str | None = Field(default=None, min_length=1)
    redirect_uri: str | None = None
    assume_pkce: bool = False
    parameters: dict[str, str] = {}

    @field_validator("scopes")
    @classmethod
    def _are_scopes(cls, scopes: list[str]) -> list[str]:
        if not all(map(_SCOPE.fullmatch, scopes)):
            raise ValueError('each scope is one word, as in ["read", "write"]')
        return scopes

    @field_validator("parameters")
    @classmethod
    def _are_further(cls, parameters: dict[str, str]) -> dict[str, str]:
        for name in parameters:
            if name in _OWN_KEYS:
                raise ValueError(f'"{name}" is set by settings.oauth.{_OWN_KEYS[name]}')
            if name in ("response_type", "state", "code_challenge", "code_challenge_method"):
                raise ValueError(f'"{name}" is set by the sign-in itself; remove it')
        return parameters

    @field_validator("issuer")
    @classmethod
    def _is_private(cls, issuer: str) -> str:
        if not is_private_channel(issuer):
            raise ValueError("it must start with https://, unless its host is loopback")
        return issuer

    @field_validator("redirect_uri")
    @classmethod
    def _is_local(cls, uri: str) -> str:
        if not _REDIRECT.fullmatch(uri) or not urlsplit(uri).port:
            raise ValueError("it must be on loopback, with a port: http://localhost:3118/callback")
        return uri

    @model_validator(mode="after")
    def _is_whole(self) -> "OAuth":
        for key in ("client_secret", "redirect_uri"):
            if getattr(self, key) and not self.client_id:
                raise ValueError(f'"{key}" needs a "client_id"')
        # With one address for every issuer, the server must not be the one to choose the issuer.
        if self.redirect_uri and not self.issuer:
            raise ValueError('"redirect_uri" needs an "issuer"')
        if self.parameters and not self.is_sign_in:
            raise ValueError('"parameters" is for a sign-in, and these are client credentials')
        return self

    @property
    def is_sign_in(self) -> bool:
        """Whether the tokens are a user's. A secret with no redirect means client credentials."""
        return self.client_secret is None or self.redirect_uri is not None


class Settings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    command: str | None = Field(None, min_length=1)
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "."
    server: str | None = None
    url: str | None = None
    headers: Headers = Headers()
    state_headers: Headers = Headers()
    oauth: OAuth | None = None
    tls: Tls | None = None
    trust_hints: bool = False
    instructions: bool = True
    forward: list[Literal["prompts", "resources", "meta"]] = []
    protocol: Literal["auto", "legacy", "sse"] = "auto"
    start_timeout: float = Field(30, gt=0)
    silence_timeout: float = Field(300, gt=0)
    _table: str = "PLUGIN"
    # Whether these are the settings of a session that has a caller's own account.
    sends_accounts: ClassVar[bool] = False

    @field_validator("server")
    @classmethod
    def _names_an_object(cls, server: str) -> str:
        module, _, name = server.partition(":")
        parts = f"{module}.{name}".split(".")
        if module.endswith(".py") or not all(each.isidentifier() for each in parts):
            raise ValueError('it must name a module and an object in it, as in "notes_server:app"')
        return server

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must start with http:// or https://, and name a host")
        return url

    @field_validator("headers", "state_headers")
    @classmethod
    def _in_lower_case(cls, headers: Headers) -> Headers:
        return Headers(headers.lowered())

    @model_validator(mode="after")
    def _is_one_server(self, info: ValidationInfo) -> "Settings":
        if sum(each is not None for each in (self.command, self.url, self.server)) != 1:
            raise ValueError('give either "command" or "url" or "server"')
        for owner, keys in _BELONGING.items():
            for key in keys:
                if key in self.model_fields_set and getattr(self, owner) is None:
                    raise ValueError(f'"{key}" goes only with "{owner}"')
        if self.protocol == "sse" and self.url is None:
            raise ValueError('protocol = "sse" goes only with "url"')
        if self.oauth and not is_private_channel(self.url or ""):
            raise ValueError('with "oauth", "url" must start with https://, unless it is loopback')
        if self.oauth and self._has_fixed_credentials:
            raise ValueError('"oauth" cannot go with an Authorization header, or a user in "url"')
        self._table = (info.context or {}).get("table", self._table)
        folder = (info.context or {}).get("folder", ".")
        self.cwd = _under(folder, self.cwd)
        if self.command and os.path.dirname(self.command):
            self.command = _under(folder, self.command)
        return self

    @property
    def _has_fixed_credentials(self) -> bool:
        return "authorization" in self.headers or "@" in urlsplit(self.url or "").netloc

    @property
    def uses_login(self) -> bool:
        """Whether requests carry the token of `toolcrib login`, once there is one."""
        if self.sends_accounts:
            return False
        if self.oauth:
            return self.oauth.is_sign_in
        is_free = not (self._has_fixed_credentials or self.state_headers)
        return is_free and is_private_channel(self.url or "")

    @property
    def login_advice(self) -> str:
        """The words that tell a user how to sign in."""
        return f"run `toolcrib login {shlex.quote(self._table)}`"

    @cached_property
    def for_accounts(self) -> "Settings":
        """These settings without the operator's credentials, which only list the tools."""
        if not is_private_channel(self.url or ""):
            raise ToolError(
                "an account goes only to a settings.url that is https or on loopback",
                kind="unavailable",
            )
        parts = urlsplit(self.url or "")
        query = "&".join(
            pair
            for pair in parts.query.split("&")
            if not Headers.is_credential(*map(unquote_plus, pair.partition("=")[::2]))
        )
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()
        headers = Headers(each for each in self.headers.items() if not Headers.is_credential(*each))
        bare: dict[str, Any] = {**dict(self), "url": url, "headers": headers, "oauth": None}
        return _ForAccounts.model_construct(**bare)


class _ForAccounts(Settings):
    sends_accounts = True


def _under(folder: Any, path: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))
