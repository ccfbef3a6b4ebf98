"""Asking the client's user for approval, in both of the protocol's ways."""

from __future__ import annotations

import json
import secrets
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import sha256
from time import monotonic
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from toolcrib._base.text import escape_controls
from toolcrib._catalog.call import ToolCall
from toolcrib._execute.gates import NoAnswerYet

_KEY = "approval"
_NO_FIELDS = {"type": "object", "properties": {}}  # to accept is to approve
_SECONDS_TO_ANSWER = 300
_MOST_OPEN = 10_000


@dataclass
class Exchange:
    """One `tools/call`. `question` is set if the client must answer it and call again."""

    context: ServerRequestContext[Any, Any]
    params: types.CallToolRequestParams
    question: types.InputRequiredResult | None = None


exchange: ContextVar[Exchange] = ContextVar("exchange")


class Approvals:
    """The approver of one server. What it has asked is known to this process alone."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[bytes, float]] = {}  # by ticket: for which call, and until when

    async def approve(self, call: ToolCall) -> bool:
        current = exchange.get()
        session = current.context.session
        modern = current.context.protocol_version in MODERN_PROTOCOL_VERSIONS
        if not (_takes_forms(session.client_capabilities) and (modern or session.can_send_request)):
            raise NoAnswerYet(
                "it needs approval, and this client cannot be asked. The operator can set "
                'approval = "never" for it in tools.toml, or serve with --auto-approve'
            )
        arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        message = escape_controls(f"Run {call.name} with these arguments?\n{arguments}", keep="\n")
        if not modern:
            answer = await session.elicit_form(message, _NO_FIELDS, current.context.request_id)
            return answer.action == "accept"
        subject = sha256(json.dumps([call.name, call.arguments], sort_keys=True).encode()).digest()
        given = (current.params.input_responses or {}).get(_KEY)
        if isinstance(given, types.ElicitResult):
            if self._redeem(current.params.request_state, subject) and given.action == "accept":
                return True
            if given.action != "accept":
                return False
        form = types.ElicitRequestFormParams(message=message, requested_schema=_NO_FIELDS)
        current.question = types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=form)},
            request_state=self._issue(subject),
        )
        raise NoAnswerYet("the user is being asked")

    def _issue(self, subject: bytes) -> str:
        if len(self._open) >= _MOST_OPEN:
            del self._open[next(iter(self._open))]
        ticket = _checksummed(secrets.token_urlsafe(24))
        self._open[ticket] = (subject, monotonic() + _SECONDS_TO_ANSWER)
        return ticket

    def _redeem(self, ticket: str | None, subject: bytes) -> bool:
        """A ticket is spent by its first use, right or wrong."""
        asked, until = self._open.pop(ticket or "", (b"", 0))
        return asked == subject and monotonic() < until


def is_ticket(text: str) -> bool:
    """Tells an altered ticket, which is an error, from another replica's. It grants nothing."""
    return text == _checksummed(text.partition(".")[0])


def _checksummed(nonce: str) -> str:
    return f"{nonce}.{sha256(nonce.encode(errors='replace')).hexdigest()[:8]}"


def _takes_forms(capabilities: types.ClientCapabilities | None) -> bool:
    elicitation = capabilities.elicitation if capabilities else None
    # A client that names no mode takes forms.
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)
