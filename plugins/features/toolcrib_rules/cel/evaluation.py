"""Evaluating a condition for one call, on no more of the call than it reads."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from itertools import repeat
from pathlib import PurePath
from typing import Any

from toolcrib._base.caller import Caller
from toolcrib._base.frozen import FrozenJson
from toolcrib._base.values import OverLimit
from toolcrib._config.rules import Condition
from toolcrib._schema.arguments import TakesLong
from toolcrib._schema.walk import type_of
from toolcrib_rules.cel.checking import check
from toolcrib_rules.cel.program import MIXED, program
from toolcrib_rules.cel.shape import DEFAULT_NONE, NO_DEFAULT, UNKNOWN, Shape
from toolcrib_rules.cel.syntax import Node, compiled
from toolcrib_rules.cel.values import widened

# The library cannot be interrupted. It limits the steps of loops, but not what one step costs.
_MOST_CHARACTERS = 1_000_000
_MOST_IF_QUADRATIC = 30_000
_EACH_VALUE = 20
_TOO_LARGE = "the arguments are too large for it"
_QUICK_SHARE, _QUICK_SHARE_TO_MATCH = 16, 256  # of the characters, on an event loop
_NUMERAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_WHOLE = Shape([True])
_WHOLE.is_used = True


class Undecided(Exception):
    """The expression gave no value of the right kind. The text says why, and quotes no value."""


class Evaluator:
    """A rule's `when`, or else its `total.of`, for one tool. Raises `BadCondition` for a misfit.

    `hides_defaults` is for a tool whose defaults are neither all in its schema nor to be had.
    """

    def __init__(
        self,
        condition: Condition,
        declared: FrozenJson,
        hides_defaults: bool = False,
        is_amount: bool = False,
    ) -> None:
        text = condition.total.of if is_amount and condition.total else condition.when
        assert text is not None
        reading = check(text, declared, condition.names, is_amount)
        self._program = program(text, reading.comparers)
        self._calculates = is_amount and _calculates(compiled(text)[1])
        self._args, self._caller = reading.variables.get("args"), reading.variables.get("caller")
        self._names = dict(condition.names)
        self._fixed = {"tool": dict(condition.tool)} if "tool" in reading.variables else {}
        self._room = _MOST_IF_QUADRATIC if reading.is_quadratic else _MOST_CHARACTERS
        self._share = _QUICK_SHARE_TO_MATCH if "matches" in text else _QUICK_SHARE
        self._hides_defaults = hides_defaults
        declared_names = {name: declared for declared, name in condition.names}
        read = self._args.fields if self._args else ()
        self.parameters = [declared_names.get(name, name) for name in read]  # as declared
        self.reads_all = bool(self._args and self._args.is_used)

    def holds(
        self, sent: dict[str, Any], received: dict[str, Any], caller: Caller | None, quick: bool
    ) -> bool:
        """Whether it is true of the arguments, as they were sent or as the handler gets them.

        Both are under declared names; `received` need have only what may differ.
        Raises `Undecided`, and with `quick`, `TakesLong`.
        """
        for outcome in self._outcomes(sent, received, caller, quick):
            if outcome is True:
                return True
            if outcome is not False:  # an error comes back as its text
                raise Undecided(MIXED if MIXED in str(outcome) else "")
        return False

    def amount(
        self, sent: dict[str, Any], received: dict[str, Any], caller: Caller | None, quick: bool
    ) -> Decimal:
        """Like `holds`, but it gives the greater of the two numbers."""
        return max(map(self._number, self._outcomes(sent, received, caller, quick)))

    def _number(self, outcome: object) -> Decimal:
        """A `Decimal` may come as text. Past 15 digits, a double that is worked out is noise."""
        is_noisy = self._calculates and isinstance(outcome, float)
        if not _NUMERAL.fullmatch(text := f"{outcome:.15g}" if is_noisy else str(outcome)):
            raise Undecided("")
        return Decimal(text)

    def _outcomes(
        self, sent: dict[str, Any], received: dict[str, Any], caller: Caller | None, quick: bool
    ) -> Iterator[object]:
        room = self._room // self._share if quick else self._room
        sent = self._renamed(sent)
        try:
            if not (received and self._args):
                yield self._outcome(sent, caller, room)
                return
            first, second = readings(sent, self._renamed(received), self._args, room // _EACH_VALUE)
            yield self._outcome(first, caller, room)
            if second != first:
                yield self._outcome(second, caller, room)
        except (OverLimit, RecursionError):
            if quick:
                raise TakesLong from None
            raise Undecided(_TOO_LARGE) from None

    def _outcome(self, args: dict[str, Any], caller: Caller | None, room: int) -> object:
        data, copier = self._fixed.copy(), _Copier(room, self._hides_defaults)
        if self._args:
            data["args"] = copier.copy(args, self._args)
        if self._caller:
            copier.hides_defaults = False
            data["caller"] = copier.copy(_facts(caller, self._caller), self._caller)
        try:
            return self._program.eval(data=data).value()
        except (RuntimeError, ValueError) as error:
            raise Undecided(_TOO_LARGE if "budget" in str(error) else "") from None

    def _renamed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if not (names := self._names):
            return arguments
        taken = names.values()
        return {names.get(k, k): v for k, v in arguments.items() if k in names or k not in taken}


def _calculates(node: Node) -> bool:
    is_sum = node.kind == "call" and node.value in ("_+_", "_-_", "_*_", "_/_")
    return is_sum or any(map(_calculates, node.parts))


def _facts(caller: Caller | None, read: Shape) -> dict[str, Any]:
    if caller is None:
        return {"id": "", "groups": [], "claims": {}}
    claims = caller.claims if "claims" in read.fields else {}
    return {"id": caller.id, "groups": list(caller.groups), "claims": claims}


class _Copier:
    """Copies the parts that a condition reads, with defaults, as the library can take them."""

    __slots__ = ("_room", "hides_defaults")

    def __init__(self, room: int, hides_defaults: bool) -> None:
        self._room = room
        self.hides_defaults = hides_defaults

    def copy(self, value: Any, read: Shape) -> Any:
        self._room -= _EACH_VALUE
        if self._room < 0:
            raise OverLimit(_TOO_LARGE)
        if isinstance(value, dict):
            return self._object(value, read)
        if isinstance(value, str):
            return self._text(value, read) if read.is_used else ""
        if isinstance(value, list):
            item = read.item or (_WHOLE if read.is_used else None)
            return [self.copy(each, item) for each in value] if item else []
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            return float(max(-(2**1023), min(value, 2**1023)))  # CEL's integers have 64 bits
        if value is UNKNOWN:
            raise Undecided("it cannot tell the default of a value that was left out; send it")
        return None if value is DEFAULT_NONE else value

    def _object(self, value: dict[str, Any], read: Shape) -> dict[str, Any]:
        copied = {}
        for name, field in read.fields.items():
            inner = value.get(name, field.stated_default)
            if inner is NO_DEFAULT and field.default_varies:
                inner = read.default_in(value, name)
            elif inner is NO_DEFAULT and self.hides_defaults and name in read.names:
                inner = UNKNOWN if field.is_optional else NO_DEFAULT
            if (inner is None or inner is DEFAULT_NONE) and field.is_tested:
                # To has(), null is as good as nothing, unless the condition tells them apart.
                is_sent = value.get(name, NO_DEFAULT) is None
                inner = None if is_sent and "null" in field.compared_with else NO_DEFAULT
            if inner is not NO_DEFAULT:
                copied[name] = self.copy(inner, field)
        if read.is_used or read.item:  # a loop may go through its keys
            for name, inner in value.items():
                if name not in read.fields:
                    copied[self._text(name, _WHOLE)] = self.copy(inner, _WHOLE)
        return copied

    def _text(self, value: str, read: Shape) -> str:
        self._room -= len(value)
        if self._room < 0:
            raise OverLimit(_TOO_LARGE)
        if "\0" in value:  # the library would see only what comes before it
            raise Undecided("it cannot read text with a NUL character")
        if read.is_converted and "nan" in value.lower():  # every comparison with NaN is false
            raise Undecided("it needs a number, and got text")
        return value


def readings(
    sent: dict[str, Any], received: dict[str, Any], read: Shape, most: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What was sent and what it became, both with the handler's real defaults.

    Only what `read` needs is looked at. Raises `OverLimit` if that is more than `most` values.
    """
    first, second = _Reader(most).fields(sent, received, read)
    return {**sent, **first}, {**sent, **second}


