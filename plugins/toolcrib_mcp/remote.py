"""A server at a URL, over streamable HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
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
        if response.is_error and response.request.method == "POST":
            log.add(f"HTTP {response.status_code} {response.reason_phrase}\n".encode())

    async with (
        httpx2.AsyncClient(
            headers=headers,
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
