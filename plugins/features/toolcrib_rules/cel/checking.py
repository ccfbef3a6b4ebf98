"""Following a condition through a tool's schema, to find its mistakes and what it reads."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from toolcrib._base.frozen import FrozenJson
from toolcrib._base.text import did_you_mean, listing, nearest, quote
from toolcrib._schema.refs import expand
from toolcrib._schema.walk import Schema, SchemaError
from toolcrib_rules.cel.shape import Shape
from toolcrib_rules.cel.syntax import BadCondition, Node, compiled, matcher
from toolcrib_rules.cel.values import (
    TIMES,
    Value,
    check_alike,
    check_nullable,
    compare,
    comparer,
    constants_of,
    described,
    list_of,
    members_of,
    of_type,
    sum_of,
    types_of,
    widened,
)

Guards = frozenset[tuple[Shape, str]]  # what is known to be "present", or "not null"

_TEXT = {"type": "string"}
_CALLER = {"id": _TEXT, "groups": {"type": "array", "items": _TEXT}, "claims": {"type": "object"}}
_TOOL = {"name": _TEXT, "plugin": _TEXT, "category": _TEXT, "read_only": {"type": "boolean"}}
_PLAIN = {"type", "properties", "required", "additionalProperties", "title", "description"}
_ORDERINGS = ("_<_", "_<=_", "_>_", "_>=_")
_SUMS = ("_+_", "_-_", "_*_", "_/_", "_%_", "-_")
_SEARCHES = ("contains", "startsWith", "endsWith", "matches")
_CONVERSIONS = {"int": "integer", "uint": "integer", "double": "number", "string": "string"}


class Reading(NamedTuple):
    """What a condition does with the values of one tool."""

    variables: dict[str, Shape]  # those that it reads
    unguarded: tuple[Shape, ...]  # arguments whose absence, or null, makes it fail
    assumed_null: tuple[Shape, ...]  # those whose absence does, unless a handler's default is None
    is_quadratic: bool  # its time may grow with the square of what it reads
    comparers: tuple[tuple[int, str], ...]  # the comparisons whose types may differ, by node


@lru_cache(maxsize=4096)
def check(
    when: str, declared: FrozenJson, names: tuple[tuple[str, str], ...], is_amount: bool = False
) -> Reading:
    """Raises `BadCondition`. `names` pairs declared names with those that `args` has."""
    tree = compiled(when)[1]
    try:
        walk = _Walk(expand(declared.thaw()), dict(names))
        value = walk.value(tree, frozenset())
        if is_amount:
            walk.expect(value, {"number"}, "a number", "double() reads a number from text")
        else:
            walk.expect(value, {"boolean"}, "true or false")
        for shape in walk.read.values():
            shape.find_defaults(set())
    except (SchemaError, RecursionError, TypeError, AttributeError) as error:
        raise BadCondition(f"cannot be checked against the schema of {{tool}}: {error}") from None
    unguarded, assumed = tuple(walk.unguarded), tuple(walk.assumed_null)
    return Reading(walk.read, unguarded, assumed, walk.is_quadratic, tuple(walk.comparers.items()))


def verify(
    when: str, declared: FrozenJson, names: tuple[tuple[str, str], ...], is_amount: bool = False
) -> Reading:
    """`check`, for many tools. Those that agree on the parameters it names are checked once."""
    schema, renamed, words = declared.thaw(), dict(names), _words(when)
    with suppress(BadCondition, AttributeError):  # only the whole schema gives the best advice
        if schema.keys() <= _PLAIN and not schema.get("additionalProperties"):
            named = {
                name: {k: v for k, v in of.items() if k != "description"}
                for name, of in schema.get("properties", {}).items()
                if (own := renamed.get(name, name)) in when and (own in words or not own.isalpha())
            }
            return check(when, FrozenJson({"properties": named}), names, is_amount)
    return check(when, declared, names, is_amount)


@lru_cache(maxsize=256)
def _words(when: str) -> set[str]:
    return set(re.findall(r"\w+", when))


class _Variable(NamedTuple):
    value: Value
    loops: int | None  # how many loops over the input were open when it was set; None: no input


class _Walk:
    def __init__(self, schema: Schema, names: dict[str, str]) -> None:
        args = Shape([{"type": "object", **schema}], schema.get("$defs"), "args")
        args.choices = [_renamed(each, names) for each in args.choices]
        self._roots = {"args": args, "caller": _record("caller", _CALLER)}
        self._roots["tool"] = _record("tool", _TOOL)
        self._names = names
        self._scope: dict[str, _Variable] = {}
        self._loops = 0
        self._inputs = 0  # how often the input has been read so far
        self.read: dict[str, Shape] = {}
        self.unguarded: dict[Shape, None] = {}
        self.assumed_null: dict[Shape, None] = {}
        self.is_quadratic = False
        self.comparers: dict[int, str] = {}

    def value(self, node: Node, guards: Guards, takes_null: bool = False) -> Value:
        """What an expression gives, all of which counts."""
        value = self._reach(node, guards, takes_null)
        for shape in value:
            shape.is_used = True
        return value

    def expect(self, value: Value, types: Iterable[str], wanted: str, advice: str = "") -> None:
        if (found := types_of(value)) is not None and found.isdisjoint(widened(types)):
            raise BadCondition(f"needs {wanted}, but {described(value)}", advice)

    def _reach(self, node: Node, guards: Guards, takes_null: bool = False) -> Value:
        """What an expression gives, of which perhaps only a field will count."""
        value = self._visit(node, guards)
        for shape in (each for each in value if each.text.startswith("args")):
            is_null = shape.default is None and not takes_null
            is_known = (shape, "not null") in guards
            if (shape.is_optional or is_null) and not ((shape, "present") in guards or is_known):
                self.unguarded[shape] = None
            elif shape.is_null_assumed and (shape, "present") not in guards:
                self.assumed_null[shape] = None
        return value

    def _visit(self, node: Node, guards: Guards) -> Value:
        if found := _field_of(node):
            return self._field(*found, guards)
        if found := _test_of(node):
            types = types_of(self._reach(found[0], guards)) or set()
            if node.kind == "has" or types - {"null"} == {"object"}:
                for shape in self._field(*found, guards):
                    shape.is_tested = True
                return of_type("boolean")
        match node.kind:
            case "constant":
                is_json = not isinstance(node.value, bytes)
                return (Shape([{"const": node.value} if is_json else {}]),)
            case "name":
                return self._variable(node.value)
            case "call":
                return self._call(node, guards)
            case "loop":
                return self._loop(node, guards)
        members = tuple(each for part in node.parts for each in self.value(part, guards, True))
        return list_of(members) if node.kind == "list" else of_type("object")

    def _variable(self, name: str) -> Value:
        if name in self._scope:
            variable = self._scope[name]
        elif (name := name.lstrip(".")) in self._roots:
            self.read[name] = self._roots[name]
            variable = _Variable((self.read[name],), None if name == "tool" else 0)
        else:
            return of_type("type")
        if variable.loops is not None:
            self._inputs += 1
            self.is_quadratic |= variable.loops < self._loops
        return variable.value

    def _field(self, owner: Node, name: str, guards: Guards) -> Value:
        value = self._reach(owner, guards)
        self.expect(value, {"object"}, f"an object to read {quote(name)} from")
        for shape in value:
            if shape.text and name not in shape.names:
                self._check_unnamed(shape, name)
        return tuple(shape.field(name) for shape in value)

    def _check_unnamed(self, owner: Shape, name: str) -> None:
        is_args, names = owner.text == "args", owner.names
        advice = did_you_mean(name, names) or f"it has {listing(names) or 'none'}"
        is_open = _takes_any(owner) if is_args else owner.is_open
        if is_args and name in self._names:
            advice = f"a condition takes the model's name for it: {quote(self._names[name])}"
        elif is_open and nearest(name, names, 0.8) is None:
            return
        where = "{tool} has no such parameter" if is_args else f"{owner.text} has no such field"
        where += " in {tool}" if owner.text.startswith("args") and not is_args else ""
        raise BadCondition(f"reads {owner.field(name).text}, but {where}", advice)

    def _loop(self, node: Node, guards: Guards) -> Value:
        (item, total), (over, start, step, result) = node.value, node.parts
        inputs, scope, loops = self._inputs, self._scope, self._loops
        whole = self._reach(over, guards)
        self.expect(whole, {"array", "object"}, "a list to go through")
        is_input = self._inputs > inputs
        first = self.value(start, guards)
        self._loops += is_input
        self.is_quadratic |= is_input and start.kind == "list"  # each step copies the list so far
        each = _Variable(members_of(whole), self._loops if is_input else None)
        self._scope = {**scope, item: each, total: _Variable(first, None)}
        last = self.value(step, guards)
        self._scope, self._loops = {**scope, total: _Variable(last, None)}, loops
        value = self.value(result, guards)
        self._scope = scope
        return value

    def _call(self, node: Node, guards: Guards) -> Value:
        function, parts = node.value, node.parts
        if function in ("_&&_", "_||_", "!_"):
            # Either side guards the other: CEL forgives an error if the other side decides.
            known = guards.union(*(self._guards(e, function == "_&&_") for e in parts[:2]))
            for part in parts:
                value = self.value(part, guards if function == "!_" else known)
                self.expect(value, {"boolean"}, "true or false")
            return of_type("boolean")
        if function == "_?_:_":
            self.expect(self.value(parts[0], guards), {"boolean"}, "true or false")
            yes = self.value(parts[1], guards | self._guards(parts[0], True), True)
            return yes + self.value(parts[2], guards | self._guards(parts[0], False), True)
        if function in ("_==_", "_!=_"):
            left, right = (self.value(part, guards, True) for part in parts)
            if function == "_==_":
                check_nullable(left, right)
            return self._compare(node, left, right)
        if function == "@in":
            one, whole = self.value(parts[0], guards, True), self.value(parts[1], guards)
            self.expect(whole, {"array", "object"}, "a list after in", "for text, use contains()")
            return self._compare(node, one, members_of(whole))
        if function in _SEARCHES:
            return self._search(function, parts, guards)
        return self._apply(function, [self.value(part, guards) for part in parts])

    def _compare(self, node: Node, left: Value, right: Value) -> Value:
        compare(left, right)
        if name := comparer(left, right):
            self.comparers[node.id] = name
        return of_type("boolean")

    def _search(self, function: str, parts: tuple[Node, ...], guards: Guards) -> Value:
        advice = "for a list, use in or exists()"
        self.expect(self.value(parts[0], guards), {"string"}, f"text for {function}()", advice)
        inputs, sought = self._inputs, self.value(parts[1], guards)
        self.expect(sought, {"string"}, f"text for {function}()")
        if self._inputs > inputs and function == "matches":
            cause = "takes the pattern of matches() from the call, which could make it very slow"
            raise BadCondition(cause, "write the pattern in the condition")
        self.is_quadratic |= self._inputs > inputs and function == "contains"
        for pattern in constants_of(sought) if function == "matches" else ():
            if any(each < " " and each not in "\t\n\r" for each in str(pattern)):
                cause = f"gives matches() the pattern {quote(pattern)}, with a control character"
                raise BadCondition(cause, "keep its backslashes: write r'…', in TOML's '''…'''")
            matcher(str(pattern))
        return of_type("boolean")

    def _apply(self, function: str, values: list[Value]) -> Value:
        if function == "_[_]":
            self.expect(values[0], {"array", "object"}, "a list or an object before []")
            is_list = (types_of(values[0]) or {"object"}) <= {"array", "null"}
            return members_of(values[0]) if is_list else of_type(None)
        if function == "split":
            for value in values:
                self.expect(value, {"string"}, "text for split()")
            return list_of(of_type("string"))
        if function == "size":
            self.expect(values[0], {"string", "array", "object"}, "text or a list for size()")
            return of_type("integer")
        if function in _ORDERINGS or function in _SUMS:
            sign = function.strip("_")
            if any((types_of(each) or set()).intersection(TIMES) for each in values):
                if function in _SUMS:
                    return of_type(None)
                check_alike(*values)
                return of_type("boolean")
            fitting = {"number", "string", "boolean"} if function in _ORDERINGS else {"number"}
            for value in values:
                types = {"number", "string", "array"} if sign == "+" else fitting
                self.expect(value, types, f"a number for {sign}", "size() gives a length")
            check_alike(values[0], values[-1])
            return of_type("boolean") if function in _ORDERINGS else sum_of(values)
        if function in (*TIMES, "type"):
            return of_type(function)
        if function in _CONVERSIONS:
            self.expect(
                values[0], {"number", "string", "boolean", *TIMES}, f"one value for {function}()"
            )
            for shape in values[0]:
                shape.is_converted |= function == "double"
        return values[0] if function == "dyn" else of_type(_CONVERSIONS.get(function))

    def _guards(self, node: Node, outcome: bool) -> Guards:
        """What is known once an expression has had this outcome."""
        if (found := _test_of(node)) and outcome:
            return frozenset((each.field(found[1]), "present") for each in self._find(found[0]))
        if node.kind != "call":
            return frozenset()
        if node.value == "!_":
            return self._guards(node.parts[0], not outcome)
        if node.value == ("_&&_" if outcome else "_||_"):
            return self._guards(node.parts[0], outcome) | self._guards(node.parts[1], outcome)
        if node.value == ("_!=_" if outcome else "_==_") and any(map(_is_null, node.parts)):
            shapes = (each for part in node.parts for each in self._find(part))
            return frozenset((each, "not null") for each in shapes if not each.is_optional)
        return frozenset()

    def _find(self, node: Node) -> Value:
        """The value at a plain path, with nothing checked."""
        if found := _field_of(node):
            return tuple(each.field(found[1]) for each in self._find(found[0]))
        if node.kind == "name" and node.value in self._scope:
            return self._scope[node.value].value
        return (self._roots["args"],) if node[:2] == ("name", "args") else ()


def _field_of(node: Node) -> tuple[Node, str] | None:
    """The owner and the name in `a.b` or `a['b']`."""
    if node.kind == "field":
        return node.parts[0], node.value
    if node[:2] == ("call", "_[_]") and _is_text(node.parts[1]):
        return node.parts[0], node.parts[1].value
    return None


def _test_of(node: Node) -> tuple[Node, str] | None:
    """The owner and the name in `has(a.b)` or `'b' in a`."""
    if node.kind == "has":
        return node.parts[0], node.value
    if node[:2] == ("call", "@in") and _is_text(node.parts[0]) and _is_path(node.parts[1]):
        return node.parts[1], node.parts[0].value
    return None


def _is_text(node: Node) -> bool:
    return node.kind == "constant" and isinstance(node.value, str)


def _is_null(node: Node) -> bool:
    return node[:2] == ("constant", None)


def _is_path(node: Node) -> bool:
    found = _field_of(node)
    return _is_path(found[0]) if found else node.kind == "name"


def _record(name: str, fields: Schema) -> Shape:
    return Shape([{"type": "object", "properties": fields}], text=name)


def _takes_any(args: Shape) -> bool:
    return any(e.get("additionalProperties") or "patternProperties" in e for e in args.choices)


def _renamed(schema: Schema, names: dict[str, str]) -> Schema:
    properties = {names.get(k, k): v for k, v in schema.get("properties", {}).items()}
    required = [names.get(name, name) for name in schema.get("required", ())]
    return {**schema, "properties": properties, "required": required}
