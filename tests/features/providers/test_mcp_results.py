"""What of a result's data an MCP client gets."""

import json
from dataclasses import replace

import jsonschema_rs
import pytest

import toolcrib
from support.pictures import png
from toolcrib import Image, ToolResult, tool

CALL = {"name": "give", "arguments": {}}
ROW = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
ROWS = [{"id": number, "note": "word " * 20} for number in range(5000)]


def executor(value, schema=None, hooks=(), **rules):
    give = tool(lambda: value, name="give", output_schema=schema)
    config = {"catalog": {"discover": False}, "plugins": {"host": {"tools": {"give": rules}}}}
    return toolcrib.Executor(toolcrib.compile(config, tools=[give]), auto_approve=True, hooks=hooks)


def answer(value, schema=None, **rules):
    return executor(value, schema, **rules).respond("mcp", CALL)[0]


def text(message):
    return "".join(block.get("text", "") for block in message["content"])


def holding(schema, **more):
    return {"type": "object", "properties": {"it": schema}, "required": ["it"], **more}


@pytest.mark.parametrize(
    "value",
    [
        ToolResult("One row.", {"id": 1}),
        [{"id": 1}, Image(png())],
        ToolResult("", {"id": 1}, metadata={"mcp_content": [{"type": "text", "text": "More."}]}),
        {"rows": ROWS},
    ],
)
def test_data_that_would_hide_something_needs_a_schema(value):
    assert "structuredContent" not in answer(value)
    assert "structuredContent" in answer(value, {"type": "object"})


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (ROWS, {"type": "array", "items": ROW, "minItems": 3}),
        (ROWS, {"anyOf": [{"type": "null"}, {"type": "array", "minItems": 20}]}),
        ("é" * 3_000_000, {"type": "string", "minLength": 1000}),
        ({str(n): n for n in range(9000)}, {"type": "object", "required": ["8999"]}),
        ([[["x" * 500] * 20] * 20] * 20, {}),
    ],
    ids=["list", "union", "text", "map", "nested"],
)
def test_data_is_shortened_to_the_cap_and_still_fits(value, schema, closed):
    schema = holding(schema, additionalProperties=not closed)
    made = executor({"it": value}, schema, max_output=2000)
    (message,) = made.respond("mcp", CALL)
    if closed:  # the data has no place to say that it is cut
        said, _, rest = text(message).partition("\nIt returned:\n")
        assert message["isError"] and "structuredContent" not in message and "did run" in said
        data = json.loads(rest.partition("\n")[0])
    else:
        data = message["structuredContent"]
    assert jsonschema_rs.is_valid(schema, data) and data["it"]
    assert len(json.dumps(data, ensure_ascii=False)) <= 2000 and len(text(message)) <= 2000
    assert "data cut from" in text(message) and ("_truncated" in data) != closed
    assert made.call("give").data == {"it": value}


def test_a_client_is_promised_no_format_and_the_tool_keeps_its_own():
    time = {"type": "string", "format": "date-time"}
    schema = holding({"type": "array", "items": holding(time)})
    schema["properties"]["format"] = time
    made = executor({"it": [{"it": "2026-01-02T03:04:05"}], "format": "soon"}, schema)
    (entry,), (message,) = made.catalog.export("mcp"), made.respond("mcp", CALL)
    client = jsonschema_rs.validator_for(entry["outputSchema"], validate_formats=True)
    assert client.is_valid(message["structuredContent"])
    assert entry["outputSchema"]["properties"]["format"] == {"type": "string"}
    assert made.catalog.get("give").output_schema["properties"]["format"] == time


def test_a_short_text_states_the_cut_of_its_data():
    message = answer(ToolResult("Many rows.", {"it": ROWS}), holding({}), max_output=2000)
    assert text(message).startswith("Many rows.\n[data cut from")


@pytest.mark.parametrize(
    ("value", "schema"), [(ROWS, {"minItems": 5000}), ("a" * 9000, {"pattern": "^a+$"})], ids=type
)
def test_data_that_cannot_be_shortened_is_an_error(value, schema):
    message = answer({"it": value}, holding(schema), max_output=2000)
    assert message["isError"] and "structuredContent" not in message
    assert "did run, but its result was too large" in text(message)


