"""Walking a schema by its structure.

A property named like a keyword, or a value under `default`, `enum` or `const`, is never taken
for a schema.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse
from typing import Any

from toolcrib._base.values import KeyPath

Schema = dict[str, Any]

DEFINITIONS = ("$defs", "definitions")
UNIONS = ("anyOf", "oneOf")
NUMBER_TYPES = frozenset({"integer", "number"})
# The type that a keyword suggests, for a node that states none.
IMPLIED_TYPES = {"properties": "object", "items": "array"}
# Keywords whose subschemas speak of the same value as their parent.
IN_PLACE = frozenset({"allOf", *UNIONS, "not", "if", "then", "else", "dependentSchemas"})
# Keywords whose value maps names to subschemas.
SCHEMAS_BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", *DEFINITIONS})
APPLICATORS = (
    IN_PLACE
    | SCHEMAS_BY_NAME
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"}
)
ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
)


class SchemaError(ValueError):
    """A schema cannot be used. The message completes "its schema …"."""


def children(node: Schema) -> Iterator[tuple[KeyPath, Schema]]:
    """The subschemas directly inside `node`, each with the steps that lead to it."""
    for keyword, value in node.items():
        if keyword not in APPLICATORS:
            continue
        if isinstance(value, list):
            yield from (((keyword, i), v) for i, v in enumerate(value) if isinstance(v, dict))
        elif isinstance(value, dict) and keyword in SCHEMAS_BY_NAME:
            yield from (((keyword, k), v) for k, v in value.items() if isinstance(v, dict))
        elif isinstance(value, dict):
            yield (keyword,), value


def nodes(node: Schema, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Schema]]:
    """`node` and every subschema in it, parents first."""
    yield path, node
    for steps, child in children(node):
        yield from nodes(child, path + steps)


def all_nodes(root: Schema) -> list[Schema]:
    """`root` and every subschema in it, level by level. Without paths it is much the quicker."""
    found = [root]
    for node in filterfalse(APPLICATORS.isdisjoint, found):
        for keyword in node:
            if keyword not in APPLICATORS:
                continue
            value = node[keyword]
            inside: Iterable[Any]
            if isinstance(value, dict):
                inside = value.values() if keyword in SCHEMAS_BY_NAME else (value,)
            else:
                inside = value if isinstance(value, list) else ()
            for child in inside:
                if isinstance(child, dict):
                    found.append(child)
    return found


def map_children(node: Schema, change: Callable[[Schema], Any]) -> Schema:
    """A copy of `node` with `change` applied to each subschema directly inside it."""
    copy = dict(node)
    for steps, child in children(node):
        keyword = str(steps[0])
        if len(steps) == 1:
            copy[keyword] = change(child)
            continue
        if copy[keyword] is node[keyword]:
            copy[keyword] = node[keyword].copy()
        copy[keyword][steps[1]] = change(child)
    return copy


def rewrite(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Apply `change` to a copy of every node, children first. It may alter what it is given."""
    return change(map_children(node, lambda child: rewrite(child, change)))


def follow_pointer(root: object, pointer: str) -> Any:
    """What a JSON pointer such as `/$defs/a~1b` leads to, or None."""
    for step in pointer.split("/")[1:]:
        if isinstance(root, list):
            root = {str(index): item for index, item in enumerate(root)}
        key = step.replace("~1", "/").replace("~0", "~")
        root = root.get(key) if isinstance(root, dict) else None
    return root


def type_of(value: Any) -> str:
    """The narrowest JSON Schema type of a plain value."""
    return _TYPES[type(value)]


_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def stated_types(node: Any) -> list[str]:
    """The types that a node's own `type`, `enum` or `const` allows. Empty if it names none."""
    if not isinstance(node, dict):
        return []
    if "type" in node:
        return list(node["type"]) if isinstance(node["type"], list) else [node["type"]]
    return list(dict.fromkeys(map(type_of, choices(node))))


def choices(node: Any) -> list[Any]:
    """The values that a node's own `const` or `enum` lists. Empty if it has neither."""
    if not isinstance(node, dict):
        return []
    return [node["const"]] if "const" in node else node.get("enum", [])


def members(value: dict[str, Any] | list[Any]) -> Iterable[tuple[Any, Any]]:
    """An object's keys or a list's indexes, each with its value."""
    return value.items() if isinstance(value, dict) else enumerate(value)
