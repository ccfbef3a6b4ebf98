"""Making a tool's schema stand alone, within a size that suits a prompt."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from toolcrib_openapi.document.references import Unusable
from toolcrib_openapi.document.schemas import DEFS, Schemas
from toolcrib_openapi.operation import Json

_WHOLE_BYTES = 150_000  # with references expanded; a larger schema is loosened
_LOOSENED_BYTES = 50_000
_MOST_BYTES = 900_000
_DEEPEST = 30
_WORTH_SHARING = 400
_BY_NAME = ("properties", "patternProperties")
_LISTS = ("anyOf", "prefixItems")
_SINGLE = ("items", "additionalProperties")
_NESTING = frozenset({*_BY_NAME, *_LISTS, *_SINGLE})
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode


@dataclass(frozen=True)
class _Outline:
    """A schema without its read-only fields, and what is known of it short of its references."""

    schema: Json
    size: int
    depth: int
    links: list[tuple[str, int]]  # each with the level at which it stands


class _TooLarge(Exception):
    pass


class Bundler:
    """Inlines references, keeps shared and circular ones in `$defs`, and loosens what is deep."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._outlines: dict[str, _Outline] = {}
        self._cuts: dict[tuple[str, int], tuple[Json, int]] = {}

    def bundle(self, schema: Json) -> Json:
        root = self._outline(schema)
        try:
            shared = self._shared(root)
        except _TooLarge:
            return self._loosened(root.schema)
        if not root.links:
            return root.schema

        def inline(node: Json) -> Json:
            if "$ref" in node and node["$ref"] not in shared:
                notes = {key: value for key, value in node.items() if key != "$ref"}
                return inline(self._defined(node["$ref"]).schema) | notes
            return _map_children(node, inline)

        defs = {link.removeprefix(DEFS): inline(self._defined(link).schema) for link in shared}
        return inline(root.schema) | ({"$defs": defs} if defs else {})

    def _shared(self, root: _Outline) -> list[str]:
        """The links that stay references. It unfolds every path, as no expansion can do worse."""
        circular: set[str] = set()
        reached: dict[str, _Outline] = {}
        total = 0

        def unfold(outline: _Outline, level: int, above: tuple[str, ...]) -> None:
            nonlocal total
            total += outline.size
            if total > _WHOLE_BYTES or level + outline.depth > _DEEPEST:
                raise _TooLarge
            for link, inner in outline.links:
                if link not in above:
                    reached[link] = self._defined(link)
                    unfold(reached[link], level + inner, (*above, link))
                else:
                    circular.add(link)

        unfold(root, 0, ())
        if total * (len(circular) + 1) > _MOST_BYTES or any(map(self._is_own_branch, circular)):
            raise _TooLarge
        uses = Counter(link for each in (root, *reached.values()) for link, _ in each.links)
        return [
            link
            for link, outline in reached.items()
            if link in circular or (uses[link] > 1 and outline.size > _WORTH_SHARING)
        ]

    def _is_own_branch(self, link: str) -> bool:
        """Whether it leads back to a schema through unions alone, which no validator can follow."""

        def loops(node: Json, above: tuple[str, ...]) -> bool:
            if (inner := node.get("$ref")) is not None:
                return inner in above or loops(self._defined(inner).schema, (*above, inner))
            return any(loops(branch, above) for branch in node.get("anyOf", ()))

        return loops({"$ref": link}, ())

    def _defined(self, link: str) -> _Outline:
        if link not in self._outlines:
            self._outlines[link] = self._outline(self._schemas.definition(link))
        return self._outlines[link]

    def _outline(self, schema: Json) -> _Outline:
        links, depth = [], 0

        def visit(node: Json, level: int) -> Json:
            nonlocal depth
            depth = max(depth, level)
            if "$ref" in node:
                links.append((node["$ref"], level))
            if "readOnly" in node:
                node = {key: value for key, value in node.items() if key != "readOnly"}
            if _NESTING.isdisjoint(node):
                return node
            return _map_children(self.writable(node), lambda child: visit(child, level + 1))

        schema = visit(schema, 0)
        return _Outline(schema, len(_compact(schema).encode()), depth, links)

    def writable(self, node: Json) -> Json:
        """`node` without the fields that only the server may set."""
        fields = node.get("properties", {})
        gone = {
            name for name, child in fields.items() if "readOnly" in self._schemas.resolved(child)
        }
        if not gone:
            return node
        node = node | {"properties": {k: v for k, v in fields.items() if k not in gone}}
        if required := [name for name in node.pop("required", ()) if name not in gone]:
            node["required"] = required
        return node

    def _loosened(self, root: Json) -> Json:
        """As many levels as fit. Below them, a value has only its type and description."""
        best, size = self._cut(root, 1)
        if size > _MOST_BYTES:
            raise Unusable("its arguments alone are larger than the limit on a tool's schema")
        for levels in range(2, _DEEPEST // 2):
            deeper, size = self._cut(root, levels)
            if size > (_WHOLE_BYTES if levels == 2 else _LOOSENED_BYTES):
                break
            best = deeper
        return best

    def _cut(self, node: Json, levels: int) -> tuple[Json, int]:
        if (link := node.get("$ref")) is not None:
            if (link, levels) not in self._cuts:
                self._cuts[link, levels] = self._cut(self._defined(link).schema, levels)
            target, size = self._cuts[link, levels]
            notes = {key: value for key, value in node.items() if key != "$ref"}
            return target | notes, size + len(_compact(notes).encode())
        own = {key: value for key, value in node.items() if key not in _NESTING}
        sizes = [len(_compact(own).encode())]
        if not levels:
            return own, sizes[0]

        def cut(child: Json) -> Json:
            child, size = self._cut(child, levels - 1)
            sizes.append(size + 20)
            return child

        names = (name for keyword in _BY_NAME for name in node.get(keyword, ()))
        return _map_children(node, cut), sum(sizes) + sum(map(len, names))


def _map_children(node: Json, change: Callable[[Json], Json]) -> Json:
    if _NESTING.isdisjoint(node):
        return node
    copy = dict(node)
    for keyword, value in node.items():
        if keyword in _BY_NAME:
            copy[keyword] = {name: change(child) for name, child in value.items()}
        elif keyword in _LISTS:
            copy[keyword] = [change(child) for child in value]
        elif keyword in _SINGLE and isinstance(value, dict):
            copy[keyword] = change(value)
    return copy
