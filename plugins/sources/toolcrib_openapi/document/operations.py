"""A document's operations: where each is served, how callers sign in, and what it answers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toolcrib_openapi.document.bodies import Bodies, swagger_body
from toolcrib_openapi.document.bundling import Bundler
from toolcrib_openapi.document.keywords import types_of
from toolcrib_openapi.document.media_types import JSON, kind_of, well_formed
from toolcrib_openapi.document.parameters import read_parameters, read_path_key, with_distinct_keys
from toolcrib_openapi.document.references import (
    References,
    Unusable,
    is_true,
    listed,
    mapping,
    text,
)
from toolcrib_openapi.document.schemas import Schemas
from toolcrib_openapi.media import essence
from toolcrib_openapi.operation import Json, Operation, Scheme

_LEVELS = (6, 4, 3, 2, 1, 0)
_MOST_PARTS = 500
Shape = tuple[Json, int]  # with the number of its parts
_ANY: Shape = ({}, 1)
_LONGEST_DESCRIPTION = 4000
_DJANGO_WRITE = re.compile(r"[a-z0-9_-]+_(create|update)(_[0-9]+)?")
_UNDESCRIBED_BODY: Json = {
    "description": "The fields to send, if any. The API does not describe them.",
    "content": {JSON: {"schema": {"type": "object"}}},
}


@dataclass(frozen=True)
class Entry:
    """An operation as the document has it."""

    method: str
    key: str
    item: Json  # what its path says for all its methods
    node: Json

    @property
    def tags(self) -> list[str]:
        return [tag for tag in map(text, listed(self.node.get("tags"))) if tag]


class OperationReader:
    """Reads the operations of one document, which share what their schemas have in common."""

    def __init__(
        self, references: References, schemes: dict[str, Scheme], entries: list[Entry]
    ) -> None:
        self._entries = entries
        self._references = references
        self._root = references.root
        self._schemes = set(schemes.values())
        self._schemas = Schemas(references)
        self._bundler = Bundler(self._schemas)
        self._bodies = Bodies(references, self._schemas, self._bundler)
        self._responses = Responses(references)

    def read(self, entry: Entry, name: str) -> Operation:
        node = entry.node
        declared = self._declared(entry)
        in_path = [text(x.get("name")) for x in declared if text(x.get("in")).lower() == "path"]
        key = read_path_key(entry.key, in_path)
        arguments, fixed_query = read_parameters(
            declared, key, self._schemas, self._schemes, swagger="swagger" in self._root
        )
        arguments = with_distinct_keys(arguments, ())
        accept, response = self._responses.read(node, self._media_types(node, "produces"))
        request = self._request(node, declared)
        if not (request or response) and _is_undescribed_write(entry):
            request = _UNDESCRIBED_BODY
        is_partial = entry.method == "PATCH" and bool(self._named(request) & self._whole_bodies)
        body = self._bodies.read(request, {a.parameter.key for a in arguments}, is_partial)
        if body and body.body.key:
            arguments = with_distinct_keys(arguments, [body.body.key])
        more = body.schema if body else {}
        properties = {each.parameter.key: each.schema for each in arguments}
        required = [each.parameter.key for each in arguments if each.required]
        schema = {"type": "object", "additionalProperties": False} | more
        schema["properties"] = properties | more.get("properties", {})
        schema["required"] = required + more.get("required", [])
        if not schema["required"]:
            del schema["required"]
        return Operation(
            name=name,
            description=_description(node) or _description(entry.item) or _label(entry),
            category=next(iter(entry.tags), None),
            method=entry.method,
            path=key.template,
            schema=self._bundler.bundle(schema),
            parameters=tuple(each.parameter for each in arguments),
            fixed_query=fixed_query,
            body=body.body if body else None,
            accept=accept,
            security=read_security(node.get("security", self._root.get("security"))),
            server=first_server(node) or first_server(entry.item),
            deprecated=is_true(node.get("deprecated")),
            response=response,
        )

    @cached_property
    def _whole_bodies(self) -> set[int]:
        """The named schemas that a POST or PUT takes. What they require is not for a PATCH."""
        found: set[int] = set()
        for entry in self._entries:
            if entry.method in ("POST", "PUT"):
                with suppress(Unusable, RecursionError):
                    found |= self._named(self._request(entry.node, self._declared(entry)))
        return found

    def _named(self, request: Json) -> set[int]:
        """The identity of each schema that a request's body refers to."""
        found = set()
        for given in mapping(request.get("content")).values():
            if isinstance(reference := mapping(mapping(given).get("schema")).get("$ref"), str):
                with suppress(Unusable):
                    found.add(id(self._references.target(reference)))
        return found

    def _declared(self, entry: Entry) -> list[Json]:
        return [*self._parameters(entry.item), *self._parameters(entry.node)]

    def _parameters(self, node: Json) -> list[Json]:
        given = node.get("parameters") or []
        if isinstance(reference := mapping(given).get("$ref"), str):
            given = self._references.target(reference)
        if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
            raise Unusable('its "parameters" are not a list of objects')
        return [self._references.follow(each) for each in given]

    def _request(self, node: Json, declared: list[Json]) -> Json:
        request = self._references.follow(node.get("requestBody"))
        return request or swagger_body(declared, self._media_types(node, "consumes"))

    def _media_types(self, node: Json, key: str) -> list[str]:
        return well_formed(listed(node.get(key, self._root.get(key))))


