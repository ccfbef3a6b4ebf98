"""Downloads a page as text for a model, and checks each redirect against the network policy."""

import asyncio
import re
from dataclasses import dataclass
from importlib import import_module
from time import monotonic
from urllib.parse import quote, urljoin, urlsplit

import webencodings

from toolcrib import Context, ToolError
from toolcrib.network import HttpClient, HttpError, HttpRequest, HttpResponse, NetworkPolicy, Tls
from toolcrib_web.headers import USUAL, retry_hint
from toolcrib_web.settings import Settings
from toolcrib_web.threads import within

_STARTS_AS_HTML = re.compile(rb"\s*<(!doctype html|html|head|body|!--)", re.IGNORECASE)
_MAX_REDIRECTS = 10
_HEADERS = {**USUAL, "Accept": "text/html, application/xhtml+xml, text/*;q=0.9, */*;q=0.8"}
_TEXT_SUBTYPES = {"json", "x-ndjson", "xml", "javascript", "yaml", "x-yaml", "toml", "x-sh"}
_ASCII = "".join(map(chr, range(33, 127)))
_LABEL = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_DECLARED = re.compile(
    rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE
)


async def download(ctx: Context, address: str) -> HttpResponse:
    """Each redirect is a fetch of its own, so one from https to http is followed too."""
    settings: Settings = ctx.settings
    url, end = _checked(address.strip(), settings), monotonic() + settings.timeout
    for _ in range(_MAX_REDIRECTS + 1):
        client = await ctx.aresource(HttpClient, _tls_for(url, settings), False)
        request = HttpRequest(
            "GET",
            url,
            _HEADERS,
            timeout=end - monotonic(),
            max_bytes=settings.max_bytes,
            policy=settings,
            follow_redirects=False,
            check=_is_page,
        )
        try:
            response = await client.send(request)
        except HttpError as error:
            raise _explained(error, url, settings) from None
        if not _is_redirect(response):
            return response
        url = _redirected(response, settings)
    raise ToolError(f"the page redirects more than {_MAX_REDIRECTS} times; use another source")


def _checked(url: str, settings: Settings) -> str:
    settings.check_url(url)
    if re.search(r"[\0-\x1f\x7f]", url):
        raise ToolError("that is not a valid URL", kind="invalid_arguments")
    if "@" in urlsplit(url).netloc:
        raise ToolError("a URL cannot hold a user name or password", kind="invalid_arguments")
    return url


def _tls_for(url: str, settings: Settings) -> Tls:
    """The model chooses the host, so only one that the operator lists is shown the certificate."""
    listed = NetworkPolicy(
        allowed_hosts=settings.allowed_hosts or (), private_hosts=settings.private_hosts
    )
    try:
        listed.check_url(url)
    except ToolError:
        return Tls(ca=settings.tls.ca)
    return settings.tls


def _explained(error: HttpError, url: str, settings: Settings) -> ToolError:
    if error.problem == "denied":
        return ToolError(error.reason, kind="denied")
    if error.problem == "invalid":
        return ToolError("that is not a valid URL", kind="invalid_arguments")
    if error.problem == "timeout":
        return ToolError(
            f"the page did not arrive within {settings.timeout:g} s; "
            "try again later, or use another source",
            kind="timeout",
        )
    if error.problem == "too_large":
        return ToolError(
            f"the page is larger than the limit of {settings.max_bytes:,} bytes; "
            "look for a smaller one"
        )
    return ToolError(
        f"{urlsplit(url).hostname!s:.100} could not be read: {error.reason}; "
        "check the URL, or use another source",
        kind="unavailable",
    )


def _is_redirect(response: HttpResponse) -> bool:
    return response.status in (301, 302, 303, 307, 308) and bool(response.headers.get("location"))


def _redirected(response: HttpResponse, settings: Settings) -> str:
    try:
        # Headers are read as Latin-1, so this gives back the bytes that the server sent.
        location = quote(response.headers["location"], _ASCII, "latin-1")
        return _checked(urljoin(response.url, location), settings)
    except ValueError:
        raise ToolError("the page redirects to an invalid URL; use another source") from None
    except ToolError as refusal:
        raise ToolError(
            f"the page redirects, but {refusal.reason}",
            kind="denied" if refusal.kind == "denied" else "failed",
        ) from None


def _is_page(head: HttpResponse) -> bool:
    """Whether to read the body. It raises if the status or the type shows that it is of no use."""
    if _is_redirect(head):
        return False
    if head.status == 429:
        raise ToolError(f"the site is throttling requests; {retry_hint(head)}", kind="rate_limited")
    if head.status >= 300:
        status = head.status_line.removeprefix("HTTP ")
        if head.status >= 500:
            raise ToolError(f"the site answered {status}; try again later", kind="unavailable")
        raise ToolError(f"the site answered {status}; check the URL, or use another source")
    if (media_type := _media_type(head)) and not _is_text(media_type):
        raise ToolError(f"that is {media_type[:80]}; only HTML, text and JSON can be read")
    return True


def _media_type(response: HttpResponse) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


def _is_text(media_type: str) -> bool:
    kind, _, subtype = media_type.partition("/")
    return kind == "text" or (kind == "application" and subtype.split("+")[-1] in _TEXT_SUBTYPES)


@dataclass(frozen=True)
class Document:
    url: str
    title: str
    text: str
    lacks_links: bool = False


async def document(got: HttpResponse, seconds: float, whole_page: bool) -> Document:
    media_type, content_type = _media_type(got), got.headers.get("content-type", "")
    html = media_type in ("text/html", "application/xhtml+xml") or (
        not media_type and bool(_STARTS_AS_HTML.match(got.body))
    )
    text = _decode(got.body, content_type, markup=html or media_type.endswith("xml"))
    if not html:
        if "\0" in text[:4096]:
            raise ToolError("that is binary data; only HTML, text and JSON can be read")
        return Document(got.url, "", text)
    # Its libraries are slow to import, and other calls share this loop.
    convert = (await asyncio.to_thread(import_module, "toolcrib_web.markdown")).convert
    try:
        return Document(got.url, *await within(seconds, lambda: convert(text, got.url, whole_page)))
    except TimeoutError:
        raise ToolError("the page took too long to read; use another", kind="timeout") from None


def _decode(body: bytes, content_type: str, *, markup: bool) -> str:
    """As a browser would: by a byte order mark, then the header, then its own declaration."""
    label = _LABEL.search(content_type)
    encoding = (label and webencodings.lookup(label[1])) or (markup and _declared(body))
    return str(webencodings.decode(body, encoding or webencodings.UTF8)[0])


def _declared(body: bytes) -> webencodings.Encoding | None:
    found = _DECLARED.search(_COMMENT.sub(b"", body[:16384]))
    encoding = webencodings.lookup(found[1].decode()) if found else None
    # It was just read as ASCII, so it cannot be UTF-16.
    return None if encoding and encoding.name.startswith("utf-16") else encoding
