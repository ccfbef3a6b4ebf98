"""A call that fits a strict export, once undone, fits the original schema."""

import json
import warnings

import jsonschema
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from support.provider_rules import assert_acceptable, unpack
from toolcrib import Executor, ToolCatalog, tool
from toolcrib._catalog.formats import NAMES, format_named, notes_on

KEYS = st.sampled_from(["a", "b", "type", "default", "a b", "a_b", "$x", "é"])
LEAVES = st.sampled_from(
    [
        {"type": "string"},
        {"type": "integer"},
        {"type": "number", "default": 1},
        {"type": "boolean"},
        {"type": ["string", "null"]},
        {"enum": ["x", "y"]},
        {"type": "integer", "enum": [1, 2]},
        {"const": "k"},
        {"allOf": [{"type": "string"}, {"description": "Text."}]},
    ]
)


@st.composite
def objects(draw, inner, keys=KEYS):
    properties = draw(st.dictionaries(keys, inner, min_size=1, max_size=3))
    required = [name for name in properties if draw(st.booleans())]
    closed = {"additionalProperties": False} if draw(st.booleans()) else {}
    return {"type": "object", "properties": properties, "required": required, **closed}


SCHEMAS = objects(
    st.recursive(
        LEAVES,
        lambda inner: (
            objects(inner)
            | inner.map(lambda items: {"type": "array", "items": items})
            | st.lists(inner, min_size=2, max_size=2).map(lambda both: {"anyOf": both})
            | inner.map(lambda some: {"anyOf": [some, {"type": "null"}]})
        ),
        max_leaves=6,
    )
)
SCALARS = {
    "string": st.sampled_from(["", "5", "null", "[1]"]),
    "integer": st.integers(-5, 5),
    "number": st.sampled_from([0.5, 2]),
    "boolean": st.booleans(),
    "null": st.none(),
}


def fitting(schema):
    """Values for a schema in the small language of strict modes."""
    if "anyOf" in schema:
        return st.one_of([fitting(branch) for branch in schema["anyOf"]])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if isinstance(schema["type"], list):
        return st.one_of([fitting({**schema, "type": name}) for name in schema["type"]])
    if schema["type"] == "array":
        return st.lists(fitting(schema["items"]), max_size=2)
    if schema["type"] == "object":
        values = {name: fitting(child) for name, child in schema["properties"].items()}
        required = {name: values.pop(name) for name in schema["required"]}
        return st.fixed_dictionaries(required, optional=values)
    return SCALARS[schema["type"]]


def delivered(original, format, choose):
    got = []
    declared = tool(lambda **given: got.append(given), name="t", parameters=original)
    catalog = ToolCatalog.from_tools([declared])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exported = catalog.export(format, strict=True)
    assert_acceptable(format, exported, meta_schema=False)
    ((_, _, schema, strict),) = unpack(format, exported)
    if not strict:
        reject()
    sent = choose(schema)
    jsonschema.Draft202012Validator(schema).validate(sent)
    call = {"id": "c", "function": {"name": "t", "arguments": json.dumps(sent)}}
    block = {"type": "tool_use", "id": "c", "name": "t", "input": sent}
    message = {"tool_calls": [call]} if format == "openai" else {"content": [block]}
    answer = Executor(catalog, auto_approve=True).respond(format, message)
    assert got, answer
    return got[0]


@pytest.mark.parametrize("format", ["openai", "anthropic"])
@settings(max_examples=250)
@given(SCHEMAS, st.data())
def test_a_strict_call_fits_the_original_schema(format, original, data):
    arguments = delivered(original, format, lambda schema: data.draw(fitting(schema)))
    jsonschema.Draft202012Validator(original).validate(arguments)


def test_the_nulls_of_a_merged_root_union_are_undone():
    branches = [
        {"properties": {key: {"type": "string"}}, "required": [key], "additionalProperties": False}
        for key in ("url", "path")
    ]
    sent = {"url": None, "path": "p"}
    assert delivered({"oneOf": branches}, "openai", lambda schema: sent) == {"path": "p"}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SCHEMAS)
def test_the_notes_that_formats_share_are_those_of_each_export(schema):
    declared = tool(lambda **arguments: arguments, name="one", parameters=schema)
    tools = list(ToolCatalog.from_tools([declared]))
    for name in NAMES:
        exported = format_named(name)._export(tools, True, False).notes
        # Only an export is held to the limits of a whole request.
        if not any("one request" in str(note) for note in exported):
            assert list(notes_on(name, tools, True)) == list(exported)
