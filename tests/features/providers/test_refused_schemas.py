"""A constraint that OpenAI refuses moves into the description, and the executor enforces it."""

import json

import jsonschema
import pytest

from support.provider_rules import assert_acceptable, subschemas, unpack
from toolcrib import Executor, ToolCatalog, tool

LETTERS = r"^\p{L}+$"


def of_parameter(schema, required=True):
    parameters = {"properties": {"x": schema}, "required": ["x"] if required else []}
    return ToolCatalog.from_tools([tool(lambda **_: "ran", name="t", parameters=parameters)])


def exported(catalog, format="openai", strict=False):
    entries = catalog.export(format, strict)
    assert_acceptable(format, entries, meta_schema=False)
    ((_, _, schema, is_strict),) = unpack(format, entries)
    assert is_strict == strict
    return schema["properties"]["x"]


def runs(catalog, value):
    return Executor(catalog, auto_approve=True).call("t", {"x": value}).success


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", ["openai", "openai-responses"])
@pytest.mark.parametrize(
    "pattern", [LETTERS, r"^[^\P{L}]+$", r"^(?!1)\w+$", r"\w(?<!1)$", r"^(?<n>a+)$", r"^(a)\1$"]
)
def test_a_refused_pattern_is_described_and_enforced(format, strict, pattern):
    catalog = of_parameter({"type": "string", "pattern": pattern, "description": "A name."})
    sent = exported(catalog, format, strict)
    assert "pattern" not in sent
    assert sent["description"].startswith("A name.") and json.dumps(pattern) in sent["description"]
    assert (runs(catalog, "aa"), runs(catalog, "1")) == (True, False)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("pattern", [r"^(?:\d{2}|[a-z]+?)$", r"^\\p\(?=$", r"^[(?=*+]\++$"])
def test_an_ordinary_pattern_stays(strict, pattern):
    catalog = of_parameter({"type": "string", "pattern": pattern})
    assert exported(catalog, strict=strict)["pattern"] == pattern


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "array", "items": {"pattern": LETTERS}}, ["é"], ["1"]),
        ({"not": {"pattern": LETTERS}}, "1", "é"),
        ({"oneOf": [{"pattern": LETTERS}, {"pattern": "^1$"}]}, "1", "2"),
        ({"if": {"pattern": LETTERS}, "then": {"maxLength": 1}}, "12", "éé"),
        ({"contains": {"pattern": LETTERS}, "maxContains": 1}, ["é", "1"], ["é", "é"]),
        ({"propertyNames": {"pattern": LETTERS}}, {"é": 1}, {"1": 1}),
        (
            {"patternProperties": {LETTERS: {"type": "integer"}}, "additionalProperties": False},
            {"é": 1},
            {"1": 1},
        ),
    ],
)
def test_what_is_sent_still_takes_every_good_value(schema, good, bad):
    catalog = of_parameter(schema)
    sent = exported(catalog)
    assert any("p{L}" in each.get("description", "") for each in subschemas(sent))
    jsonschema.Draft202012Validator(sent).validate(good)
    assert (runs(catalog, good), runs(catalog, bad)) == (True, False)


def codes(count, length):
    return [str(number).zfill(length) for number in range(count)]


@pytest.mark.parametrize(
    ("values", "required"),
    [(codes(300, 54), True), (codes(250, 61), False), (['5"', "a"], True), (["\n", "a"], False)],
)
def test_a_refused_enum_is_described_in_full_and_enforced(values, required):
    catalog = of_parameter({"enum": values}, required)
    sent = exported(catalog, strict=True)
    assert "enum" not in sent and json.dumps(values) in sent["description"]
    assert (runs(catalog, values[-1]), runs(catalog, "other")) == (True, False)
    assert exported(catalog)["enum"] == values


@pytest.mark.parametrize("values", [codes(300, 50), codes(250, 61)])
def test_an_enum_at_the_limit_stays(values):
    assert exported(of_parameter({"enum": values}), strict=True)["enum"] == values


def test_a_name_that_strict_mode_refuses_makes_the_tool_plain():
    catalog = of_parameter({"properties": {'size"': {"type": "string"}}})
    with pytest.warns(UserWarning, match="quotation mark"):
        assert catalog.export("openai", strict=True) == catalog.export("openai")
