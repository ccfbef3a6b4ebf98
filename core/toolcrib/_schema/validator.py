"""Asking whether a value fits a schema, or any part of one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from toolcrib._base.values import path_text
from toolcrib._schema.refs import DEFS, expand
from toolcrib._schema.walk import UNIONS, Schema, SchemaError, stated_types, type_of

Test = Callable[[Any], bool]


def build_validator(expanded: Schema) -> Test:
    """The test for an expanded schema. Formats are not asserted, as the standard has it."""
    import jsonschema_rs

    try:
        built = jsonschema_rs.Draft202012Validator(
            expanded, validate_formats=False, retriever=_fetch_nothing
        )
    except jsonschema_rs.ValidationError as error:
        place = f"at {path_text(error.instance_path)}: " if error.instance_path else ""
        raise SchemaError(f"is not valid JSON Schema: {place}{error.message[:300]}") from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(f"is not valid JSON Schema: {error}") from None
    return built.is_valid


def _fetch_nothing(address: str) -> NoReturn:
    raise ValueError("no outside $ref is ever fetched")


class Validator:
    """One schema, expanded, with a test for each of its parts built when first needed."""

    def __init__(self, schema: Schema) -> None:
        self.root = expand(schema)
        self.is_valid = build_validator(self.root)
        self._definitions: Schema = self.root.get("$defs", {})
        self._tests: dict[object, Test] = {id(self.root): self.is_valid}

    def accepts(self, node: Any, value: Any) -> bool:
        """Whether `value` fits `node`, which must be a part of `root`."""
        if isinstance(node, bool):
            return node
        return (self._tests.get(id(node)) or self._build(id(node), node))(value)

    def accepts_keywords(self, node: Schema, keywords: tuple[str, ...], value: Any) -> bool:
        """Whether `value` fits these keywords of `node`, whatever the others say."""
        key = (id(node), keywords)
        test = self._tests.get(key) or self._build(key, {k: node[k] for k in keywords if k in node})
        return test(value)

    def _build(self, key: object, node: Schema) -> Test:
        self._tests[key] = test = build_validator({**node, "$defs": self._definitions})
        return test

    def conjuncts(self, node: Schema, value: Any) -> Iterator[Any]:
        """The other schemas that `value` must fit because it must fit `node`."""
        if "$ref" in node:
            yield self._definitions[node["$ref"].removeprefix(DEFS)]
        yield from node.get("allOf", ())
        if "if" in node:
            yield node.get("then" if self.accepts(node["if"], value) else "else", True)
        if isinstance(value, dict):
            yield from (v for k, v in node.get("dependentSchemas", {}).items() if k in value)

    def member_schemas(self, node: Schema, key: str | int) -> list[Any]:
        """The schemas that `node` gives to one property of an object, or one item of a list."""
        if isinstance(key, int):
            first = node.get("prefixItems", ())
            return [first[key] if key < len(first) else node.get("items", True)]
        found = [node["properties"][key]] if key in node.get("properties", ()) else []
        for pattern, child in node.get("patternProperties", {}).items():
            if (self._tests.get(pattern) or self._build(pattern, {"pattern": pattern}))(key):
                found.append(child)
        return found or [node.get("additionalProperties", True)]

    def types(self, node: Any, depth: int = 8) -> list[str]:
        """The types that `node` allows, looking through unions and references. Empty for any."""
        if not isinstance(node, dict) or not depth:
            return []
        if stated := stated_types(node):
            return stated
        for keyword in UNIONS:
            each = [self.types(branch, depth - 1) for branch in node.get(keyword, ())]
            if each and all(each):
                return list(dict.fromkeys(name for names in each for name in names))
        inner = (self.types(part, depth - 1) for part in self.conjuncts(node, None))
        return next(filter(None, inner), [])

    def allows_type(self, node: Any, value: Any) -> bool:
        allowed, actual = self.types(node), type_of(value)
        if actual == "integer" or (actual == "number" and value.is_integer()):
            return not allowed or "integer" in allowed or "number" in allowed
        return not allowed or actual in allowed

    def likeliest(self, branches: list[Any], value: Any) -> Any | None:
        """The branch of a union that `value` was plainly meant for, though it fits none."""
        found = [b for b in branches if isinstance(b, dict) and self.allows_type(b, value)]
        if len(found) > 1 and isinstance(value, dict):
            scores = [self._likeness(branch, value) for branch in found]
            found = [b for b, score in zip(found, scores, strict=True) if score == max(scores)]
        return found[0] if len(found) == 1 else None

    def _likeness(self, branch: Schema, value: dict[str, Any]) -> tuple[int, int]:
        """How many of the branch's tags the object matches, then how many of its keys it has."""
        if "$ref" in branch:
            branch = self._definitions[branch["$ref"].removeprefix(DEFS)]
        shared = {k: v for k, v in branch.get("properties", {}).items() if k in value}
        tags = [
            k for k, v in shared.items() if isinstance(v, dict) and v.keys() & {"const", "enum"}
        ]
        return sum(1 if self.accepts(shared[k], value[k]) else -1 for k in tags), len(shared)
