"""One browser for an executor. It is a resource of `Context.with_resource`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from time import monotonic
from typing import TypeVar

from playwright.async_api import Browser, Error
from playwright.async_api import TimeoutError as PageTimeout

from toolcrib import ToolError
from toolcrib_browser.chromium import Chromium
from toolcrib_browser.session import Session
from toolcrib_browser.settings import Settings
from toolcrib_browser.wording import summarize

T = TypeVar("T")
_AFRESH = "browser_navigate to start again."
_IDLE_SECONDS = 1800

User = tuple[object, Hashable]  # a caller's seat, and the value under `user_key`


class Host(AbstractAsyncContextManager["Host"]):
    """Starts Chromium at first use and after a crash, and keeps a session for each user."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chromium = Chromium(settings)
        self._sessions: dict[User, Session] = {}
        self._changing = asyncio.Lock()
        self._closed = False

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        async with self._changing:
            await self._stop()

    @asynccontextmanager
    async def seat(self) -> AsyncIterator[object]:
        """A caller's resource. Their sessions end with it, and Chromium with the last of all."""
        async with self._changing:
            await self._make_room()
        seat = object()
        try:
            yield seat
        finally:
            async with self._changing:
                for user in [each for each in self._sessions if each[0] is seat]:
                    await self._sessions.pop(user).close()
                if not self._sessions:
                    await self._stop()

    async def run(self, user: User, step: Callable[[Session], Awaitable[T]]) -> T:
        """Take one step in the user's session, after that user's earlier steps."""
        task = asyncio.current_task()
        assert task is not None
        # A start that was cut short would leave processes that nobody knows of.
        session = await asyncio.shield(self._session_of(user, task))
        async with session.turn:
            return await self._attempt(session, step)

    async def _attempt(self, session: Session, step: Callable[[Session], Awaitable[T]]) -> T:
        seconds = self._settings.page_timeout
        try:
            return await asyncio.wait_for(step(session), seconds)
        except ToolError:
            raise
        except Exception as error:
            if not await self._survived(session.browser):
                raise ToolError(
                    f"the browser crashed, and its cookies are gone; {_AFRESH}"
                ) from error
            if isinstance(error, asyncio.TimeoutError | PageTimeout):
                # It may be in an endless script or download, which nothing else would end.
                await session.close_pages()
                raise ToolError(
                    f"the page did not answer within {seconds:g} s, and was closed; {_AFRESH}",
                    kind="timeout",
                ) from error
            if not isinstance(error, Error):
                raise
            if "crashed" in summarize(error):
                await session.close_pages()
                raise ToolError(f"the page crashed; {_AFRESH}") from error
            raise ToolError(summarize(error)) from error

    async def _survived(self, browser: Browser) -> bool:
        async with self._changing:
            if browser is self._chromium.browser and not await self._chromium.answers():
                await self._stop()
            return browser is self._chromium.browser

    async def _session_of(self, user: User, caller: asyncio.Task[object]) -> Session:
        async with self._changing:
            if self._closed:
                raise ToolError("the browser has been closed.", kind="unavailable")
            browser = self._chromium.browser
            if browser is None or not browser.is_connected():
                await self._stop()
                browser = await self._chromium.start()
            if user not in self._sessions:
                await self._make_room()
            session = self._sessions.get(user) or Session(browser, self._settings)
            self._sessions[user], session.last_used = session, monotonic()
            # Marked under the lock, or the next user could take its place before it is used.
            session.callers.add(caller)
            caller.add_done_callback(session.callers.discard)
            return session

    async def _make_room(self) -> None:
        """The users of `user_key` may all have one seat, so theirs are ended here once idle."""
        if len(self._sessions) < self._settings.max_users:
            return
        for user, session in self._sessions.items():
            if not session.callers and monotonic() - session.last_used > _IDLE_SECONDS:
                await self._sessions.pop(user).close()
                return
        raise ToolError(
            f"the browser already keeps the pages of {len(self._sessions)} other users. Try again "
            "later, when one has been idle for half an hour. The operator can raise max_users.",
            kind="rate_limited",
        )

    async def _stop(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].proxy.close()
        await self._chromium.stop()
