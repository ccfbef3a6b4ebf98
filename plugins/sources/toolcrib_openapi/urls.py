"""Origins, which decide where credentials may go."""

import re
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import quote, urlsplit

_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def is_private_channel(self) -> bool:
        """Whether it is https, or on loopback."""
        try:
            return (
                self.scheme == "https"
                or self.host == "localhost"
                or ip_address(self.host).is_loopback
            )
        except ValueError:
            return False

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{host}{port}"


class Url(NamedTuple):
    """An absolute URL. Its path and query are percent-encoded, and are sent as they are."""

    origin: Origin
    path: str
    query: str = ""

    @classmethod
    def parse(cls, text: str) -> "Url":
        """Raises `ValueError`, with a message that does not quote the text."""
        try:
            parts = urlsplit(text.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
            path, query = escaped(parts.path), escaped(parts.query)
        except ValueError:
            raise ValueError("it is not a valid URL") from None
        if parts.scheme not in _PORTS or not re.fullmatch(r"[\w.:-]+", host):
            raise ValueError("it must start with http:// or https://, and name a host")
        if "@" in parts.netloc:
            raise ValueError('it cannot hold a user name or password; use "auth" or "headers"')
        return cls(Origin(parts.scheme, host, port or _PORTS[parts.scheme]), path, query)

    def __str__(self) -> str:
        return str(self.origin) + (self.path or "/") + (self.query and f"?{self.query}")


def escaped(text: str | bytes) -> str:
    """A part of a URL, with only those characters encoded that no URL may have."""
    return quote(text, safe="%/:?@!$&'()*+,;=[]")


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", text) is not None
