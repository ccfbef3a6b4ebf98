"""Navigates and interacts: the browser actions that change a page."""

import asyncio
from contextlib import suppress

from playwright.async_api import Error, Locator
from playwright.async_api import TimeoutError as PageTimeout

from toolcrib import ToolError
from toolcrib_browser.reading import element, read
from toolcrib_browser.request import DIRECTIONS, Interaction
from toolcrib_browser.session import Session
from toolcrib_browser.wording import LOOK_AGAIN, short, summarize

_SCROLL = """([x, y]) => {
    const moves = (box, width, height) => {
        const place = () => `${box.scrollX ?? box.scrollLeft} ${box.scrollY ?? box.scrollTop}`;
        const before = place();
        box.scrollBy({left: x * width * 0.9, top: y * height * 0.9, behavior: "instant"});
        return place() !== before;
    };
    if (moves(window, innerWidth, innerHeight)) return true;
    let box = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
    for (; box; box = box.parentElement) {
        const scrolls = /auto|scroll/.test(getComputedStyle(box)[x ? "overflowX" : "overflowY"]);
        if (scrolls && moves(box, box.clientWidth, box.clientHeight)) return true;
    }
    return false;
}"""
_SCROLL_WITHIN = """(box, [x, y]) => box.scrollBy(
    {left: x * box.clientWidth * 0.9, top: y * box.clientHeight * 0.9, behavior: "instant"})"""

_OBSTACLES = ("intercepts pointer events", "element is not", "did not find some options")


async def navigate(session: Session, url: str) -> str:
    session.begin()
    try:
        if url == "back":
            await _back(session)
        elif url == "reload":
            await session.page.reload(wait_until="domcontentloaded")
        else:
            await session.open()
            await session.page.goto(url, wait_until="domcontentloaded")
    except Error as error:
        if "Download is starting" in error.message:
            raise ToolError(
                "that URL is a download, and those are refused.", kind="denied"
            ) from None
        if session.failure is None:
            raise
    await session.settle()
    return await read(session, "snapshot", 1)


async def _back(session: Session) -> None:
    page = session.page
    before = page.url
    moved = await page.go_back(wait_until="domcontentloaded") is not None or page.url != before
    if not moved and session.has_opener:
        await page.close()
    elif not moved:
        raise ToolError("there is no earlier page.")


async def interact(session: Session, asked: Interaction) -> str:
    page = session.page
    target = await element(session, asked.ref) if asked.ref else None
    session.begin((asked.text or "") if asked.accept_dialog else None)
    try:
        await (_on_page(session, asked) if target is None else _on_element(session, target, asked))
        await session.settle()
    except PageTimeout as error:
        await _explain(session, asked, error)
    except Error:
        # A tab may close itself in answer to a click.
        if not (page.is_closed() and session.has_page and session.browser.is_connected()):
            raise
    finally:
        session.dialog_answer = None
    return await read(session, "snapshot", 1)


async def _on_element(session: Session, target: Locator, asked: Interaction) -> None:
    timeout, text = session.timeout_ms(5), asked.text or ""
    match asked.action:
        case "click":
            await target.click(timeout=timeout)
        case "type":
            await target.fill(text, timeout=timeout)
            if asked.submit:
                await target.press("Enter", timeout=timeout)
        case "select":
            await target.select_option(asked.options or [text], timeout=timeout)
        case "check":
            await target.set_checked(asked.checked, timeout=timeout)
        case "press":
            await target.press(text, timeout=timeout)
        case "hover":
            await target.hover(timeout=timeout)
        case "scroll" if text:
            await target.evaluate(_SCROLL_WITHIN, DIRECTIONS[text], timeout=timeout)
        case "scroll":
            await target.scroll_into_view_if_needed(timeout=timeout)
        case "wait":
            await target.wait_for(state="hidden", timeout=session.timeout_ms(asked.seconds or 10))


async def _on_page(session: Session, asked: Interaction) -> None:
    page = session.page
    if asked.action == "scroll":
        if not await page.evaluate(_SCROLL, DIRECTIONS[asked.text or "down"]):
            session.note("Nothing moved: this is the end, or give the ref of the part to scroll.")
    elif asked.action == "press":
        # Unlike the keyboard, an element waits for a navigation that the key starts.
        focused = page.locator(":focus:not(iframe)").last
        keys = focused if await focused.count() else page.keyboard
        await keys.press(asked.text or "")
    elif asked.text:
        shown = page.get_by_text(asked.text).filter(visible=True).first
        await shown.wait_for(timeout=session.timeout_ms(asked.seconds or 10))
    else:
        await asyncio.sleep(session.timeout_ms(asked.seconds or 1) / 1000)
        if limit := _limit_note(session, asked):
            session.note(f"The wait was cut short{limit}.")


def _limit_note(session: Session, asked: Interaction) -> str:
    wanted = asked.seconds or 0
    given = session.timeout_ms(wanted)
    return f" (one wait lasts at most {given / 1000:g} s)" if given < wanted * 1000 else ""


async def _explain(session: Session, asked: Interaction, error: PageTimeout) -> None:
    if "waiting for scheduled navigations" in error.message:
        # The action is done, and its server is slow: a model told otherwise would submit twice.
        with suppress(Error):
            await session.page.title()  # answers once the new page has come
        await session.settle()
        return
    await session.page.title()  # a page that hangs is the host's to close
    if asked.action == "wait":
        raise ToolError(
            f"that did not happen in time{_limit_note(session, asked)}; {LOOK_AGAIN}.",
            kind="timeout",
        )
    lines = reversed(error.message.splitlines())
    why = next(
        (each for each in lines if any(sign in each for sign in _OBSTACLES)), summarize(error)
    )
    raise ToolError(f"could not {asked.action} ({short(why.strip(' -'))}); {LOOK_AGAIN}.")
