"""Answering a well-formed `tools/list` over HTTP from the pages that were written before.

As with calls, any other request is left to the SDK. So is one that is traced.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from mcp.server.lowlevel import Server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from mcp_types import SERVER_INFO_META_KEY
from mcp_types.methods import serialize_server_result
from starlette.requests import Request
from starlette.types import Send

from toolcrib._base.values import MIB
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._execute.stages.record import is_tracing
from toolcrib_gateway.protocol import page_of
from toolcrib_gateway.reading import well_formed
from toolcrib_gateway.responses import Answer, encoded

LIST = "tools/list"
_MOST_PAGES, _MOST_BYTES = 256, 32 * MIB


class Listings:
    """Answers each request as `server` would."""

    def __init__(self, server: Server[Any]) -> None:
        self._stamp = {SERVER_INFO_META_KEY: server.server_info_stamp}
        # By the catalogue's identity, which the entry keeps from reuse. The last used is last.
        self._pages: OrderedDict[object, tuple[ToolCatalog, bytes]] = OrderedDict()

    async def serve(self, request: Request, body: Any, catalog: ToolCatalog, send: Send) -> bool:
        """Whether the request was answered."""
        if is_tracing() or not (read := well_formed(request, body)):
            return False
        revision, params = read[0], body.get("params") or {}
        if "traceparent" in (params.get("_meta") or {}):
            return False
        try:
            page = self._page(catalog, revision, params.get("cursor"))
        except Exception:  # the SDK meets it again, and words the error
            return False
        answer = Answer(request.receive, send, revision in MODERN_PROTOCOL_VERSIONS)
        await answer.end({"id": body["id"], "result": page})
        return True

    def _page(self, catalog: ToolCatalog, revision: str, cursor: str | None) -> bytes:
        key, pages = (id(catalog), revision, cursor), self._pages
        if key in pages:
            pages.move_to_end(key)
            return pages[key][1]
        page = self._written(catalog, revision, cursor)
        pages[key] = catalog, page
        while len(pages) > _MOST_PAGES or sum(len(e) for _, e in pages.values()) > _MOST_BYTES:
            pages.popitem(last=False)
        return page

    def _written(self, catalog: ToolCatalog, revision: str, cursor: str | None) -> bytes:
        page = page_of(catalog, revision, cursor)
        dumped = page.model_dump(mode="json", by_alias=True, exclude_none=True)
        result = serialize_server_result(LIST, revision, dumped)
        if revision in MODERN_PROTOCOL_VERSIONS:
            result["_meta"] = self._stamp
        return encoded(result)
