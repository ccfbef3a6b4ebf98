"""An executor's link to one server. It is a resource of `Context.with_resource`."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import TypeVar

from mcp.shared.exceptions import SessionNotFoundError

from toolcrib import Context, ToolError
from toolcrib_mcp.access import Access
from toolcrib_mcp.log import withhold
from toolcrib_mcp.session import Session
from toolcrib_mcp.settings import Settings
from toolcrib_mcp.wire import Json

T = TypeVar("T")
Work = Callable[[Session, dict[str, Json]], Awaitable[T]]  # it gets the tools as they are now

_MOST_SESSIONS = 64  # past this, those of the users who have been away longest are closed
_SECONDS_TO_CLOSE = 8


class Connection:
    """Keeps a session for each set of headers. It connects at first use, and after a loss."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_shared = False  # whether its server's log may hold another caller's arguments
        self._current: dict[Hashable, Session] = {}
        self._running: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> "Connection":
        self._access = Access.of(self._settings)
        return self

    async def __aexit__(self, *exception: object) -> None:
        for session in self._current.values():
            session.retire()
        if self._running:
            await asyncio.wait(self._running, timeout=_SECONDS_TO_CLOSE)

    async def for_caller(self, ctx: Context, headers: dict[str, str], work: Work[T]) -> T:
        """Do the work in the caller's session, whose log and credentials reach no result."""
        self._is_shared |= bool(ctx.shared) and ctx.caller is not None
        try:
            return await self._attempt(ctx, headers, work)
        except ToolError as error:
            # The log of a server at a URL is only the status of its last answer.
            if self._is_shared and not self._settings.url:
                withhold(error)
            raise
        finally:
            for credential in self._access.credentials:
                ctx.redact(credential)

    async def _attempt(self, ctx: Context, headers: dict[str, str], work: Work[T]) -> T:
        """Do the work in a session. If that proves dead before a call ran, try a new one."""
        for is_last in (False, True):
            session = self._session(ctx, headers)
            is_old = session.has_listed
            with session.in_use():
                try:
                    current = await session.definitions()
                except ToolError:
                    if is_last or not (is_old and session.retired):
                        raise
                    continue
                with suppress(SessionNotFoundError):
                    return await work(session, current)
        raise ToolError("the server forgets each session that it opens", kind="unavailable")

    def _session(self, ctx: Context, headers: dict[str, str]) -> Session:
        """A session keeps the account that opened it, so a renewed one gets a new session.

        No request then goes with another credential than its call's, and nothing of a session
        passes to an account that was connected in place of its own.
        """
        account = ctx.account
        key: Hashable = tuple(headers.values())
        if account is not None:
            others = tuple(value for value in headers.values() if account not in value)
            key = (ctx.caller and ctx.caller.id, others)
        session = self._current.pop(key, None)
        if session is not None and session.headers != headers:
            session.retire()
        if session is None or session.retired:
            settings, access = self._settings, self._access
            if account is not None:
                settings, access = settings.for_accounts, Access(settings.for_accounts, account)
            session = Session(settings, headers, access, session)
            self._running.add(session.running)
            session.running.add_done_callback(self._running.discard)
        self._current[key] = session
        if len(self._current) > _MOST_SESSIONS:
            self._current.pop(next(iter(self._current))).retire()
        return session


async def connected(ctx: Context, settings: Settings, headers: dict[str, str], work: Work[T]) -> T:
    """Do the work on the caller's connection.

    A session at a URL costs little, so each caller has one. A program has no safe default: one
    process shows its memory to every caller, and several can overwrite each other's files.
    """
    if settings.server and ctx.shared is False:
        raise ToolError(
            "a server object exists once, so its callers cannot each have their own. "
            'Write shared = true, or give "command" in place of "server"'
        )
    per_caller = True if settings.url else None
    return await ctx.with_resource(
        lambda link: link.for_caller(ctx, headers, work),
        Connection,
        settings,
        per_caller=per_caller,
    )
