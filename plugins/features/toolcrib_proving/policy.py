"""The verdict of a file and its lock on a call: a dry run down the real call path."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

from toolcrib._base.caller import Caller
from toolcrib._base.features import feature_hooks
from toolcrib._base.results import ToolResult
from toolcrib._base.text import quote
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._config.config import Config
from toolcrib._config.rules import Condition
from toolcrib._execute.call import Call, id_for
from toolcrib._execute.executor import Executor
from toolcrib._execute.scheduling.scheduler import SyncWaiter
from toolcrib._execute.scheduling.waiter import finish
from toolcrib._execute.surfaces import Internals
from toolcrib._schema.edit import schema_of_parameter
from toolcrib._schema.refs import expand
from toolcrib._schema.walk import nodes
from toolcrib_gateway.groups import Views, state_of
from toolcrib_gateway.keys import SERVE
from toolcrib_proving.offline import Offline, Placeholders
from toolcrib_proving.places import Places
from toolcrib_proving.stubs import each_changed
from toolcrib_review.review import Review
from toolcrib_rules.totals import rehearse

Decision = Literal["run", "ask", "deny", "invalid", "absent", "unknown"]

_OF_KIND: dict[str, Decision] = {
    "unknown_tool": "absent",
    "invalid_arguments": "invalid",
    "denied": "deny",
    "approval_required": "ask",
}
_HIDDEN_DEFAULT = "cannot tell the default"  # in the refusal of a rule that would need it


class Verdict(NamedTuple):
    decision: Decision  # "unknown" if it cannot be judged
    rule: str | None  # the one that denied or asked
    reached: tuple[str, ...]  # every rule that acted on the call
    logged: tuple[str, ...]  # those of them that only log
    text: str  # the refusal, the reasons for asking, or why it cannot be judged
    locate: Callable[[], str]

    @property
    def place(self) -> str:
        """The file and line that decided."""
        return self.locate()


class _Waiter(SyncWaiter):
    """Spares the slow hashing of an approval's token, which nobody gets."""

    async def function(
        self, function: Callable[[], Any], timeout: float | None = None, share: Hashable = None
    ) -> Any:
        if isinstance(share, tuple) and share[-1] == "token":
            return b""
        return await super().function(function, timeout, share)