class _Reader:
    def __init__(self, most: int) -> None:
        self._left = most

    def fields(
        self, sent: Any, values: Mapping[str, Any], read: Shape
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        first, second = {}, {}
        for name in values if read.is_used or read.item else read.fields.keys() & values.keys():
            field, value = read.fields.get(name, _WHOLE), values[name]
            given = NO_DEFAULT if sent is NO_DEFAULT else sent.get(name, field.default)
            if (given is None and name not in sent) or _is_decimal_default(value, name, sent):
                given = NO_DEFAULT
            if given is NO_DEFAULT and value is None and field.default is None:
                first[name] = second[name] = DEFAULT_NONE  # has() tells it from a null that is sent
                continue
            one, other = self._value(given, value, field)
            if one is not NO_DEFAULT:
                first[name], second[name] = one, other
        return first, second

    def _value(self, sent: Any, value: Any, read: Shape) -> tuple[Any, Any]:
        self._left -= 1
        if self._left < 0:
            raise OverLimit("too large")
        value = _unwrapped(value)
        if hasattr(value, "_asdict") and isinstance(sent, dict):
            value = value._asdict()
        if isinstance(value, list | tuple | set | frozenset | deque):
            if sent is NO_DEFAULT or isinstance(sent, list):
                return self._list(sent, value, read)
        elif (values := _fields_of(value, read)) is not None:
            if sent is NO_DEFAULT or isinstance(sent, dict):
                return self._object(sent, values, read)
        elif (plain := _plain(value, sent)) is not UNKNOWN and _is_allowed(plain, read):
            return plain if sent is NO_DEFAULT else sent, plain
        elif sent is NO_DEFAULT:
            # None, `object()` and the likes of NOT_GIVEN stand for no value.
            is_nothing = type(value) is object or value is ... or _is_false(value)
            return (NO_DEFAULT, NO_DEFAULT) if is_nothing else (UNKNOWN, UNKNOWN)
        return sent, sent  # it became something that the condition was not written for

    def _object(self, sent: Any, values: Mapping[str, Any], read: Shape) -> tuple[Any, Any]:
        first, second = self.fields(sent, values, read)
        if sent is NO_DEFAULT:
            return first, second
        named = {name: sent[name] for name in read.names if name in sent}
        defaults = {k: v for k, v in first.items() if k in sent or k in read.names}
        return {**sent, **defaults}, {**named, **second}

    def _list(self, sent: Any, value: Any, read: Shape) -> tuple[Any, Any]:
        if not (item := read.item or (_WHOLE if read.is_used else None)):
            return [], []
        is_ordered = not isinstance(value, set | frozenset)
        is_paired = sent is not NO_DEFAULT and is_ordered and len(sent) == len(value)
        pairs = zip(sent if is_paired else repeat(NO_DEFAULT), value, strict=False)
        both = [self._value(given, each, item) for given, each in pairs]
        second = [other for _, other in both if other is not NO_DEFAULT]
        if is_paired:
            return [one for one, _ in both], second
        return second if sent is NO_DEFAULT else sent, second


def _is_decimal_default(value: Any, name: str, sent: Any) -> bool:
    """A schema states such a default as text, which no condition can compare with a number."""
    return isinstance(value, Decimal) and sent is not NO_DEFAULT and name not in sent


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if hasattr(type(value), "get_secret_value"):
        return _unwrapped(value.get_secret_value())
    return _unwrapped(value.root) if getattr(value, "__pydantic_root_model__", False) else value


def _fields_of(value: Any, read: Shape) -> Mapping[str, Any] | None:
    """An object's values under the names that its schema has, whatever its serializers say."""
    if isinstance(value, Mapping):
        return {_key(key): each for key, each in value.items()}
    if (known := getattr(type(value), "__pydantic_fields__", None)) is None:
        if not is_dataclass(value):
            return None
        known = {each.name: each.default for each in fields(value)}
    found, names = dict(getattr(value, "__pydantic_extra__", None) or {}), read.names
    for name, field in known.items():
        alias = getattr(field, "validation_alias", None)
        spellings = (*getattr(alias, "choices", [alias]), name)
        keys = [e for e in spellings if isinstance(e, str) and (e in names or not names)]
        if keys and hasattr(value, name):
            found[keys[0]] = getattr(value, name)
    return found


def _key(key: Any) -> str:
    plain = _plain(_unwrapped(key), "")
    return plain if isinstance(plain, str) else str(plain).lower()


def _plain(value: Any, sent: Any) -> Any:
    """One value as JSON, in the form that it was sent in where it has two."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, float):
        return float(value) if value == value else UNKNOWN
    if isinstance(value, Decimal) and not isinstance(sent, str):
        return UNKNOWN if value.is_nan() else sent if value == sent else float(value)
    if isinstance(value, timedelta) and isinstance(sent, int | float):
        return sent if value.total_seconds() == sent else value.total_seconds()
    if isinstance(value, Iterator) or (isinstance(value, bytes) and sent is not NO_DEFAULT):
        return UNKNOWN  # the one would be used up, and the other may have been decoded
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(value)
    except (ValueError, TypeError):
        return UNKNOWN


def _is_allowed(plain: Any, read: Shape) -> bool:
    types = read.types
    return types is None or type_of(plain) in widened(types)


def _is_false(value: Any) -> bool:
    try:
        return not value
    except (ValueError, TypeError):
        return False
