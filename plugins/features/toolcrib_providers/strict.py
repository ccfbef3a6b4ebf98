"""Strict mode, in which the provider holds its model to the schema.

Optional becomes nullable where a provider requires every property. Nothing here has to undo
that: the executor reads `null` for an optional property as left out.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from toolcrib._base.text import quote
from toolcrib._base.values import KeyPath
from toolcrib._schema.edit import top_nodes
from toolcrib._schema.explain import DEMANDS
from toolcrib._schema.walk import (
    IMPLIED_TYPES,
    UNIONS,
    Schema,
    nodes,
    rewrite,
    stated_types,
    type_of,
)
from toolcrib_providers.limits import Strictness
from toolcrib_providers.portable import Lost, flatten

_WHOLE = 200_000  # characters
_WORDS = {
    **DEMANDS,
    "default": "default: {}",
    "format": "format: {}",
    "enum": "must be one of {}",
    "anyOf": "must fit at least one of {}",
    "oneOf": "must fit exactly one of {}",
    "allOf": "must fit all of {}",
    "prefixItems": "its items, in order, must fit {}",
}
# An escape, a class, the start of a special group, a possessive quantifier, or a character.
_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\(\?<?.|[*+?}]\+|.", re.DOTALL)
_REFUSED = re.compile(r"\(\?<?[=!>(]|[*+?}]\+|\\[1-9z]")
_REFUSED_WHEN_STRICT = re.compile(r"\(\?[^:].?|\\[AZbB]")
# Without one of its parts, each of these groups could refuse what it took before.
_CONDITIONS = (("not",), ("if", "then", "else"), ("contains", "minContains", "maxContains"))
_CONSTRAINTS = (
    *(keyword for keyword in DEMANDS if keyword != "const"),
    *("format", "if", "then", "else", "dependentRequired", "dependentSchemas"),
    *("contains", "minContains", "maxContains", "unevaluatedItems"),
)
_UNCONSTRAINED = frozenset({"type", "title", "description", "default"})
_SCALARS = ("string", "integer", "number", "boolean")
_NOT_IN_A_LITERAL = re.compile(r'["\x00-\x1f]')
_ON_PRESENCE = ("oneOf", "not", "if", "then", "else", "dependentSchemas", "maxProperties")


class NotStrict(Exception):
    """The schema cannot be strict without refusing what the tool is meant to take."""

    def __init__(self, path: KeyPath, reason: str) -> None:
        self.path = path
        self.reason = reason


class Stricter:
    """Converts one portable schema. `described` gathers the constraints that became words.

    Without `has_words` it writes no description, for a caller that only measures the result.
    """

    def __init__(self, rules: Strictness, has_words: bool = True) -> None:
        self._rules, self._has_words = rules, has_words
        self.described: list[tuple[KeyPath, str]] = []

    def root(self, schema: Schema, lost: Lost) -> Schema:
        """`lost` is what has already been taken out of the root and put into words."""
        strict = self._node(schema, ())
        self._check_presence_rules(schema, lost, ())
        if "$defs" in schema:
            bodies = schema["$defs"].items()
            strict["$defs"] = {name: self._node(body, ("$defs", name)) for name, body in bodies}
        return strict

    def _node(self, node: Any, path: KeyPath, optional: bool = False) -> Schema:
        if not isinstance(node, dict):
            raise NotStrict(path, "it takes any value" if node else "it takes no value")
        if not self._has_words and node.keys() <= _UNCONSTRAINED and node.get("type") in _SCALARS:
            return {"type": node["type"]}
        lost: Lost = []
        if "allOf" in node or (node.keys() & UNIONS and not _is_bare_union(node)):
            node, lost = flatten(node)
        strict = self._shape(node, path, lost)
        if "enum" in strict and not self._carries_enum(strict["enum"], optional):
            lost.append(("enum", strict.pop("enum")))
        if "properties" in strict:
            self._check_presence_rules(node, lost, path)
        for keyword in filter(node.__contains__, _CONSTRAINTS):
            if node[keyword] is not False:
                if "type" in strict and self._carries(keyword, node[keyword]):
                    strict[keyword] = node[keyword]
                else:
                    lost.append((keyword, node[keyword]))
        self.described += [(path, keyword) for keyword, _ in lost]
        if not self._has_words:
            return strict
        if node.get("default") is not None:
            lost.append(("default", node["default"]))
        if "description" in node:
            strict["description"] = node["description"]
        return describe(strict, (sentence(*each) for each in lost))

    def _check_presence_rules(self, node: Schema, lost: Lost, path: KeyPath) -> None:
        """A rule on which keys are there becomes words, but a model must be able to keep it."""
        rules = dict(lost) | {k: node[k] for k in _ON_PRESENCE if k in node}
        if not (rules or "dependentRequired" in node):
            return
        properties = node.get("properties", {})
        needed = [part.get("required", ()) for part in top_nodes(rules)]
        for names in (*needed, *node.get("dependentRequired", {}).values()):
            for name in names:
                if name not in properties:
                    raise NotStrict((*path, name), "only a condition declares it")
        if self._rules.all_required and rules.keys() & _ON_PRESENCE:
            for name, child in properties.items():
                if name not in node.get("required", ()) and _takes_null(child):
                    reason = "null and absent would look alike, and a rule tells them apart"
                    raise NotStrict((*path, name), reason)

    def _carries(self, keyword: str, value: Any) -> bool:
        rules = self._rules
        if keyword == "minItems" and rules.largest_min_items is not None:
            return bool(value <= rules.largest_min_items)
        if keyword == "pattern":
            return keyword in rules.keywords and is_taken(value, strict=True)
        return value in rules.formats if keyword == "format" else keyword in rules.keywords

    def _carries_enum(self, values: list[Any], optional: bool) -> bool:
        rules, texts = self._rules, [each for each in values if isinstance(each, str)]
        if rules.plain_literals and any(map(_NOT_IN_A_LITERAL.search, texts)):
            return False
        if rules.long_enum is None:
            return True
        count = len(values) + (optional and rules.all_required and None not in values)
        return count <= rules.long_enum[0] or sum(map(len, texts)) <= rules.long_enum[1]

    def _shape(self, node: Schema, path: KeyPath, lost: Lost) -> Schema:
        if "$ref" in node:
            if not self._rules.recursion:
                raise NotStrict(path, "it is recursive")
            return {"$ref": node["$ref"]}
        for keyword in UNIONS:
            if keyword in node:
                if keyword == "oneOf":
                    self.described.append((path, keyword))
                return {"anyOf": [self._node(branch, path) for branch in node[keyword]]}
        types = stated_types(node) or [t for k, t in IMPLIED_TYPES.items() if k in node][:1]
        if not types:
            raise NotStrict(path, "it takes any value")
        if "enum" in node or "const" in node:
            return _choices(node, types, path)
        strict: Schema = {"type": types[0] if len(types) == 1 else types}
        if "object" in types:
            strict |= self._object(node, path)
        if "array" in types:
            strict["items"] = self._items(node, path, lost)
        return strict

    def _object(self, node: Schema, path: KeyPath) -> Schema:
        others = node.get("additionalProperties", node.get("unevaluatedProperties"))
        properties = {k: v for k, v in node.get("properties", {}).items() if v is not False}
        # An object that lists keys and is silent about others is closed. One with none is open.
        silent = others is None and bool(properties or not path)
        if node.get("patternProperties") or not (others is False or silent):
            raise NotStrict(path, "it is an open dictionary")
        required = node.get("required", [])
        for name in required:
            if name not in properties:
                raise NotStrict((*path, name), "it is required, and has no schema")
        for name in properties if self._rules.plain_literals else ():
            if _NOT_IN_A_LITERAL.search(name):
                raise NotStrict((*path, name), "its name has a quotation mark or control character")
        strict = {
            name: self._node(child, (*path, name), optional=name not in required)
            for name, child in properties.items()
        }
        if self._rules.all_required:
            strict = {k: v if k in required else _nullable(v) for k, v in strict.items()}
            required = list(strict)
        return {"properties": strict, "required": required, "additionalProperties": False}

    def _items(self, node: Schema, path: KeyPath, lost: Lost) -> Schema:
        forms = list(node.get("prefixItems", ()))
        if node.get("maxItems", len(forms) + 1) > len(forms) or not forms:
            forms.append(node.get("items", True))
        distinct = [form for index, form in enumerate(forms) if form not in forms[:index]]
        if len(distinct) == 1:
            return self._node(distinct[0], (*path, "[]"))
        lost.append(("prefixItems", node["prefixItems"]))
        return self._node({"anyOf": distinct}, (*path, "[]"))


def _is_bare_union(node: Schema) -> bool:
    return len(node.keys() & {*UNIONS, "type", "enum", "const", "required", *IMPLIED_TYPES}) == 1


def _choices(node: Schema, types: list[str], path: KeyPath) -> Schema:
    allowed = {*types, "integer"} if "number" in types else set(types)
    offered = [node["const"]] if "const" in node else node["enum"]
    values = [value for value in offered if type_of(value) in allowed]
    if not values:
        raise NotStrict(path, "no value fits both its type and its enum")
    if any(isinstance(value, dict | list) for value in values):
        raise NotStrict(path, "its enum holds objects or arrays")
    return {"type": types[0] if len(types) == 1 else types, "enum": values}


def _takes_null(node: Any) -> bool:
    if isinstance(node, bool):
        return node
    branches = [b for keyword in UNIONS for b in node.get(keyword, ())]
    return "null" in stated_types(node) or any(map(_takes_null, branches))


def _nullable(strict: Schema) -> Schema:
    null = {"type": "null"}
    if "anyOf" in strict:
        has_null = any("null" in stated_types(branch) for branch in strict["anyOf"])
        return strict if has_null else {**strict, "anyOf": [*strict["anyOf"], null]}
    if "$ref" in strict:
        return {"anyOf": [strict, null]}
    nullable = {**strict, "type": list(dict.fromkeys([*stated_types(strict), "null"]))}
    if None not in strict.get("enum", [None]):
        nullable["enum"] = [*strict["enum"], None]
    return nullable


def measure(strict: Schema) -> dict[str, int]:
    """What providers count against their limits."""
    unions = levels = optional = 0
    names: list[str] = []
    values: list[Any] = []
    found = [(each, 0) for each in (strict, *strict.get("$defs", {}).values())]
    for node, depth in found:
        unions += "anyOf" in node or type(node.get("type")) is list
        values += node.get("enum", ())
        if "anyOf" in node:
            found += [(branch, depth) for branch in node["anyOf"]]
        if "items" in node:
            found.append((node["items"], depth + 1))
            levels = max(levels, depth + 1)
        if properties := node.get("properties"):
            found += [(child, depth + 1) for child in properties.values()]
            levels = max(levels, depth + 1)
            names += properties
            optional += len(properties.keys() - node["required"])
    literals = (*names, *strict.get("$defs", ()), *map(str, values))
    return {
        "strict tools": 1,
        "unions": unions,
        "levels": levels,
        "properties": len(names),
        "optional parameters": optional,
        "enum values": len(values),
        "characters of names and values": sum(map(len, literals)),
    }


def sentence(keyword: str, value: object) -> str:
    # A model cannot guess the rest of a list of values, or of a pattern.
    limit = _WHOLE if keyword in ("enum", "pattern") else 2000
    text = _WORDS.get(keyword, f"JSON Schema {keyword}: {{}}").format(quote(value, limit))
    return f"{text[0].upper()}{text[1:]}."


def with_words(description: object, sentences: Iterable[str]) -> str:
    return "\n".join(filter(None, [str(description or ""), " ".join(sentences)]))


def describe(node: Schema, sentences: Iterable[str]) -> Schema:
    """`node` with these sentences added to its description."""
    words = with_words(node.get("description"), sentences)
    return {**node, "description": words} if words else node


def is_taken(pattern: str, strict: bool = False) -> bool:
    """Whether OpenAI takes a pattern: Python compiles it, and it looks neither around nor back."""
    for token in _TOKEN.findall(pattern):
        if _REFUSED.fullmatch(token) or (strict and _REFUSED_WHEN_STRICT.fullmatch(token)):
            return False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of classes that a later Python may read differently
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError):
            return False
    return "(?P=" not in pattern


def refused_places(schema: Schema) -> Iterator[KeyPath]:
    """The properties that have a pattern which is not taken."""
    for steps, node in nodes(schema):
        patterns = [node.get("pattern", ""), *node.get("patternProperties", ())]
        if not all(map(is_taken, filter(None, patterns))):
            yield tuple(name for keyword, name in pairwise(steps) if keyword == "properties")


def in_words(schema: Schema) -> Schema:
    """`schema` with the patterns that are not taken in its descriptions. It takes no less."""
    return rewrite(rewrite(schema, _without_conditions), _without_patterns)


def _holds_refused(node: Schema, keyword: str) -> bool:
    return keyword in node and next(refused_places({keyword: node[keyword]}), None) is not None


def _without_conditions(node: Schema) -> Schema:
    moved = [k for group in _CONDITIONS if _holds_refused(node, group[0]) for k in group]
    if _holds_refused(node, "oneOf"):  # without their patterns, two branches may both fit
        if "anyOf" in node:
            moved.append("oneOf")
        else:
            node["anyOf"] = node.pop("oneOf")
    return describe(node, [sentence(k, node.pop(k)) for k in moved if k in node])


def _without_patterns(node: Schema) -> Schema:
    words = []
    if "pattern" in node and not is_taken(node["pattern"]):
        words.append(sentence("pattern", node.pop("pattern")))
    if not all(map(is_taken, node.get("patternProperties", ()))):
        by_pattern = node.pop("patternProperties")
        words.append(sentence("patternProperties", by_pattern))
        others = node.get("additionalProperties", node.get("unevaluatedProperties", True))
        forms = [each for each in (*by_pattern.values(), others) if each is not False]
        if forms:
            node["additionalProperties"] = True if True in forms else {"anyOf": forms}
    return describe(node, words)
