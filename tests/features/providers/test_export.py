import json
import warnings
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from support.provider_rules import FORMATS, STRICT_FORMATS, assert_acceptable, unpack
from toolcrib import Executor, ToolCatalog, tool


def echo(**arguments):
    return arguments


def of_schema(schema, name="t", description="A tool."):
    return ToolCatalog.from_tools(
        [tool(echo, name=name, description=description, parameters=schema)]
    )


def of_properties(**properties):
    return of_schema({"type": "object", "properties": properties})


def only(catalog, format, strict=False):
    exported = catalog.export(format, strict=strict)
    assert_acceptable(format, exported)
    ((_, description, schema, is_strict),) = unpack(format, exported)
    return description, schema, is_strict


class Node(BaseModel):
    label: str
    children: list["Node"] = []


class Report(BaseModel):
    total: int


@tool(read_only=True)
def search(
    query: str, limit: Annotated[int, Field(ge=1)] = 10, mode: Literal["a", "b"] = "a"
) -> Report:
    """Search."""


def plant(tree: Node):
    """Plant."""


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_an_export_is_plain_json_of_the_visible_tools_and_the_callers_own(format, strict):
    catalog = ToolCatalog.from_tools([search, tool(plant, visibility="hidden")])
    first = catalog.export(format, strict)
    text = json.dumps(first)
    assert json.loads(text) == first
    assert [name for name, *_ in unpack(format, first)] == ["search"]
    assert "plant" not in text
    for _, _, schema, _ in unpack(format, first):
        schema["properties"]["query"]["type"] = "integer"
    assert json.dumps(catalog.export(format, strict)) == text


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_catalogue_exports_an_empty_list(format):
    assert ToolCatalog().export(format) == []


def test_an_unknown_format_is_refused_with_the_nearest():
    with pytest.raises(ValueError, match='did you mean "anthropic"'):
        ToolCatalog().export("antropic")


def test_a_name_is_refused_only_by_providers_that_would():
    catalog = of_schema({}, name="math.add")
    assert catalog.export("mcp")[0]["name"] == "math.add"
    with pytest.raises(ValueError, match=r'openai refuses the tool name "math\.add"'):
        catalog.export("openai")


def test_too_many_tools_warn_and_are_never_cut():
    catalog = ToolCatalog.from_tools([tool(search, name=f"t{i}") for i in range(129)])
    with pytest.warns(UserWarning, match=r"129 tools are more than the 128.*profile.*search"):
        assert len(catalog.export("openai")) == 129


def test_openai_strict_makes_optional_nullable_and_keeps_its_bounds():
    _, schema, strict = only(ToolCatalog.from_tools([search]), "openai", strict=True)
    assert strict
    assert schema["properties"]["limit"] == {
        "type": ["integer", "null"],
        "minimum": 1,
        "description": "Default: 10.",
    }
    assert schema["properties"]["mode"]["enum"] == ["a", "b", None]


def test_anthropic_strict_spends_no_union_and_a_bound_is_described_and_still_enforced():
    catalog = ToolCatalog.from_tools([search])
    _, schema, strict = only(catalog, "anthropic", strict=True)
    assert strict
    assert schema["required"] == ["query"]
    assert schema["properties"]["limit"] == {
        "type": "integer",
        "description": "Must be at least 1. Default: 10.",
    }
    result = Executor(catalog, auto_approve=True).call("search", {"query": "q", "limit": 0})
    assert result.error.kind == "invalid_arguments"


def test_tools_past_anthropics_budget_are_sent_non_strict():
    catalog = ToolCatalog.from_tools([tool(search, name=f"t{i}") for i in range(13)])
    with pytest.warns(UserWarning, match=r'"t12".*24 optional parameters'):
        exported = catalog.export("anthropic", strict=True)
    assert [each.get("strict", False) for each in exported] == [True] * 12 + [False]