def _is_undescribed_write(entry: Entry) -> bool:
    """Whether it is what Django REST's generators write for a view that has no serializer."""
    responses = mapping(entry.node.get("responses"))
    if entry.method not in ("POST", "PUT", "PATCH") or "204" in responses:
        return False
    is_blank = mapping(responses.get("200")).get("description") == "No response body"
    return is_blank or bool(_DJANGO_WRITE.fullmatch(text(entry.node.get("operationId"))))


def _label(entry: Entry) -> str:
    return text(f"{entry.method} {entry.key}")


def _description(node: Json) -> str:
    summary, more = text(node.get("summary")), text(node.get("description"), _LONGEST_DESCRIPTION)
    if more.lower().startswith(summary.lower().rstrip(".")):
        return more or summary
    return f"{summary}\n\n{more}".strip()


def first_server(node: Json) -> str | None:
    """The first of a node's `servers`, with the default of each variable."""
    server = mapping(next(iter(listed(node.get("servers"))), None))

    def default(found: re.Match[str]) -> str:
        variable = mapping(mapping(server.get("variables")).get(found[1]))
        return text(variable["default"]) if "default" in variable else found[0]

    return re.sub(r"\{([^{}]+)\}", default, text(server.get("url"))) or None


def swagger_server(root: Json, fetched: bool) -> str | None:
    """The address that 2.0 gives in three parts."""
    host, base = text(root.get("host")).rstrip("/"), text(root.get("basePath"))
    base = base and "/" + base.lstrip("/")
    if not host or "://" in host:
        return host + base or None
    schemes = listed(root.get("schemes"))
    if not schemes and fetched:
        return f"//{host}{base}"
    return f"{'http' if 'http' in schemes and 'https' not in schemes else 'https'}://{host}{base}"


def read_schemes(references: References) -> dict[str, Scheme]:
    root, schemes = references.root, {}
    try:
        components = references.follow(root.get("components"))
        given = references.follow(
            root.get("securityDefinitions") or components.get("securitySchemes")
        )
    except Unusable:
        return {}
    for name, node in given.items():
        try:
            schemes[name] = _scheme(references.follow(node))
        except Unusable:
            schemes[name] = Scheme("unsupported")
    return schemes


def _scheme(node: Json) -> Scheme:
    kind = text(node.get("type")).lower()
    place: Any = text(node.get("in")).lower()
    if kind == "apikey" and place in ("header", "query", "cookie") and text(node.get("name")):
        return Scheme("api_key", place, text(node["name"]))
    if kind == "http":
        kind = text(node.get("scheme")).lower()
    if kind == "basic":
        return Scheme("basic")
    if kind == "openidconnect":
        return Scheme("bearer", is_oauth=True, discovery_url=text(node.get("openIdConnectUrl")))
    if kind == "oauth2":
        flow = mapping(mapping(node.get("flows")).get("clientCredentials"))
        flow = node if node.get("flow") == "application" else flow  # as 2.0 has it
        return Scheme("bearer", is_oauth=True, token_url=text(flow.get("tokenUrl")))
    return Scheme("bearer" if kind == "bearer" else "unsupported")


