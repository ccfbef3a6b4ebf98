"""Reads text, snapshots and screenshots from a page, without changing it."""

import asyncio
from contextlib import suppress

from markdownify import markdownify
from playwright.async_api import Error, Locator
from playwright.async_api import TimeoutError as PageTimeout

from toolcrib import Image, ToolError, ToolResult
from toolcrib_browser.request import Format
from toolcrib_browser.session import Session
from toolcrib_browser.wording import LOOK_AGAIN, paged, short

_MAX_TEXT = 5_000_000
_MAX_SIDE = 8000  # pixels; providers refuse a larger image
_TEXT = """limit => {
    const root = document.body ?? document.documentElement;
    return (root?.innerText ?? root?.textContent ?? "").slice(0, limit);
}"""
_LINKS = r"""limit => [...new Set([...document.links].map(link => {
    const label = link.innerText || link.ariaLabel || link.querySelector("img")?.alt || "";
    return `[${label.replace(/\s+/g, " ").trim().slice(0, 200)}](${link.href.slice(0, 2000)})`;
}))].join("\n").slice(0, limit)"""
_SIZE = """() => {
    const root = document.scrollingElement ?? document.documentElement;
    return [root.scrollWidth, root.scrollHeight];
}"""
# Tags below the 100th level are dropped, since markdownify recurses.
VISIBLE_HTML = """limit => {
    const parts = [];
    let size = 0;
    const add = text => { parts.push(text); size += text.length; };
    const escape = text => text.replace(/[&<"]/g, sign => `&#${sign.charCodeAt(0)};`);
    const walk = (node, depth, shown) => {
        if (size > limit) return;
        if (node.nodeType === Node.TEXT_NODE)
            return shown && add(escape(node.data.slice(0, limit + 1)));
        if (!(node instanceof HTMLElement)) return;
        if (!node.checkVisibility() && getComputedStyle(node).display !== "contents") return;
        // A hidden element's children may be visible.
        const visible = getComputedStyle(node).visibility === "visible";
        const tag = visible && depth < 100 && node.localName;
        if (tag) {
            add(`<${tag}`);
            for (const name of ["href", "src", "alt", "colspan", "start"]) {
                const value = node.hasAttribute(name) && `${node[name] ?? node.getAttribute(name)}`;
                if (value && !value.startsWith("data:")) add(` ${name}="${escape(value)}"`);
            }
            add(">");
        }
        const slotted = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
        const children = slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
        for (const child of children) walk(child, depth + 1, visible);
        if (tag && !["br", "hr", "img", "input", "wbr", "col"].includes(tag)) add(`</${tag}>`);
    };
    if (document.body) walk(document.body, 0, true);
    return parts.join("");
}"""


async def element(session: Session, ref: str) -> Locator:
    found = session.page.locator(f"aria-ref={ref}")
    try:
        if await found.count():
            return found
    except Error as error:
        if "frame" not in error.message.lower():  # the ref's frame has gone
            raise
    raise ToolError(
        f"{ref} is not on the page, which may have changed; {LOOK_AGAIN}.", kind="invalid_arguments"
    )


async def read(session: Session, format: Format, number: int) -> str:
    try:
        return await _read(session, format, number)
    except Error:
        await session.check_loaded()
        raise


async def _read(session: Session, format: Format, number: int) -> str:
    # Later pages come from the reading that gave the first, so that they fit together.
    if number == 1 or session.last_read is None or session.last_read[0] != format:
        text = await _whole(session, format)
        if len(text) > _MAX_TEXT:
            text = f"{text[:_MAX_TEXT]}\n[cut at {_MAX_TEXT:,} characters]"
        session.last_read = format, text
    body = paged(session.last_read[1], format, number, session.settings.page_size)
    heading = await _heading(session)
    if format != "console":
        await session.check_loaded()
    return _encodable(f"{heading}\n\n{body}")


async def _whole(session: Session, format: Format) -> str:
    page = session.page
    if format == "snapshot":
        return (await _snapshot(session)).replace(" [cursor=pointer]", "")
    if format == "console":
        return "\n".join(session.console)
    if format == "markdown":
        html = str(await page.evaluate(VISIBLE_HTML, _MAX_TEXT))
        if len(html) > _MAX_TEXT:
            session.note("The page is too large: only its beginning is given.")
        html = _encodable(html[: _MAX_TEXT * 2])
        text = await asyncio.to_thread(markdownify, html, heading_style="ATX", bullets="-")
        return text.strip()
    return str(await page.evaluate(_TEXT if format == "text" else _LINKS, _MAX_TEXT + 1))


async def _snapshot(session: Session) -> str:
    """Take the page's accessibility snapshot.

    Playwright waits for every frame, and leaves out those that have not loaded at the timeout.
    """
    page = session.page
    if not all(each.url for each in page.frames):  # lazy, blocked or slow: it may never load
        with suppress(PageTimeout):
            return await page.aria_snapshot(mode="ai", timeout=session.timeout_ms(0.5))
    return await page.aria_snapshot(mode="ai", timeout=session.settings.page_timeout * 750)


async def screenshot(session: Session, ref: str | None, full_page: bool) -> ToolResult:
    page = session.page
    if ref:
        target = await element(session, ref)
        box = await target.bounding_box()
        if box is None or not all(0 < side <= _MAX_SIDE for side in (box["width"], box["height"])):
            raise ToolError(f"{ref} is not visible, or is over {_MAX_SIDE} pixels; leave out ref.")
        data = await target.screenshot(animations="disabled")
    elif full_page:
        if max(await page.evaluate(_SIZE)) > _MAX_SIDE:
            session.note(f"The picture is cut at {_MAX_SIDE} pixels; scroll to see the rest.")
        data = await page.screenshot(
            full_page=True, clip={"x": 0, "y": 0, "width": _MAX_SIDE, "height": _MAX_SIDE}
        )
    else:
        data = await page.screenshot()
    return ToolResult(_encodable(await _heading(session)), attachments=(Image(data),))


async def _heading(session: Session) -> str:
    title = await session.page.title()
    lines = [f"URL: {short(session.page.url, 1000)}", f"Title: {short(title)}"]
    lines += (f"Note: {each}" for each in session.notes)
    session.notes.clear()
    return "\n".join(lines)


def _encodable(text: str) -> str:
    """Replace lone surrogates, which JavaScript's strings may hold and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()