def test_the_start_of_data_that_is_too_large_keeps_its_digits():
    body = f'{{"it": [{", ".join(["1.123456789012345678"] * 500)}]}}'
    closed = holding({}, additionalProperties=False)
    said = text(answer(ToolResult(body, json.loads(body)), closed, max_output=2000))
    assert "too large" in said and "1.123456789012345678" in said
    assert "1.1234567890123457" not in said


@pytest.mark.parametrize("searching", [False, True])
def test_further_blocks_share_the_cap(searching):
    sound = {"type": "audio", "data": "A" * 4000, "mimeType": "audio/wav"}
    page = {"type": "resource", "resource": {"uri": "x://a", "text": "b" * 9000}}
    blocks = [{"type": "text", "text": "a" * 9000}, page, sound]
    made = executor(ToolResult("Hi.", metadata={"mcp_content": blocks}), max_output=2000)
    call = {"name": "call_tool", "arguments": CALL} if searching else CALL
    (message,) = (made.with_search() if searching else made).respond("mcp", call)
    assert message["content"][1:] == [sound]
    assert len(text(message)) <= 2000 and "characters cut" in text(message)


@pytest.mark.parametrize(
    ("value", "line"),
    [
        ({"ID": 1}, "- id: is required\n"),
        ({"id": float("nan")}, "- id: must be an integer; got null"),
        ("Row 1.", "- the result: must be an object"),
    ],
)
def test_a_result_that_does_not_fit_is_an_error_for_the_client_alone(value, line, caplog):
    message = answer(value, ROW)
    assert message["isError"] and "structuredContent" not in message
    assert "did run" in text(message) and line in text(message) and line in caplog.text
    assert executor(value, ROW).call("give").success
    masked = text(answer(value, ROW, mask_errors=True))
    assert masked.endswith("does not fit its output schema; the log has more.")


def test_a_hook_that_removes_a_field():
    def toolcrib_after_call(result):
        return replace(result, content="{}", data={})

    assert "- id: is required" in text(answer({"id": 1}, ROW, hooks=[toolcrib_after_call]))


@pytest.mark.parametrize(("name", "shown"), [("KEY", "[redacted]"), ("PLACE", "${PLACE}")])
def test_no_part_of_a_secret_is_quoted(project, monkeypatch, caplog, name, shown):
    monkeypatch.setenv(name, "hush" * 50)
    project.write(
        "leaky.py",
        """
        from toolcrib import tool

        @tool
        def give(value: str) -> dict[str, int]:
            return {"id": value}
        """,
    )
    catalog = project.compile(
        f'[plugins.leaky]\nmodule = "leaky.py"\ntools.give.pin.value = "${{{name}}}"'
    )
    (message,) = toolcrib.Executor(catalog, auto_approve=True).respond("mcp", CALL)
    assert shown in text(message) and "hush" not in text(message) + caplog.text


def test_an_operator_drops_an_output_schema_with_no_new_lock(project):
    project.write(
        "rows.py",
        """
        from toolcrib import tool

        @tool
        def give() -> dict[str, int]:
            return {"id": "one"}
        """,
    )
    table = '[catalog]\ndiscover = false\n[plugins.rows]\nmodule = "rows.py"\n'
    project.write("tools.toml", table)
    project.cli("lock")
    project.write("tools.toml", f"{table}tools.give.output_schema = false")
    catalog = toolcrib.load()
    assert catalog.get("give").output_schema is None
    assert "outputSchema" not in catalog.export("mcp")[0]
    (message,) = toolcrib.Executor(catalog, auto_approve=True).respond("mcp", CALL)
    assert not message["isError"] and message["structuredContent"] == {"id": "one"}
    assert project.cli("lock", "--check").returncode == 0
    lines = project.cli("explain", "give").stdout.splitlines()
    assert ["output_schema", "false", "tools.toml:5"] in map(str.split, lines)
    again = toolcrib.compile({"catalog": {"discover": False}}, tools=list(catalog))
    assert again.get("give").output_schema is None