@pytest.mark.parametrize("format", STRICT_FORMATS)
@pytest.mark.parametrize(
    ("inner", "reason"),
    [
        ({"type": "object"}, "open dictionary"),
        ({"type": "object", "additionalProperties": {"type": "string"}}, "open dictionary"),
        ({}, "any value"),
        ({"type": "integer", "enum": ["a"]}, "no value fits"),
    ],
)
def test_what_cannot_be_strict_is_sent_plain_with_tool_and_path(format, inner, reason):
    catalog = of_properties(rows={"type": "array", "items": {"properties": {"extra": inner}}})
    with pytest.warns(UserWarning, match=rf'"t", at rows\[\]\.extra: .*{reason}'):
        assert catalog.export(format, strict=True) == catalog.export(format)


def test_recursion_is_strict_for_openai_alone():
    catalog = ToolCatalog.from_tools([plant])
    assert only(catalog, "openai", strict=True)[2]
    with pytest.warns(UserWarning, match="recursive"):
        assert not only(catalog, "anthropic", strict=True)[2]


def test_a_schema_past_openais_strict_limits_is_sent_plain():
    catalog = of_properties(code={"enum": [f"v{i}" for i in range(1001)]})
    with pytest.warns(UserWarning, match="1,000 enum values"):
        assert not only(catalog, "openai", strict=True)[2]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_properties_named_like_keywords_survive(format, strict):
    names = ["title", "type", "default", "properties", "minimum", "anyOf", "required", "items"]
    catalog = of_properties(**{name: {"type": "string"} for name in names})
    assert list(only(catalog, format, strict)[1]["properties"]) == names


def test_values_that_look_like_schemas_are_left_alone():
    value = {"type": "array", "$ref": "#/nowhere", "properties": {"a b": 1}}
    schema = only(of_properties(x={"default": value, "enum": [value]}), "anthropic")[1]
    assert schema["properties"]["x"] == {"default": value, "enum": [value]}


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "mcp"])
def test_a_union_at_the_root_is_merged_and_described(format):
    branches = [
        {"properties": {"kind": {"const": k}, k: {"type": "string"}}, "required": ["kind", k]}
        for k in ("url", "path")
    ]
    description, schema, _ = only(of_schema({"oneOf": branches}), format)
    assert list(schema["properties"]) == ["kind", "url", "path"]
    assert schema["required"] == ["kind"]
    assert "exactly one of" in description


def test_references_are_expanded_and_arrays_get_items():
    catalog = of_schema(
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": {"a": {"$ref": "#/definitions/list"}, "b": {"$ref": "#/properties/a"}},
            "definitions": {"list": {"type": "array"}},
        }
    )
    array = {"type": "array", "items": {}}
    assert only(catalog, "openai")[1] == {"type": "object", "properties": {"a": array, "b": array}}


def test_bedrock_gets_a_description_where_there_is_none():
    assert only(of_schema({}, description=" "), "bedrock")[0] == "t"


def test_mcp_has_annotations_and_only_object_output_schemas():
    def word() -> str: ...

    hints = {"annotations": {"title": "Word", "idempotentHint": None, "readOnlyHint": True}}
    first, second = ToolCatalog.from_tools([search, tool(word, metadata=hints)]).export("mcp")
    assert first["annotations"] == {"readOnlyHint": True}
    assert first["outputSchema"]["properties"] == {"total": {"type": "integer"}}
    assert second["annotations"] == {"title": "Word", "readOnlyHint": False}
    assert "outputSchema" not in second


def test_an_ordinary_export_warns_of_nothing():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for format in FORMATS:
            assert ToolCatalog.from_tools([search]).export(format, strict=True)


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, "null and absent"),
        ({"if": {"required": ["a"]}, "then": {"required": ["c"]}}, "only a condition"),
    ],
)
def test_a_rule_that_no_strict_call_could_keep_makes_the_tool_plain(rules, reason):
    either = {"type": ["string", "null"]}
    with pytest.warns(UserWarning, match=reason):
        assert not only(
            of_schema({"properties": {"a": either, "b": either}, **rules}), "openai", True
        )[2]


def test_a_union_with_a_branch_for_any_value_beside_a_rule_on_presence():
    either = {"type": "string", "anyOf": [True, {"maxLength": 3}]}
    catalog = of_schema({"properties": {"a": either}, "not": {"required": ["a"]}})
    with pytest.warns(UserWarning, match="null and absent"):
        assert not only(catalog, "openai", strict=True)[2]
