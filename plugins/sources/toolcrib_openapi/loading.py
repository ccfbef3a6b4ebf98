"""A document from a file or a URL, and its outline for `toolcrib init` and `toolcrib new`."""

import json
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from toolcrib import ToolError
from toolcrib_openapi.document import MAX_BYTES, read_api
from toolcrib_openapi.document.parsing import read_file
from toolcrib_openapi.document.references import (
    References,
    Unusable,
    is_reference,
    mapping,
    objects_in,
)
from toolcrib_openapi.operation import Api
from toolcrib_openapi.servers import Servers
from toolcrib_openapi.settings import Settings, project_folder
from toolcrib_openapi.urls import Url, is_url

_VERSION = re.compile(r"""(?m)(?:^|[{,])[ \t]*["']?(?:openapi|swagger)["']?[ \t]*:[ \t]*["']?\d""")
_VALUES = {"api_key": "an API key", "basic": "user:password", "bearer": "a token"}


def load(settings: Settings) -> tuple[Api, Url | None]:
    """The API, and the URL of a fetched document after its redirects."""
    overlay = Path(settings.overlay) if settings.overlay else None
    read = partial(
        read_api, overlay=overlay, tags=settings.tags, http_methods=settings.http_methods
    )
    if is_url(settings.document):
        from toolcrib_openapi.fetching import Download

        download = Download(settings)
        api = read(download.document, None, site=download)
        if download.failure:  # or else the tools would depend on the luck of one request
            raise download.failure
        return api, download.url
    path = Path(settings.document)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ToolError(f"settings.document cannot be read: {path}: {error.strerror}") from None
    return read(content, path, project=project_folder(settings)), None


class Outline(NamedTuple):
    title: str  # on one line, and with printable characters alone
    schemes: dict[str, str]  # for each security scheme that `auth` supports, what its value is
    needs_url: bool  # without `base_url`, some operation has no server
    foreign_server: str | None  # what a fetched document names at another origin than its own


def is_document(name: str, text: str) -> bool:
    """Whether a file is meant as an OpenAPI document, even if it is not a valid one."""
    try:
        data = mapping(json.loads(text))
    except (ValueError, RecursionError):
        is_yaml = name.lower().endswith((".yaml", ".yml")) and not text.lstrip().startswith("{")
        return is_yaml or bool(_VERSION.search(text))
    return any(isinstance(data.get(key), str | int | float) for key in ("openapi", "swagger"))


def outline(document: str) -> Outline:
    """Read a file or a URL as a table in the working folder would. Raises `ToolError`."""
    settings = Settings.model_validate({"document": document}, context={"folder": Path.cwd()})
    api, url = load(settings)
    servers = Servers(settings, api, url)
    schemes = {name: each.kind for name, each in api.schemes.items() if name.isprintable()}
    return Outline(
        "".join(filter(str.isprintable, " ".join(api.title.split())))[:100],
        {name: _VALUES[kind] for name, kind in schemes.items() if kind in _VALUES},
        any(servers.of(each.server) is None for each in api.operations),
        api.server if servers.is_foreign else None,
    )


def local_files(document: str) -> list[Path]:
    """The document, and then the files that its references may reach."""
    file = Path(document).resolve()
    references = References({}, file, Path.cwd(), None)  # with no root, no `$id` passes for a file
    found, waiting = [file], [read_file(file)]
    while waiting:
        for node in objects_in(waiting.pop()):
            mapped = mapping(mapping(node.get("discriminator")).get("mapping")).values()
            for reference in filter(is_reference, (node.get("$ref"), *mapped)):
                address = str(reference).partition("#")[0]
                other = Path(os.path.normpath(file.parent / unquote(address)))
                if address and other not in found:
                    with suppress(Unusable, OSError, ValueError):
                        waiting.append(references.target(address))
                        found.append(other)
    return found
