"""The rewrites that every provider's ordinary mode needs.

A node's `allOf`, `anyOf` and `oneOf` are folded into the node itself. What comes out accepts all
that the original does, and perhaps more. The difference is returned, to be put into words.
"""

from __future__ import annotations

from typing import Any

from toolcrib._base.frozen import FrozenJson, copy_json
from toolcrib._schema.refs import thaw_expanded
from toolcrib._schema.walk import ANNOTATIONS, UNIONS, Schema, all_nodes

_NOT_AT_ROOT = ("not", "enum", "const")
Lost = list[tuple[str, Any]]

_MERGED = ("properties", "required")


def portable(schema: FrozenJson) -> tuple[Schema, Lost]:
    """A plain object at the root, no reference but for recursion, and `items` for every array."""
    root = thaw_expanded(schema)
    lost: Lost = []
    if not root.keys().isdisjoint(("allOf", *UNIONS, *_NOT_AT_ROOT)):
        root, lost = flatten(root)
        lost += [(keyword, root.pop(keyword)) for keyword in _NOT_AT_ROOT if keyword in root]
        lost = copy_json(lost)  # it may share subschemas with the root, which is changed in place
    root["type"] = "object"
    root.setdefault("properties", {})
    _spell_out(root)
    return root, lost


def _spell_out(root: Schema) -> None:
    for node in all_nodes(root):
        stated = node.get("type")
        if stated == "array" or (type(stated) is list and "array" in stated):
            if node.get("items") is False:
                most = len(node.get("prefixItems", ()))
                node["maxItems"] = min(most, node.get("maxItems", most))
            if not isinstance(node.get("items"), dict):
                node["items"] = {}
        if "properties" in node and True in node["properties"].values():
            node["properties"] = {k: {} if v is True else v for k, v in node["properties"].items()}
        if "$ref" in node and len(node) > 1:  # OpenAI and Gemini take nothing beside a reference
            keyword = "allOf" if "anyOf" in node else "anyOf"
            node[keyword] = [{"$ref": node.pop("$ref")}, *node.get(keyword, ())]


def flatten(node: Schema) -> tuple[Schema, Lost]:
    flat = {k: v for k, v in node.items() if k != "allOf" and k not in UNIONS}
    lost: Lost = []
    for part in node.get("allOf", ()):
        if part is False:
            lost.append(("not", {}))
        elif part is not True:
            inner, inner_lost = flatten(part)
            lost += inner_lost
            _intersect(flat, inner, lost)
    for keyword in UNIONS:
        if keyword in node:
            _unite(
                flat,
                [flatten(b)[0] if b is not True else {} for b in node[keyword] if b is not False],
            )
            lost.append((keyword, [_outline(branch) for branch in node[keyword]]))
    return flat, lost


def _intersect(flat: Schema, part: Schema, lost: Lost) -> None:
    for name, child in part.get("properties", {}).items():
        known = flat.get("properties", {}).get(name, child)
        both = child if known == child else {"allOf": [known, child]}
        flat["properties"] = {**flat.get("properties", {}), name: both}
    _require(flat, part.get("required", ()))
    for keyword, value in part.items():
        if keyword == "$ref":
            lost.append(("allOf", [{"$ref": value}]))
        elif keyword not in _MERGED:
            agrees = flat.setdefault(keyword, value) == value
            if not agrees and keyword not in ANNOTATIONS:
                lost.append((keyword, value))


def _unite(flat: Schema, branches: list[Schema]) -> None:
    if not branches:
        return
    forms: dict[str, list[Any]] = {}
    for branch in branches if flat.get("additionalProperties") is not False else ():
        for name, child in branch.get("properties", {}).items():
            if name not in flat.get("properties", ()) and child not in forms.setdefault(name, []):
                forms[name].append(child)
    if forms:
        added = {
            name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()
        }
        flat["properties"] = {**flat.get("properties", {}), **added}
    first, *others = (branch.get("required", ()) for branch in branches)
    _require(flat, [name for name in first if all(name in other for other in others)])
    if any(branch.get("additionalProperties") or "$ref" in branch for branch in branches):
        flat.setdefault("additionalProperties", True)


def _require(flat: Schema, names: Any) -> None:
    if names:
        flat["required"] = list(dict.fromkeys([*flat.get("required", ()), *names]))


def _outline(branch: Any) -> Any:
    """A branch without the prose, which the merged properties carry already."""
    if not isinstance(branch, dict):
        return branch
    outline = {k: v for k, v in branch.items() if k not in ANNOTATIONS}
    if "properties" in outline:
        outline["properties"] = {k: _outline(v) for k, v in outline["properties"].items()}
    return outline
