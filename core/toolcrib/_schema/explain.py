"""Saying what is wrong with a value, in words from which a model can get it right."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from toolcrib._base.text import listing, nearest, quote
from toolcrib._base.values import Path
from toolcrib._schema.validator import Validator
from toolcrib._schema.walk import ANNOTATIONS, UNIONS, Schema

Mistake = tuple[Path, str]

_TYPE_NAMES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
DEMANDS = {
    "const": "must be {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "pattern": "must match the pattern {}",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "uniqueItems": "must have no item twice",
    "minProperties": "must have at least {} keys",
    "maxProperties": "must have at most {} keys",
    "propertyNames": "must have only keys that fit {}",
    "not": "must not fit {}",
}


class Explainer:
    """Finds the mistakes in values of one schema. It never mentions the `concealed` top keys."""

    def __init__(self, validator: Validator, concealed: Collection[str] = ()) -> None:
        self._validator = validator
        self._concealed = concealed

    def mistakes(self, node: Any, value: Any, path: Path = ()) -> Iterator[Mistake]:
        if self._validator.accepts(node, value):
            return
        if node is False:
            yield path, "is not allowed here; leave it out"
            return
        found = False
        for mistake in self._each(node, value, path):
            found = True
            yield mistake
        if not found:
            rules = {k: v for k, v in node.items() if k not in ANNOTATIONS and k != "$defs"}
            if not path:
                rules = {k: v for k, v in rules.items() if k not in ("properties", "required")}
            yield path, f"must fit the schema {quote(rules, 600)}"

    def _each(self, node: Schema, value: Any, path: Path) -> Iterator[Mistake]:
        validator = self._validator
        if not validator.allows_type(node, value):
            yield path, f"must be {self._expected(node)}; got {_shown(value)}"
            return
        if "enum" in node and not validator.accepts_keywords(node, ("enum",), value):
            yield path, f"must be one of {listing(node['enum'], 50)}; got {_shown(value)}"
        elif not validator.accepts_keywords(node, ("type",), value):
            yield path, f"must be {self._expected(node)}; got {_shown(value)}"
        for keyword, demand in DEMANDS.items():
            if keyword in node and not validator.accepts_keywords(node, (keyword,), value):
                yield path, f"{demand.format(quote(node[keyword]))}; got {_shown(value)}"
        if isinstance(value, dict):
            yield from self._missing(node, value, path)
        if isinstance(value, dict | list):
            yield from self._members(node, value, path)
        for part in validator.conjuncts(node, value):
            yield from self.mistakes(part, value, path)
        for keyword in UNIONS:
            if keyword in node and not validator.accepts_keywords(node, (keyword,), value):
                yield from self._union(node[keyword], value, path)

    def _missing(self, node: Schema, value: dict[str, Any], path: Path) -> Iterator[Mistake]:
        for key in node.get("required", ()):
            if key not in value:
                expected = self._expected(node.get("properties", {}).get(key))
                yield (*path, key), f"is required; send {expected}"
        for key, others in node.get("dependentRequired", {}).items():
            if key in value:
                shown = path or key not in self._concealed
                reason = f"is required together with {quote(key)}" if shown else "is required"
                yield from (((*path, other), reason) for other in others if other not in value)

    def _members(self, node: Schema, value: Any, path: Path) -> Iterator[Mistake]:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            for schema in self._validator.member_schemas(node, key):
                if schema is False and isinstance(key, str):
                    yield self.unknown_key(node, key, path)
                else:
                    yield from self.mistakes(schema, item, (*path, key))

    def unknown_key(self, node: Schema, key: str, path: Path = ()) -> Mistake:
        known = [
            name
            for name, schema in node.get("properties", {}).items()
            if schema is not False and (path or name not in self._concealed)
        ]
        if near := nearest(key, known):
            advice = f"did you mean {quote(near)}?"
        else:
            advice = f"the keys are {listing(known)}" if known else "leave it out"
        return (*path, key), f"unknown key; {advice}"

    def _union(self, branches: list[Any], value: Any, path: Path) -> Iterator[Mistake]:
        forms = " or ".join(quote(branch, 300) for branch in branches[:8])
        if any(self._validator.accepts(branch, value) for branch in branches):
            yield path, f"must fit exactly one of these, and fits several: {forms}"
        elif (meant := self._validator.likeliest(branches, value)) is not None:
            yield from self.mistakes(meant, value, path)
        else:
            yield path, f"must fit one of these: {forms}; got {_shown(value)}"

    def _expected(self, node: Any) -> str:
        if isinstance(node, dict) and node.get("enum") and node.get("type") != "array":
            return f"one of {listing(node['enum'], 50)}"
        return " or ".join(_TYPE_NAMES[name] for name in self._validator.types(node)) or "a value"


def _shown(value: Any) -> str:
    """Containers are only named: they may be huge, and the top one holds the pins."""
    if isinstance(value, list):
        return f"an array of {len(value)}"
    return "an object" if isinstance(value, dict) else quote(value, 80)
