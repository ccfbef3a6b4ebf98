"""Asking whether a value fits a schema, or any part of one."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, count, islice
from operator import not_
from typing import Any, NoReturn

from toolcrib._base.frozen import FrozenJson
from toolcrib._base.values import path_text
from toolcrib._schema.patterns import budget, schema_matcher, within_budget
from toolcrib._schema.refs import DEFS, expand
from toolcrib._schema.walk import (
    UNIONS,
    Schema,
    SchemaError,
    choices,
    map_children,
    members,
    nodes,
    stated_types,
    type_of,
)

Test = Callable[[Any], bool]

_OWN_KEYWORD = "toolcrib:test"


def build_validator(expanded: Schema, keywords: dict[str, Any] | None = None) -> Test:
    """The test for an expanded schema. Formats are not asserted, as the standard has it."""
    import jsonschema_rs

    try:
        built = jsonschema_rs.Draft202012Validator(
            expanded, validate_formats=False, retriever=_fetch_nothing, keywords=keywords
        )
    except jsonschema_rs.ValidationError as error:
        place = f"at {path_text(error.instance_path)}: " if error.instance_path else ""
        cause = error.message.replace('is not a "regex"', "is no valid pattern")[:300]
        raise SchemaError(f"is not valid JSON Schema: {place}{cause}") from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(f"is not valid JSON Schema: {error}") from None
    return built.is_valid


def is_sound(expanded: Schema, frozen: FrozenJson) -> bool:
    """Whether `build_validator` takes it. `frozen` is the same schema."""
    import jsonschema_rs

    # The meta-schema is twenty times as fast, but it reads no pattern and follows no reference.
    if not (frozen.may_hold("pattern") or frozen.may_hold("$")):
        return jsonschema_rs.meta.is_valid(expanded)
    try:
        build_validator(expanded)
    except SchemaError:
        return False
    return True


def _fetch_nothing(address: str) -> NoReturn:
    raise ValueError("no outside $ref is ever fetched")


class _Keyword:
    """A keyword that Python tests. Its value in the schema is an index into `tests`."""

    def __init__(self, tests: list[Test], parent: Schema, index: int, path: object) -> None:
        self._test = tests[index]

    def validate(self, value: Any) -> None:
        try:
            if not budget.failure and self._test(value):
                return
        except Exception as error:  # under `not`, a mismatch would let the value through
            budget.failure = error
        raise ValueError("does not fit")


def _backtracks(node: Schema) -> bool:
    return any(map(schema_matcher, (node.get("pattern", ""), *node.get("patternProperties", ()))))


class Validator:
    """One schema, expanded, with a test for each of its parts built when first needed."""

    def __init__(self, schema: Schema) -> None:
        self.root = expand(schema)
        self.is_valid = self._compile(self.root)
        self._definitions: Schema = self.root.get("$defs", {})
        self._tests: dict[object, Test] = {id(self.root): self.is_valid}

    def accepts(self, node: Any, value: Any) -> bool:
        """Whether `value` fits `node`, which must be a part of `root`."""
        return node if isinstance(node, bool) else self._test(node)(value)

    def _test(self, node: Schema) -> Test:
        return self._tests.get(id(node)) or self._build(id(node), node)

    def accepts_keywords(self, node: Schema, keywords: tuple[str, ...], value: Any) -> bool:
        """Whether `value` fits these keywords of `node`, whatever the others say."""
        key = (id(node), keywords)
        test = self._tests.get(key) or self._build(key, {k: node[k] for k in keywords if k in node})
        return test(value)

    def _build(self, key: object, node: Schema) -> Test:
        # Expansion makes many equal parts. They share one test.
        content = marshal.dumps(node, 2)
        if content not in self._tests:
            whole = {**node, "$defs": self._definitions} if b"$ref" in content else node
            self._tests[content] = self._compile(whole)
        self._tests[key] = test = self._tests[content]
        return test

    def _compile(self, schema: Schema) -> Test:
        """The test for `schema`, in which the patterns that backtrack have a time limit."""
        plain = build_validator(schema)
        parts = [node for _, node in nodes(schema)]
        if not any(map(_backtracks, parts)):
            return plain
        tests: list[Test] = []
        # That keyword must hear from the validator itself which keys the patterns took.
        needs_keys = any("unevaluatedProperties" in node for node in parts)

        def limited(node: Schema) -> Schema:
            copy = map_children(node, limited)
            own: list[Test] = []
            if matches := schema_matcher(node.get("pattern", "")):
                del copy["pattern"]
                own.append(lambda value: not isinstance(value, str) or matches(value))
            if not needs_keys and any(map(schema_matcher, node.get("patternProperties", ()))):
                for keyword in ("properties", "patternProperties", "additionalProperties"):
                    copy.pop(keyword, None)
                own.append(partial(self._members_fit, node))
            for test in own:
                copy["allOf"] = [*copy.get("allOf", ()), {_OWN_KEYWORD: len(tests)}]
                tests.append(test)
            return copy

        keywords = {_OWN_KEYWORD: partial(_Keyword, tests)}
        return partial(within_budget, build_validator(limited(schema), keywords))

    def _members_fit(self, node: Schema, value: Any) -> bool:
        return not isinstance(value, dict) or next(self.misfits(node, value), None) is None

    def misfits(self, node: Schema, value: dict[str, Any] | list[Any]) -> Iterator[Any]:
        """The keys or indexes, in order, of the members that do not fit what `node` gives them."""
        rest = node.get("items") if isinstance(value, list) else None
        singly = len(node.get("prefixItems", ())) if isinstance(rest, dict) else len(value)
        for key, item in islice(members(value), singly):
            if not all(self.accepts(schema, item) for schema in self.member_schemas(node, key)):
                yield key
        if isinstance(rest, dict):  # a list may have millions, so no Python runs for those that fit
            verdicts = map(self._test(rest), islice(value, singly, None))
            yield from compress(count(singly), map(not_, verdicts))

    def resolved(self, node: Any) -> Any:
        """What `node` refers to, or else `node`."""
        if isinstance(node, dict) and "$ref" in node:
            return self._definitions[node["$ref"].removeprefix(DEFS)]
        return node

    def conjuncts(self, node: Schema, value: Any) -> Iterator[Any]:
        """The other schemas that `value` must fit because it must fit `node`."""
        if "$ref" in node:
            yield self.resolved(node)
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

    def types(self, node: Any) -> list[str]:
        """The types that `node` allows, looking through unions and references. Empty for any."""
        if not isinstance(node, dict):
            return []
        if stated := stated_types(node):
            return stated
        for keyword in UNIONS:
            each = [self.types(branch) for branch in node.get(keyword, ())]
            if each and all(each):
                return list(dict.fromkeys(name for names in each for name in names))
        parts = [self.resolved(node)] if "$ref" in node else []
        return next(filter(None, map(self.types, [*parts, *node.get("allOf", ())])), [])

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

    def properties(self, node: Any) -> Schema:
        """The properties that `node` names, with those of what it is always joined to."""
        if not isinstance(node, dict):
            return {}
        found: Schema = self.properties(self.resolved(node)) if "$ref" in node else {}
        for part in node.get("allOf", ()):
            found |= self.properties(part)
        return {**found, **node.get("properties", {})}

    def _likeness(self, branch: Schema, value: dict[str, Any]) -> tuple[int, int]:
        """How many of the branch's tags the object matches, then how many of its keys it has."""
        shared = {k: v for k, v in self.properties(branch).items() if k in value}
        tags = [k for k, v in shared.items() if choices(v)]
        return sum(1 if self.accepts(shared[k], value[k]) else -1 for k in tags), len(shared)
