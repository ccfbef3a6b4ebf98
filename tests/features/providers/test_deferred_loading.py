"""`export(defer=True)`, and replies that hold a provider's own tool search."""

import asyncio
import json
from types import SimpleNamespace

import pytest

import toolcrib
from support.provider_rules import assert_acceptable_with_search
from toolcrib import CompileError, Executor, tool

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SEARCH_NAMES = {"anthropic": "tool_search_tool_bm25", "openai-responses": "tool_search"}


def forecast(city: str) -> str:
    """Forecast for a city."""
    return f"Sun in {city}"


def catalog_of(names, in_view=(), hidden=()):
    rules = {name: {"always_in_view": True} for name in in_view}
    rules |= {name: {"visibility": "hidden"} for name in hidden}
    tools = [tool(forecast, name=name, examples=[{"city": "Oslo"}]) for name in names]
    return toolcrib.compile({"plugins": {"host": {"tools": rules}}}, tools=tools)


def numbered(count):
    return [f"t{number}" for number in range(count)]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", SEARCH_NAMES)
def test_it_adds_only_the_marks_and_the_search_tool(format, strict):
    catalog = catalog_of(["a", "b", "c"], in_view=["b"], hidden=["c"])
    exported = catalog.export(format, strict, defer=True)
    assert_acceptable_with_search(format, exported)
    a, b = catalog.export(format, strict)
    assert exported[:-1] == [{**a, "defer_loading": True}, b]
    exported[-1]["cache_control"] = {"type": "ephemeral"}
    assert "cache_control" not in catalog.export(format, defer=True)[-1]


@pytest.mark.parametrize("format", SEARCH_NAMES)
def test_with_nothing_to_defer_there_is_no_search_tool(format):
    assert catalog_of([]).export(format, defer=True) == []
    catalog = catalog_of(["a", "b"], in_view=["a"], hidden=["b"])
    assert catalog.export(format, defer=True) == catalog.export(format)


@pytest.mark.parametrize("format", ["openai", "gemini", "bedrock", "mcp"])
def test_other_formats_point_to_search_mode(format):
    with pytest.raises(ValueError, match=r"(?s)no deferred loading.*with_search.*serve --search"):
        catalog_of([]).export(format, defer=True)


@pytest.mark.parametrize(("format", "name"), SEARCH_NAMES.items())
def test_a_tool_cannot_have_the_search_tools_name(format, name):
    with pytest.raises(CompileError, match=f'needs the name "{name}"'):
        catalog_of(["a", name], in_view=[name]).export(format, defer=True)


def test_a_tool_named_as_one_of_openais_namespaces_stays_loaded():
    catalog = catalog_of(["python", "a"])
    assert_acceptable_with_search(
        "openai-responses", catalog.export("openai-responses", defer=True)
    )
    assert len(catalog.subset(["python"]).export("openai-responses", defer=True)) == 1
    assert catalog.export("anthropic", defer=True)[0]["defer_loading"]


def test_deferred_tools_count_towards_anthropics_strict_limit():
    with pytest.warns(UserWarning, match='"t20".*only 20 strict tools'):
        exported = catalog_of(numbered(21)).export("anthropic", True, defer=True)
    assert_acceptable_with_search("anthropic", exported)


def test_openais_limit_counts_the_loaded_tools_and_the_search_tool():
    names = numbered(200)
    assert len(catalog_of(names, names[:127]).export("openai-responses", defer=True)) == 201
    with pytest.warns(UserWarning, match="129 loaded tools are more than the 128"):
        catalog_of(names, names[:128]).export("openai-responses", defer=True)


def test_anthropics_limit_counts_the_deferred_tools():
    tools = [tool(forecast, name=name, parameters={}) for name in numbered(10_001)]
    with pytest.warns(UserWarning, match="10,001 deferred tools are more than the 10,000"):
        toolcrib.ToolCatalog.from_tools(tools).export("anthropic", defer=True)


def test_the_command(project):
    project.write("tools.toml", "[plugins.system.tools.notify]\nalways_in_view = true")
    done = project.cli("export", "anthropic", "--defer")
    loaded = [each["name"] for each in json.loads(done.stdout) if "defer_loading" not in each]
    assert loaded == ["notify", "tool_search_tool_bm25"]
    done = project.cli("export", "gemini", "--defer")
    assert (done.returncode, done.stdout) == (2, "")
    assert "serve --search" in done.stderr and "Traceback" not in done.stderr


@pytest.fixture
def executor():
    with Executor(catalog_of(["forecast"]), auto_approve=True) as made:
        yield made


def as_object(fields):
    return SimpleNamespace(**fields)


SEARCH = {"type": "tool_search_call", "execution": "server", "arguments": {"paths": ["forecast"]}}
FOUND = {"type": "tool_search_output", "tools": [{"type": "function", "name": "forecast"}]}
CALL = {"type": "function_call", "call_id": "c", "name": "forecast", "namespace": "forecast"}
CALL |= {"arguments": '{"city": "Oslo"}'}
BLOCKS = [
    {
        "type": "server_tool_use",
        "id": "s",
        "name": "tool_search_tool_bm25",
        "input": {"query": "a"},
    },
    {"type": "tool_search_tool_result", "tool_use_id": "s", "content": {"tool_references": []}},
    {"type": "tool_use", "id": "c", "name": "forecast", "input": {"city": "Oslo"}},
]


@pytest.mark.parametrize("form", [dict, as_object])
@pytest.mark.parametrize(
    ("format", "parts"), [("anthropic", BLOCKS), ("openai-responses", [SEARCH, FOUND, CALL])]
)
def test_the_providers_search_is_passed_over(executor, format, parts, form):
    *search, call = map(form, parts)
    assert executor.respond(format, search) == []
    answers = executor.respond(format, [*search, call])
    assert answers == executor.respond(format, [call]) and "Sun in Oslo" in str(answers)
    assert asyncio.run(executor.arespond(format, [*search, call])) == answers


@pytest.mark.parametrize("form", [dict, as_object])
def test_a_search_that_is_left_to_the_client_gives_a_warning(executor, form):
    asked = form(SEARCH | {"execution": "client", "call_id": "s"})
    for output, ids in (([asked], []), ([asked, form(CALL)], ["c"])):
        with pytest.warns(UserWarning, match="asks the client to run a tool search"):
            answers = executor.respond("openai-responses", form({"output": output}))
        assert [each["call_id"] for each in answers] == ids
    assert executor.respond("openai-responses", [asked, form(FOUND | {"call_id": "s"})]) == []
