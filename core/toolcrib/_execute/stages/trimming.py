"""Finishing a result: `select`, redaction, `max_output`, its note, and what a failed write did."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cache, partial
from types import ModuleType

from toolcrib._base.errors import ErrorKind, ToolError
from toolcrib._base.features import feature_hooks, part
from toolcrib._base.results import ToolFailure, ToolResult
from toolcrib._config.rules import Rules
from toolcrib._execute.binding import BoundTool
from toolcrib._execute.call import Call, Step
from toolcrib._execute.credentials import credentials_of, scrub_error
from toolcrib._execute.cutting import capped
from toolcrib._execute.output import CHECK_FIRST, DID_RUN, MAY_HAVE_RUN, failure, scrubbed, worded
from toolcrib._execute.runtime import Runtime
from toolcrib._schema.arguments import rekeyed

_EARLIER = f"An earlier try or step did run, and may have taken effect: {CHECK_FIRST}."
_TRUE_OF_ANY_STEP: tuple[ErrorKind, ...] = ("failed", "timeout", "unavailable")
_DEFAULTS = Rules()


def cap(runtime: Runtime, proceed: Step) -> Step:
    async def step(call: Call) -> ToolResult:
        tool = call.descriptor
        try:
            result = await proceed(call)
        except ToolError as refusal:
            result = failure(call.name, refusal, partial(scrub_error, tool, call))
            if tool and tool._rules.redact:
                result = await _redacting().redacted(tool, call, result)
        limit = (tool._rules if tool else _DEFAULTS).max_output
        if len(result.content) <= limit or call.view.is_uncut:
            return result
        for _, cut in feature_hooks("cut", tool._origin.shared.features if tool else ()):
            shorter: ToolResult | None = await cut(runtime, call, tool, result)
            if shorter is not None:
                return shorter
        return capped(result, limit)

    return step


def redact(tool: BoundTool, proceed: Step) -> Step:
    descriptor, has_rules = tool.descriptor, tool.rules.redact or tool.rules.redact_secrets
    sees_state = tool.live.context_names or tool.hooks  # or can name a credential of its own
    if not (has_rules or sees_state or descriptor._origin.environment.credentials()):
        return proceed

    async def step(call: Call) -> ToolResult:
        result = await proceed(call)
        if not has_rules:
            known = credentials_of(descriptor, call)
            if not (known and known.may_be_in("\n".join(_redacting().texts_of(result)))):
                return result
        clean: ToolResult = await _redacting().redacted(descriptor, call, result)
        return clean

    return step


@cache
def _redacting() -> ModuleType:
    from toolcrib._execute import redacting

    return redacting


def select(tool: BoundTool, proceed: Step) -> Step:
    return proceed if tool.rules.select is None else part("select.stage")(tool, proceed)


def outcome(tool: BoundTool, proceed: Step) -> Step:
    if tool.descriptor._writer is None:
        return proceed

    async def step(call: Call) -> ToolResult:
        try:
            result = await proceed(call)
        except ToolError as error:  # a stage's, since the tool's own are results
            if not call.started:
                raise
            return _told(failure(tool.name, error, tool.scrub_for(call)), call, DID_RUN)
        if result.error is None or not call.started:
            return result
        # The host words the failure of an isolated worker, and a runner lists what it had run.
        if call.view.relay or call.view.is_runner(tool.name):
            return result
        # A tool knows what its own try did, unless it was cut short, and nothing of other tries.
        kind = result.error.kind
        was_cut_short = kind == "timeout" or (kind == "unavailable" and call.has_asked)
        own = MAY_HAVE_RUN if was_cut_short else ""
        return _told(result, call, _EARLIER if call.started > 1 else own)

    return step


def _told(result: ToolResult, call: Call, notice: str) -> ToolResult:
    assert result.error is not None
    kind, name, reason = result.error.kind, result.error.tool, result.error.reason
    is_ours = result.content == worded(kind, name, reason)
    if kind not in _TRUE_OF_ANY_STEP:
        is_ours |= call.has_inner_calls  # an inner call's refusal, which the tool has passed on
        if call.started > 1:
            kind, reason, is_ours = "failed", f"its last step was refused ({reason}).", True
    added = f"\n{notice}" if notice and CHECK_FIRST not in result.content else ""
    reason += added
    content = worded(kind, name, reason, started=True) if is_ours else result.content + added
    return replace(result, content=content, error=ToolFailure(kind, name, reason))


def note(tool: BoundTool, proceed: Step) -> Step:
    async def step(call: Call) -> ToolResult:
        result = await proceed(call)
        old = result.metadata.get("note")
        if not (old and isinstance(old, str) and result.content.endswith(old)):
            return result
        new, metadata = old, dict(result.metadata)
        if isinstance(declared := metadata.get("next_arguments"), dict):
            fixed, named = {*tool.shown_pins, *call.filled}, rekeyed(declared, tool.model_names)
            free = {name: value for name, value in named.items() if name not in fixed}
            new = old.replace(_as_text(declared), _as_text(free))
            metadata["next_arguments"] = scrubbed(free, tool.scrub)
        metadata["note"] = new = tool.scrub(new)  # a link may repeat a pinned secret
        return replace(result, content=result.content.removesuffix(old) + new, metadata=metadata)

    return step if tool.shown_pins or tool.rules.params else proceed


def _as_text(arguments: object) -> str:
    return json.dumps(arguments, ensure_ascii=False)