def read_security(given: Any) -> tuple[tuple[str, ...], ...] | None:
    """The alternatives of a `security` list, each with the schemes that it needs together."""
    if given is None:
        return None
    return tuple(
        (each,) if isinstance(each, str) else tuple(mapping(each)) for each in listed(given)
    )


class Responses:
    def __init__(self, references: References) -> None:
        self._references = references
        self._shapes: dict[tuple[str, int], Shape] = {}

    def read(self, operation: Json, produces: list[str]) -> tuple[tuple[str, ...], Json | None]:
        """The media types to accept, JSON first, and the shape of the result if it is known."""
        responses = mapping(operation.get("responses"))
        codes = [code for code in responses if code.startswith("2")]
        accept, schemas = list(produces), list[Any]()
        for code in codes or ["default"]:
            try:
                response = self._references.follow(responses.get(code))
            except Unusable:  # a response is only a hint
                schemas.append({})
                continue
            content = mapping(response.get("content"))
            accept += well_formed(content)
            if "schema" in response:
                content = dict.fromkeys(produces or [JSON], response)
            found = [v for k, v in content.items() if kind_of(k) == "json" or essence(k) == "*/*"]
            # With no success documented, the default may well describe an error.
            if found and codes:
                schemas.append(mapping(found[0]).get("schema"))
        ordered = sorted(dict.fromkeys(accept), key=lambda each: kind_of(each) != "json")
        for levels in _LEVELS if schemas else ():
            shape, parts = _union([self._shape(each, levels) for each in schemas])
            if parts <= _MOST_PARTS:
                return tuple(ordered), shape or None
        return tuple(ordered), None

    def _shape(self, node: Any, levels: int) -> Shape:
        if not isinstance(node, dict) or node.get("type") == "file":
            return _ANY
        parts = [self._own(node, levels)]
        if isinstance(reference := node.get("$ref"), str):
            parts.append(self._referred(reference, levels))
        if "allOf" in node:
            parts += [self._shape(part, levels) for part in listed(node["allOf"])]
        if branches := node.get("oneOf") or node.get("anyOf"):
            parts.append(_union([self._shape(each, levels) for each in listed(branches)]))
        return parts[0] if len(parts) == 1 else _joined(parts)

    def _referred(self, reference: str, levels: int) -> Shape:
        if (key := (reference, levels)) not in self._shapes:
            self._shapes[key] = _ANY  # what it is while it is being read, or if it cannot be
            with suppress(Unusable):
                self._shapes[key] = self._shape(self._references.target(reference), levels)
        return self._shapes[key]

    def _own(self, node: Json, levels: int) -> Shape:
        types = types_of(node)
        shape: Json = {"type": types[0] if len(types) == 1 else types} if types else {}
        size = 1
        if levels and (fields := mapping(node.get("properties"))) and not _takes_others(node):
            inner = {name: self._shape(child, levels - 1) for name, child in fields.items()}
            shape["properties"] = {name: each for name, (each, _) in inner.items()}
            size += sum(parts for _, parts in inner.values())
        if levels and "items" in node:
            shape["items"], parts = self._shape(node["items"], levels - 1)
            size += parts
        return shape, size


def _takes_others(node: Json) -> bool:
    """Whether an object has fields that it does not list, any of which a caller may select."""
    return node.get("additionalProperties", False) is not False or "patternProperties" in node


def _union(branches: list[Shape]) -> Shape:
    if len(branches) == 1:
        return branches[0]
    if not all(shape for shape, _ in branches):
        return _ANY
    return {"anyOf": [shape for shape, _ in branches]}, sum(size for _, size in branches)


def _joined(parts: list[Shape]) -> Shape:
    """The shape of a value that has all of these shapes."""
    known = [part for part in parts if part[0]]
    if len(known) < 2:
        return known[0] if known else _ANY
    size = sum(each for _, each in known)
    if size > 20 * _MOST_PARTS:
        return {}, size
    joined: Json = {}
    for shape, _ in known:
        joined = _both(joined, shape)
    return joined, size


def _both(first: Json, second: Json) -> Json:
    both = first | second
    if "properties" in first and "properties" in second:
        mine = first["properties"]
        theirs = {k: _both(mine[k], v) if k in mine else v for k, v in second["properties"].items()}
        both["properties"] = mine | theirs
    if "anyOf" in first and "anyOf" in second:
        both["anyOf"] = first["anyOf"] + second["anyOf"]
    return both
