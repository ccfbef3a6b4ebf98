"""An export that is asked for again is the same, and the caller's own."""

import copy

import pytest

import toolcrib


def catalog_of(count):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    return toolcrib.ToolCatalog.from_tools(
        toolcrib.tool(lambda **given: given, name=f"t{n}", description="Ask.", parameters=schema)
        for n in range(count)
    )


@pytest.mark.parametrize("format", ["openai", "anthropic", "gemini", "bedrock", "mcp"])
def test_changing_an_export_changes_nothing_for_the_next(format):
    def empty(value):
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                empty(each)
            value.clear()

    catalog = catalog_of(2)
    expected = copy.deepcopy(catalog_of(2).export(format, strict=True))
    for _ in range(3):
        entries = catalog.export(format, strict=True)
        assert entries == expected
        empty(entries)


def test_the_limit_of_a_request_is_counted_and_warned_of_each_time():
    catalog = catalog_of(21)
    for _ in range(2):
        with pytest.warns(UserWarning, match='"t20".*only 20 strict tools'):
            assert not catalog.export("anthropic", strict=True)[-1].get("strict")
        assert catalog.subset(["t20"]).export("anthropic", strict=True)[0]["strict"]
