"""Mending what a model sent slightly wrong, where only one reading exists and nothing is lost.

- JSON text is parsed where the schema allows no string: `"5"`, `"true"`, `"[1]"`.
- A whole number written as `5.0` becomes `5` where the schema asks for an integer.
- `null` for an optional property that is not nullable is as if it were left out.
"""

from __future__ import annotations

import re
from typing import Any

from toolcrib._base.values import NotJson, PlainCopier, parse_json
from toolcrib._schema.validator import Validator
from toolcrib._schema.walk import UNIONS, Schema, stated_types, type_of


def repair(validator: Validator, value: Any) -> Any:
    """`value` with every repair made that helps. It may still be invalid, and is not changed."""
    return _Repair(validator).mend(validator.root, value, 1)


class _Repair:
    def __init__(self, validator: Validator) -> None:
        self._validator = validator
        # Unions in a recursive schema reach one value by exponentially many ways.
        self._done: dict[tuple[int, int], tuple[Any, Any]] = {}

    def mend(self, node: Any, value: Any, level: int) -> Any:
        if not isinstance(node, dict) or not node:
            return value
        if not isinstance(value, dict | list):
            if not isinstance(value, float) and self._validator.accepts(node, value):
                return value
            return self._mend(node, value, level)
        key = (id(node), id(value))
        if key not in self._done:
            self._done[key] = (value, value)
            self._done[key] = (value, self._mend(node, value, level))
        return self._done[key][1]

    def _mend(self, node: Schema, value: Any, level: int) -> Any:
        value = _convert(value, stated_types(node), level)
        if isinstance(value, dict | list):
            value = self._members(node, value, level)
        for part in self._validator.conjuncts(node, value):
            value = self.mend(part, value, level)
        for keyword in UNIONS:
            if keyword in node:
                value = self._union(node[keyword], value, level)
        return value

    def _members(self, node: Schema, value: dict[str, Any] | list[Any], level: int) -> Any:
        mended: dict[Any, Any] = {}
        changed = False
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if item is None and self._means_absent(node, key):
                changed = True
                continue
            mended[key] = item
            for schema in self._validator.member_schemas(node, key):
                mended[key] = self.mend(schema, mended[key], level + 1)
            changed |= mended[key] is not item
        if not changed:
            return value
        return mended if isinstance(value, dict) else list(mended.values())

    def _means_absent(self, node: Schema, key: str | int) -> bool:
        return (
            key in node.get("properties", ())
            and key not in node.get("required", ())
            and not self._validator.accepts(node["properties"][key], None)
        )

    def _union(self, branches: list[Any], value: Any, level: int) -> Any:
        accepts = self._validator.accepts
        fitting = [branch for branch in branches if accepts(branch, value)]
        if fitting:
            readings = [self.mend(branch, value, level) for branch in fitting]
            return value if any(reading is value for reading in readings) else readings[0]
        if isinstance(value, str) and any(b.get("type") == "string" for b in _open(branches)):
            return value
        for branch in branches:
            if accepts(branch, mended := self.mend(branch, value, level)):
                return mended
        # Nothing fits. Mend what can be, so that the model hears only of its real mistakes.
        types = [name for branch in branches for name in self._validator.types(branch)]
        value = _convert(value, types, level)
        return self.mend(self._validator.likeliest(branches, value), value, level)


def _open(branches: list[Any]) -> list[Schema]:
    """The branches that are not a mere list of values."""
    return [b for b in branches if isinstance(b, dict) and not b.keys() & {"enum", "const"}]


def _convert(value: Any, types: list[str], level: int) -> Any:
    if isinstance(value, str) and types and "string" not in types:
        return _from_text(value, types, level)
    if isinstance(value, float) and "integer" in types and "number" not in types:
        return int(value) if value.is_integer() else value
    return value


def _from_text(text: str, types: list[str], level: int) -> Any:
    bare = text.strip()
    if "boolean" in types and bare.lower() in ("true", "false"):
        return bare.lower() == "true"
    if "integer" in types and (whole := re.fullmatch(r"(-?(?:0|[1-9][0-9]{0,99}))(\.0+)?", bare)):
        return int(whole[1])
    try:
        parsed = PlainCopier().copy(parse_json(bare), level)
    except NotJson:
        return text
    kind = type_of(parsed)
    return parsed if kind in types or (kind == "integer" and "number" in types) else text
