"""Expanding `$ref`, within the limits on a schema's size and depth."""

from __future__ import annotations

import json
import re
from collections.abc import Container
from typing import Any

from toolcrib._base.frozen import FrozenJson
from toolcrib._base.text import quote
from toolcrib._base.values import MAX_DEPTH, MIB
from toolcrib._schema.walk import (
    ANNOTATIONS,
    APPLICATORS,
    DEFINITIONS,
    IN_PLACE,
    Schema,
    SchemaError,
    children,
    follow_pointer,
    map_children,
    nodes,
)

DEFS = "#/$defs/"
_ADDRESSING = frozenset({"$ref", "$id", "$anchor", "$dynamicAnchor", "$schema", *DEFINITIONS})
_CIRCLE = "has references that lead round in a circle"
_LONGEST_CHAIN = 200  # of subschemas and references: it keeps the walk off Python's own limit
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def expand(schema: Schema) -> Schema:
    """The same schema with references inlined. Only recursive ones stay, as `#/$defs/NAME`.

    The size is worked out before anything is built, so a schema that blows up costs nothing.
    """
    frozen = FrozenJson(schema)
    return frozen.thaw() if is_expanded(frozen) else _Expansion(schema).build()


def thaw_expanded(frozen: FrozenJson) -> Schema:
    """`expand` for a frozen schema, which spares making a copy of a copy."""
    schema: Schema = frozen.thaw()
    return schema if is_expanded(frozen) else _Expansion(schema).build()


