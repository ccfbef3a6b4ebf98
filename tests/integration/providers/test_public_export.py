"""The real tools, through each provider's own SDK types."""

import json
import warnings

import botocore.session
import pytest
from anthropic import transform_schema
from anthropic.types import ToolParam
from botocore.validate import validate_parameters
from google.genai import types as gemini
from mcp import types as mcp
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

import toolcrib
from support.provider_rules import FORMATS, assert_acceptable, unpack


@pytest.fixture(scope="module")
def catalog(public_data):
    tools = [
        toolcrib.tool(
            print,
            name=f"t{index}_{each['name']}",
            description=each["description"],
            parameters=each["inputSchema"],
            metadata={"annotations": each.get("annotations")},
        )
        for index, each in enumerate(public_data("tools"))
    ]
    return toolcrib.compile({"catalog": {"discover": False}}, tools=tools)


def typed(kind):
    def validate(exported):
        # A typed dict drops what it does not know, so equality shows that every key is known.
        assert TypeAdapter(list[kind]).validate_python(exported) == exported

    return validate


def converse(exported):
    model = botocore.session.get_session().get_service_model("bedrock-runtime")
    request = {"modelId": "m", "toolConfig": {"tools": exported}}
    validate_parameters(request, model.operation_model("Converse").input_shape)


SDK = {
    "openai": typed(ChatCompletionFunctionToolParam),
    "openai-responses": typed(FunctionToolParam),
    "anthropic": typed(ToolParam),
    "gemini": lambda exported: gemini.GenerateContentConfig(tools=exported),
    "bedrock": converse,
    "mcp": lambda exported: mcp.ListToolsResult.model_validate({"tools": exported}),
}


def quietly(catalog, format, strict):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return catalog.export(format, strict), "\n".join(str(each.message) for each in caught)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_every_tool_exports(catalog, format, strict):
    exported, warned = quietly(catalog, format, strict)
    tools = list(unpack(format, exported))
    assert len(tools) == 2000
    SDK[format](json.loads(json.dumps(exported)))
    assert_acceptable(format, exported, meta_schema=format == "openai")
    if strict and format not in ("gemini", "mcp"):
        assert all(is_strict != (f'"{name}"' in warned) for name, _, _, is_strict in tools)


def test_openais_own_strict_rewrite_finds_nothing_to_change(catalog):
    schemas = [
        s for _, _, s, strict in unpack("openai", quietly(catalog, "openai", True)[0]) if strict
    ]
    assert len(schemas) == 2000 - 32
    for schema in schemas:
        copy = json.loads(json.dumps(schema))
        assert _ensure_strict_json_schema(copy, path=(), root=copy) == schema


def test_each_tool_alone_is_strict_for_anthropic_with_nothing_left_for_its_sdk_to_move(catalog):
    strict = 0
    for each in catalog:
        exported, _ = quietly(catalog.subset([each.name]), "anthropic", True)
        assert_acceptable("anthropic", exported, meta_schema=False)
        if exported[0].get("strict"):
            strict += 1
            schema = exported[0]["input_schema"]
            assert descriptions(transform_schema(schema)) == descriptions(schema)
    assert strict == 2000 - 36


def descriptions(value):
    if isinstance(value, list):
        return [text for item in value for text in descriptions(item)]
    if not isinstance(value, dict):
        return []
    own = [value["description"]] if isinstance(value.get("description"), str) else []
    return sorted(own + descriptions(list(value.values())))
