import pytest
from jsonschema import Draft202012Validator

import toolcrib
from toolcrib import CompileError, Executor, tool

INTEGER = {"type": "integer"}
BOTH = {"properties": {"mode": INTEGER, "size": INTEGER}, "required": ["mode", "size"]}
TREE = {**BOTH, "properties": {**BOTH["properties"], "next": {"$ref": "#/$defs/it"}}}


def pinned(schema, **pin):
    rules = {"plugins": {"host": {"tools": {"echo": {"pin": pin}}}}}
    echo = tool(lambda **arguments: arguments, name="echo", parameters=schema)
    catalog = toolcrib.compile({"catalog": {"discover": False}, **rules}, tools=[echo])
    executor = Executor(catalog, auto_approve=True)
    return catalog.get("echo").parameters, lambda arguments: executor.call("echo", arguments)


def mode(value, needs):
    return {"properties": {"mode": {"const": value}, needs: INTEGER}, "required": ["mode", needs]}


SCHEMAS = {
    "flat": BOTH,
    "$ref": {"$ref": "#/$defs/it", "$defs": {"it": BOTH}},
    "$ref to the pin": {
        **BOTH,
        "properties": {"mode": INTEGER, "size": {"$ref": "#/properties/mode"}},
    },
    "allOf": {"allOf": [{"$ref": "#/$defs/it"}, {"required": ["mode"]}], "$defs": {"it": BOTH}},
    "recursive": {"allOf": [{"$ref": "#/$defs/it"}], "$defs": {"it": TREE}},
    "oneOf": {"oneOf": [mode(1, "other"), mode(2, "size")]},
    "if": {
        "properties": BOTH["properties"],
        "if": {"properties": {"mode": {"const": 2}}, "required": ["mode"]},
        "then": {"required": ["size"]},
        "else": {"required": ["other"]},
    },
    "dependentRequired": {"properties": BOTH["properties"], "dependencies": {"mode": ["size"]}},
    "dependentSchemas": {
        "properties": BOTH["properties"],
        "dependentSchemas": {"mode": {"required": ["size"]}},
    },
    "minProperties": {"properties": BOTH["properties"], "minProperties": 2, "required": ["size"]},
}


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_schema_that_is_shown_agrees_with_the_calls_that_pass(kind):
    schema, call = pinned(SCHEMAS[kind], mode=2)
    assert call({"size": "1"}).data == {"size": 1, "mode": 2}
    for arguments in ({}, {"size": 1}, {"other": 1}, {"size": 1, "other": 1}, {"size": "a"}):
        assert Draft202012Validator(schema).is_valid(arguments) == call(arguments).success
    for value in (1, 2, None):
        reason = call({"size": 1, "mode": value}).error.reason
        assert reason.startswith("- mode: unknown key")
        assert reason.count("mode") == 1


def test_a_pin_must_fit_every_part_that_speaks_of_it():
    schema = {"allOf": [BOTH, {"properties": {"mode": {"minimum": 5}}}]}
    with pytest.raises(CompileError, match="at least 5"):
        pinned(schema, mode=2)


def test_a_pin_must_fit_some_branch():
    with pytest.raises(CompileError, match='pin "mode"'):
        pinned(SCHEMAS["oneOf"], mode=3)


def test_a_pin_from_the_environment_may_choose_a_branch(monkeypatch):
    monkeypatch.setenv("MODE", "2")
    schema, call = pinned(SCHEMAS["oneOf"], mode="${MODE}")
    Draft202012Validator(schema).validate({"size": 1, "other": 1})
    assert call({"size": 1}).data == {"size": 1, "mode": 2}


def test_a_refusal_never_quotes_a_pin():
    schema = {**BOTH, "dependentSchemas": {"extra": {"properties": {"mode": {"maximum": 1}}}}}
    _, call = pinned({**schema, "properties": {"mode": {}, "size": {}}}, mode=0)
    assert call({"size": 1, "extra": 1}).success
    _, call = pinned(schema, mode=987654)
    assert "987654" not in call({"size": 1, "extra": 1}).error.reason
