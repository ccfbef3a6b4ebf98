"""One file's sums for `total`, as they would have stood at each time of a log."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from toolcrib._base.caller import Caller
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._execute.call import Call
from toolcrib._execute.executor import Executor
from toolcrib._execute.scheduling.waiter import finish
from toolcrib._execute.surfaces import Internals
from toolcrib_proving.offline import Offline, Placeholders
from toolcrib_proving.replay_side import ReplaySide, Who, reads, taking_anything, without_hooks
from toolcrib_rules.totals import count_rehearsed, rehearse


class Standing(NamedTuple):
    """How one call stands to the totals of its tool."""

    over: frozenset[str] = frozenset()  # the rules whose limit it passes for certain
    lack: str = ""  # why it may pass others too
    call: Call | None = None
    unread: tuple[str, ...] = ()  # the rules to which it adds an unknown amount


class Totals:
    """The sums hold only what is certain, so each is a lower bound while it is in doubt."""

    def __init__(self, side: ReplaySide) -> None:
        self._side, self._now = side, 0.0
        self._doubts: dict[tuple[str, str | None], float] = {}  # until when, by rule and caller
        self._open = cache(self._without_parameters)
        self._reads = cache(
            lambda name: [(e.name, reads(side.tools[name], e)) for e in self.rules[name]]
        )
        self.rules = {
            name: rules
            for name, tool in side.tools.items()
            if (rules := [e for e in tool._rules.conditions if e.total and e.action != "log"])
        }
        self._seconds = {e.name: e.total.seconds for r in self.rules.values() for e in r if e.total}
        offline, copies = Offline(Placeholders(side.config.environment, False), False), []
        for name, rules in self.rules.items():  # as rules that log, they all get to see each call
            tool = without_hooks(side.tools[name], tuple(e._replace(action="log") for e in rules))
            copies.append(tool._replace(_rules=tool._rules._replace(approval="never", risks=())))
        self._executor = Executor(ToolCatalog([offline.copy_of(each) for each in copies]))
        self._unknown_pins, self._inner = offline.unknown_pins, Internals(self._executor)
        rehearse(self._inner.runtime, lambda: self._now)

    def standing(self, name: str, who: Who, arguments: object, lack: str, at: float) -> Standing:
        """`lack` says why `arguments` is None, if it is."""
        self._now, inner = at, self._inner
        every = [rule for rule, _ in self._reads(name)]
        for _, read in self._reads(name):
            if missing := read & self._side.lacks(who):
                return Standing(lack=min(missing), unread=tuple(every))
            if "arguments" in read and arguments is None:
                return Standing(lack=lack, unread=tuple(every))
            if "arguments" in read and self._may_read_pin(name):
                return Standing(lack="secret", unread=tuple(every))
        caller = Caller(who.id, self._side.groups(who)) if who.id else None
        view = inner.view._replace(caller=caller, is_granted=True)
        if arguments is None:
            view = view._replace(tools=self._open(name))
        call = Call(view, inner.runtime.sync_waiter, "", name, arguments or {}, dry_run=True)
        if finish(inner.start(call)).error:
            return Standing(lack="arguments", unread=tuple(every))
        adds = {rule.name for rule in call.amounts}
        if unread := tuple(each for each in call.matched if each not in adds):
            return Standing(lack="signature", call=call, unread=unread)
        doubted = (self._doubts.get((each, who.id), 0) > at for each in adds - {*call.matched})
        return Standing(frozenset(call.matched), "total" if any(doubted) else "", call)

    def _without_parameters(self, name: str) -> ToolCatalog:
        """The tool, for a total that reads no argument, such as a count."""
        tool = self._executor.catalog.get(name)
        assert tool
        return ToolCatalog([taking_anything(tool)])

    def _may_read_pin(self, name: str) -> bool:
        written = " ".join(f"{each.when} {each.total}" for each in self.rules[name])
        return any(pin in written for pin in self._unknown_pins.get(name, ()))

    def count(self, standing: Standing, who: Who, starts: bool | None) -> None:
        """Add a call to the sums. `starts` is None if it is not known whether it would start."""
        if starts is False:
            return
        doubted = list(standing.unread)
        if standing.call and starts:
            count_rehearsed(self._inner.runtime, standing.call)
        elif standing.call:
            doubted += (rule.name for rule in standing.call.amounts)
        self.doubt(doubted, who.id, self._now)

    def doubt(self, rules: Iterable[str], caller: str | None, at: float) -> None:
        """Note that these sums may lack a call, for as long as it would have counted."""
        for rule in rules:
            until = at + self._seconds[rule]
            self._doubts[rule, caller] = max(until, self._doubts.get((rule, caller), 0))