class Policy:
    """Judges calls as `serve` would. Raises `CompileError` if the file or its lock is at fault.

    Args:
        config: The file.
        catalog: Its tools, if they are not to be read from the lock.
        run_code: Run hooks, and import Python tools for their signatures. Without it, no plugin is
            imported and no variable is read.
    """

    def __init__(
        self, config: Config, catalog: ToolCatalog | None = None, *, run_code: bool = True
    ) -> None:
        self.config, self._serve = config, config[SERVE]
        self._environment = Placeholders(config.environment, reads=run_code)
        if catalog is None:
            config.environment = self._environment
            catalog = self.review.catalog
        for _, adapt in feature_hooks("served", config.features):
            catalog = adapt(catalog)
        self.catalog: ToolCatalog = catalog
        self.has_sign_in = "oidc" in self._serve or any(
            each._origin.shared.authenticators for each in self.catalog
        )
        self.places = Places(config, lambda: self.review)
        self._offline = Offline(self._environment, run_code)
        self._executor = whole = Executor(each_changed(self.catalog, self._offline.copy_of))
        self._views = Views(whole, whole, self._serve.groups, config.profiles)
        runtime = Internals(whole).runtime
        self._wait = _Waiter(runtime.scheduler)
        rehearse(runtime, lambda: 0.0)

    @cached_property
    def review(self) -> Review:
        return Review(self.config, None, locked=True, check=False)

    def __enter__(self) -> Policy:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.close()

    def verdict(
        self,
        tool: str,
        arguments: object,
        caller: Caller | None,
        *,
        as_host: bool = False,
        is_inner: bool = False,
    ) -> Verdict:
        """What becomes of one call.

        Args:
            tool: The final name.
            arguments: As a model sent them.
            caller: One with a token's name is that token's. None is the user of a server on stdio.
            as_host: As for `Executor.call`.
            is_inner: Another tool made the call, so it reaches tools that the caller lacks.
        """
        executor, caller, state = self._access(caller)
        inner = Internals(executor)
        view = inner.view._replace(caller=caller)
        if as_host or is_inner:
            view = view._replace(tools=self._executor.catalog, is_granted=is_inner)
        elif view.tools.get(tool) is None:  # spares the search for a name that is spelt alike
            view = view._replace(tools=ToolCatalog())
        call = Call(
            view, self._wait, id_for(None), tool, arguments, state, as_host=as_host, dry_run=True
        )
        result = finish(inner.start(call))
        decision, text = _outcome(call, result)
        if decision in ("run", "ask", "deny") and (doubt := next(self._doubts(call, text), "")):
            decision, text = "unknown", doubt
        rule = call.rule if decision in ("ask", "deny") else None
        locate = partial(self.places.of, call, decision, text)
        return Verdict(decision, rule, call.matched, call.logged, text, locate)

    def _access(self, caller: Caller | None) -> tuple[Executor, Caller | None, object]:
        """The view, the caller and the state that the server gives."""
        if caller is None:
            return self._executor, None, None
        if (token := self._serve.tokens.get(caller.id)) is not None:
            state = state_of(caller.id, self._environment.expand(deepcopy(dict(token.state))))
            view = self._views.of_token(token.profile, token.groups)
            return view, Caller(caller.id, token.groups or ()), state
        by_groups = self.has_sign_in or self._serve.groups
        view = self._views.of_groups(caller.groups) if by_groups else self._executor
        return view, caller, state_of(caller.id)

    def _doubts(self, call: Call, text: str) -> Iterator[str]:
        """Why the real call might fare otherwise."""
        if (tool := call.descriptor) is None or not hasattr(call, "arguments"):
            return
        caller = call.view.caller
        if tool._origin.hooks and caller and (token := self._serve.tokens.get(caller.id)):
            for _, cause in self._environment.lacks(dict(token.state)):
                yield f"a hook may read the token's state, in which {cause}"
        is_denied = call.approval == "not_needed" and bool(text)
        for name, cause in self._offline.unknown_pins.get(tool.name, {}).items():
            for rule in tool._rules.conditions:
                if (not is_denied or rule.name == call.rule) and _reads(rule, name):
                    yield f"the rule {quote(rule.name)} reads the pinned {quote(name)}, and {cause}"
            if any(name in each.sends_to for each in tool._rules.risks):
                yield f"the destination {quote(name)} is pinned, and {cause}"
        if tool.name in self._offline.unread:
            unread = "and the tool's signature cannot be read here"
            if _HIDDEN_DEFAULT in text:
                yield f"a rule reads an argument that is left out, {unread}; give that argument"
            for name in _converted(tool):
                if tool._model_names.get(name, name) in call.arguments:
                    yield f"the tool's Python type may refuse or change {quote(name)}, {unread}"


def _outcome(call: Call, result: ToolResult) -> tuple[Decision, str]:
    if result.error is not None:
        decision = _OF_KIND.get(result.error.kind, "unknown")
        return decision, result.error.reason if decision == "unknown" else result.content
    if call.approval != "pending":
        return "run", ""
    seconds = (
        each.message or f"the rule {quote(each.name)} asks for a second person's approval"
        for each in call.second_rules
    )
    hooks = [call.question.reason] if call.question else []
    return "ask", "; ".join([*hooks, *call.reasons, *seconds, *call.second_reasons])


def _reads(rule: Condition, declared: str) -> bool:
    """Whether a rule may depend on a parameter: it names it, or takes `args` as a whole."""
    name = re.escape(dict(rule.names).get(declared, declared))
    written = f"{rule.when} {rule.total and rule.total.of}"
    return bool(re.search(rf"\bargs\b(?!\.\w+\b(?!\())|\bargs\.{name}\b", written))


def _converted(tool: ToolDescriptor) -> list[str]:
    """The parameters whose schema shows a Python type with checks of its own, such as a date."""
    if _converted not in tool._memo:
        root = expand(tool._declared.parameters.thaw())
        tool._memo[_converted] = [
            name
            for name in root.get("properties", ())
            if any(
                each.keys() & {"format", "properties", "$ref"}
                for _, each in nodes(schema_of_parameter(root, name))
            )
        ]
    names: list[str] = tool._memo[_converted]
    return names