def is_expanded(frozen: FrozenJson) -> bool:
    """Most schemas have no reference, and too few bytes and objects to be near a limit."""
    if not frozen.is_surely_within(MIB // 8, MAX_DEPTH) or frozen.may_hold("definitions"):
        return False
    return not (frozen.may_hold("$") and any(map(frozen.may_hold, _ADDRESSING)))


class _Expansion:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._addresses: dict[str, Schema] | None = None
        self._measured: dict[int, tuple[int, int]] = {}
        self._open: set[int] = set()
        self._recursive: dict[int, tuple[str, Schema]] = {}

    def build(self) -> Schema:
        self._measure(self._root, "root", ())
        parts = [self._measured[key] for key in {id(self._root), *self._recursive}]
        _check_limits(sum(size for size, _ in parts), max(depth for _, depth in parts))
        if self._recursive:
            weights: dict[int, tuple[int, int] | None] = {}
            for node in (self._root, *(node for _, node in self._recursive.values())):
                self._weigh(node, weights)
        expanded = self._body(self._root, at_root=True)
        if self._recursive:
            expanded["$defs"] = {name: self._body(node) for name, node in self._recursive.values()}
        return expanded

    def _measure(self, node: Any, name: str, same_value: tuple[int, ...]) -> tuple[int, int]:
        """The size and depth that `node` adds to its parent once it is expanded."""
        key = id(node)
        if key in same_value:
            raise SchemaError(_CIRCLE)
        if key in self._open and key not in self._recursive:
            self._recursive[key] = (self._free_name(node, name), node)
        elif key not in self._measured and key not in self._open and isinstance(node, dict):
            if len(self._open) > _LONGEST_CHAIN:
                _check_limits(0, _LONGEST_CHAIN)
            self._open.add(key)
            self._measured[key] = self._measure_inside(node, (*same_value, key))
            self._open.remove(key)
        return (20, 1) if key in self._recursive else self._measured.get(key, (5, 1))

    def _measure_inside(self, node: Schema, same_value: tuple[int, ...]) -> tuple[int, int]:
        own = {k: v for k, v in node.items() if k not in APPLICATORS and k not in _ADDRESSING}
        size, depth = len(_compact(own)), 1
        for steps, child in children(node):
            if steps[0] not in DEFINITIONS:
                name = str(steps[-1])
                inner = self._measure(child, name, same_value if steps[0] in IN_PLACE else ())
                size, depth = size + len(name) + 4 + inner[0], max(depth, inner[1] + 1)
        if "$ref" in node:
            name = str(node["$ref"]).rpartition("/")[2]
            inner = self._measure(self._target(node["$ref"]), name, same_value)
            size, depth = size + inner[0], max(depth, inner[1])
        _check_limits(size, depth)
        return size, depth

    def _weigh(self, node: Any, weights: dict[int, tuple[int, int] | None]) -> tuple[int, int]:
        """The size and depth of all that one value meets at `node`.

        A reference that stays is small, but a value must still fit what it leads to.
        """
        if not isinstance(node, dict):
            return 5, 1
        if id(node) not in weights:
            weights[id(node)] = None
            self._open.add(id(node))
            if len(self._open) > _LONGEST_CHAIN:
                _check_limits(0, _LONGEST_CHAIN)
            size, depth = self._measured[id(node)][0], 1
            parts = [(child, 1) for steps, child in children(node) if steps[0] in IN_PLACE]
            for part, level in parts + (
                [(self._target(node["$ref"]), 0)] if "$ref" in node else []
            ):
                inner = self._weigh(part, weights)
                counted = (
                    20 if id(part) in self._recursive else self._measured.get(id(part), inner)[0]
                )
                size, depth = size + inner[0] - counted, max(depth, inner[1] + level)
            _check_limits(size, depth)
            self._open.remove(id(node))
            weights[id(node)] = size, depth
        if (weight := weights[id(node)]) is None:
            raise SchemaError(_CIRCLE)
        return weight

    def _free_name(self, node: Schema, fallback: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]", "", str(node.get("title") or fallback)) or "root"
        return free_name(stem, {name for name, _ in self._recursive.values()})

    def _use(self, node: Any) -> Any:
        if id(node) in self._recursive:
            return {"$ref": DEFS + self._recursive[id(node)][0]}
        return self._body(node) if isinstance(node, dict) else node

    def _body(self, node: Schema, at_root: bool = False) -> Schema:
        own = {k: v for k, v in node.items() if k not in _ADDRESSING}
        if at_root and self._recursive:
            # The root's branches are spelt out too, so that every parameter is in plain sight.
            branches = {k: v for k, v in own.items() if k in IN_PLACE}
            own |= map_children({k: v for k, v in own.items() if k not in IN_PLACE}, self._use)
            own |= map_children(branches, lambda branch: self._body(branch, at_root=True))
        else:
            own = map_children(own, self._use)
        if "$ref" not in node:
            return own
        target = self._target(node["$ref"])
        if at_root and isinstance(target, dict):
            return _join(self._body(target, at_root=True), own)
        return _join(self._use(target), own)

    def _target(self, reference: Any) -> Any:
        from urllib.parse import unquote

        if not isinstance(reference, str):
            raise SchemaError(f"has a $ref that is not text: {quote(reference)}")
        address, _, fragment = unquote(reference).partition("#")
        found: Any = self._addressed(address) if address else self._root
        if found is None:
            raise SchemaError(f"refers to {quote(reference)}, and no outside $ref is ever fetched")
        if fragment and not fragment.startswith("/"):
            found = self._addressed("#" + fragment)
        found = follow_pointer(found, fragment)
        if not isinstance(found, dict | bool):
            raise SchemaError(f"refers to {quote(reference)}, which it does not hold")
        return found

    def _addressed(self, address: str) -> Schema | None:
        if self._addresses is None:
            self._addresses = {
                mark + str(node[keyword]).removesuffix("#"): node
                for _, node in nodes(self._root)
                for keyword, mark in (("$id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#"))
                if keyword in node
            }
        return self._addresses.get(address)


def _join(target: Any, beside: Schema) -> Schema:
    """One schema that means both a reference's target and the keywords beside the reference."""
    if isinstance(target, bool):
        return beside if target else {**beside, "not": {}}
    mine, theirs = beside.keys() - ANNOTATIONS, target.keys() - ANNOTATIONS
    agree = all(beside[keyword] == target[keyword] for keyword in mine & theirs)
    # `additionalProperties` and its kind change their meaning beside another's `properties`.
    if agree and not (mine & APPLICATORS and theirs & APPLICATORS):
        return {**target, **beside}
    if not isinstance(parts := beside.get("allOf", []), list):
        raise SchemaError(f"has an allOf that is not a list: {quote(parts)}")
    return {**beside, "allOf": [target, *parts]}


def _check_limits(size: int, depth: int) -> None:
    if size > MIB:
        raise SchemaError("is larger than the limit of 1 MiB, with its references expanded")
    if depth > MAX_DEPTH:
        raise SchemaError(f"is nested deeper than the limit of {MAX_DEPTH} levels")


def free_name(stem: str, taken: Container[str]) -> str:
    """`stem`, or `stem` with the first number that makes it new."""
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}{number}"
    return name
