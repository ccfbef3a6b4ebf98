"""JSON Schemas by chance, sound and not, and values that are likely to fit them."""

from support.mutators import NUMBERS, TEXTS, damaged_tree, nested, odd_value

NAMES = ["a", "b", "c", "type", "properties", "$ref", "a b", "é", ""]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
PLAIN = [["", "x", "aa", "5", "true", "[1]", "{}", "null"], [0, 1, 5, 5.0, 0.5, True, False, None]]
_REFS = ["#", "#/$defs/one", "#/$defs/two", "#/properties/a"]
_BAD_REFS = ["", "#/", "#/$defs", "#/required", "#/$defs/none", "#/properties", "#x", "%", "a.json"]
_REGEXES = ["^a+$", "x", "^[0-9]", "^(a+)+$"]
KEYWORDS = [
    *("type", "enum", "const", "properties", "required", "items", "prefixItems", "anyOf", "oneOf"),
    *("allOf", "not", "if", "then", "else", "$ref", "$defs", "definitions", "$id", "$anchor"),
    *("$schema", "$dynamicRef", "pattern", "patternProperties", "additionalProperties", "title"),
    *("dependencies", "dependentRequired", "dependentSchemas", "description", "default", "format"),
    *("minimum", "maxItems", "minItems", "multipleOf", "minProperties", "nullable", "examples"),
    *("propertyNames", "unevaluatedProperties", "additionalItems", "contains", "contentSchema"),
]
SCHEMA_PARTS = [
    TEXTS,
    NUMBERS,
    [True, False, None, {}, []],
    TYPES,
    _REFS + _BAD_REFS,
    ["(", "[z-a]"],
]


def random_schema(random):
    """For a tool's parameters. Nearly all are valid; a few have references in a circle."""
    root = {"type": "object", "properties": {"a": _node(random, 1), **_properties(random, 1)}}
    root["$defs"] = {"one": _node(random, 2), "two": {"properties": _properties(random, 2)}}
    for _ in range(random.randrange(3)):
        root |= random.choice((_of_objects, _in_place))(random, 1)
    return root


def malformed_schema(random):
    return damaged_tree(random, random_schema(random), SCHEMA_PARTS, KEYWORDS)


def enormous_schemas():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    chain = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(2000)}
    start = {"type": "object", "properties": {"a": {"$ref": "#/$defs/d0"}}}
    return [
        {**start, "$defs": {**doubling, "d40": {}}},
        {**start, "$defs": {**chain, "d2000": {}}},
        {**start, "$defs": {"d0": {"$ref": "#/$defs/d0"}}},
        {"type": "object", "description": "a" * 1_100_000},
        nested(70, lambda inner: {"type": "object", "properties": {"a": inner}}, {}),
    ]


def _node(random, level):
    if level > 3:
        return {"type": random.choice(TYPES)}
    if random.random() < 0.08:
        return random.choice((True, False, {}))
    node = {}
    for _ in range(random.choice((1, 1, 2))):
        kinds = (_of_scalars, _of_scalars, _of_scalars, _of_objects, _of_arrays, _in_place)
        node |= random.choice(kinds)(random, level + 1)
    return node


def _properties(random, level):
    return {name: _node(random, level) for name in random.sample(NAMES, random.randrange(3))}


def _one_of(random, **makers):
    keyword = random.choice(list(makers))
    return {keyword: makers[keyword]()}


def _of_scalars(random, level):
    return random.choice(
        (
            {"type": random.choice(TYPES)},
            {"type": random.sample(TYPES, 2), "description": random.choice(TEXTS)},
            {"type": "integer", random.choice(("minimum", "exclusiveMaximum", "multipleOf")): 2},
            {"type": "string", "pattern": random.choice(_REGEXES)},
            {"type": "string", "format": "date", "maxLength": 3},
            {"enum": [odd_value(random, PLAIN, 2) for _ in range(random.randrange(4))]},
            {random.choice(("const", "default")): odd_value(random, PLAIN, 2)},
            {"$ref": random.choice(_REFS)},
        )
    )


def _of_objects(random, level):
    return _one_of(
        random,
        properties=lambda: {"a": _node(random, level), **_properties(random, level)},
        patternProperties=lambda: {random.choice(_REGEXES): _node(random, level)},
        dependentSchemas=lambda: _properties(random, level),
    ) | _one_of(
        random,
        required=lambda: random.sample(NAMES[:3], random.randrange(3)),
        additionalProperties=lambda: random.choice((False, _node(random, level))),
        unevaluatedProperties=lambda: False,
        propertyNames=lambda: _node(random, 3),
        dependentRequired=lambda: {"a": ["b"]},
        minProperties=lambda: 1,
    )


def _of_arrays(random, level):
    return {"type": "array", "items": _node(random, level)} | _one_of(
        random,
        prefixItems=lambda: [_node(random, level)],
        contains=lambda: _node(random, level),
        uniqueItems=lambda: True,
        maxItems=lambda: 2,
    )


def _in_place(random, level):
    keyword = random.choice(("anyOf", "anyOf", "oneOf", "allOf", "not", "if"))
    if keyword in ("not", "if"):
        return {each: _node(random, level) for each in (keyword, random.choice(("then", "else")))}
    return {keyword: [_node(random, level) for _ in range(random.randint(1, 3))]}


def likely_value(random, node, level=0):
    """A value with the shape that `node` seems to ask for."""
    if not isinstance(node, dict) or level > 4:
        return odd_value(random, PLAIN, 2)
    if isinstance(node.get("properties"), dict):
        wanted = (each for each in node["properties"].items() if random.random() < 0.7)
        return {name: likely_value(random, child, level + 1) for name, child in wanted}
    if "items" in node:
        return [likely_value(random, node["items"], level + 1) for _ in range(random.randrange(3))]
    for keyword in ("enum", "anyOf", "oneOf", "allOf"):
        if isinstance(node.get(keyword), list) and node[keyword]:
            chosen = random.choice(node[keyword])
            return chosen if keyword == "enum" else likely_value(random, chosen, level + 1)
    usual = {"string": "aa", "integer": 4, "number": 0.5, "boolean": True, "null": None}
    return node.get("const", usual.get(str(node.get("type")), odd_value(random, PLAIN, 2)))
