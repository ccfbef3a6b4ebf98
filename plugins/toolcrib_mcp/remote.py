"""A server at a URL, over streamable HTTP."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from toolcrib_mcp.log import Log
from toolcrib_mcp.stdio import LONGEST_MESSAGE


@asynccontextmanager
async def remote(url: str, headers: dict[str, str], log: Log) -> AsyncIterator[Any]:
    """A transport for the SDK's client."""

    async def note(response: httpx2.Response) -> None:
        # The SDK reports a refusal without its status.
        if response.request.method == "POST":
            log.clear()
            if response.is_error:
                log.add(f"HTTP {response.status_code} {response.reason_phrase}".encode())

    async with (
        httpx2.AsyncClient(
            headers=headers,
            verify=_certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            timeout=None,  # the session keeps the time
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            event_hooks={"response": [note]},
        ) as http,
        streamable_http_client(
            url,
            http_client=http,
            max_sse_event_size=LONGEST_MESSAGE,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


@cache
def _certificates(*places: str | None) -> ssl.SSLContext:
    """Reading them takes longer than all else that a user's session needs."""
    return httpx2.create_ssl_context()
