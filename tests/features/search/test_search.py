import asyncio
import json
import pickle
from typing import Literal

import pytest

import toolcrib
from toolcrib import EventBus, Executor, ToolCatalog, tool


def named(name, description, **options):
    return tool(lambda: name, name=name, description=description, **options)


def paint(colour: Literal["crimson", "teal"], wall: str, coats: int = 1):
    """Decorate.

    Args:
        wall: Which partition to cover.
    """
    return [colour, wall, coats]


TOOLS = [
    named("getStockPrice", "Quotes from the exchange."),
    named("weather_forecast", "The weather in a city, for the coming days."),
    named("tianqi", "查询城市的天气预报"),
    named("honyaku", "文章を日本語に翻訳します"),
    named("cafes", "Find a café."),
    named("now", ""),
    named("http_404", "An error page."),
    named("http_500", "An error page."),
    named("help", ""),
    named("launch_rockets", "Launch the rockets.", visibility="hidden"),
    paint,
]
CATALOG = ToolCatalog.from_tools(TOOLS)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("what are the prices of my stocks?", "getStockPrice"),
        ("forecasting", "weather_forecast"),
        ("明天北京天气怎么样", "tianqi"),
        ("これを翻訳して", "honyaku"),
        ("CAFE", "cafes"),
        ("something crimson", "paint"),
        ("a partition", "paint"),
        ("now", "now"),
        ("error 500", "http_500"),
        ("Help", "help"),
        ("weather \ud800" + "x" * 1_000_000, "weather_forecast"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_names_descriptions_and_parameters_are_searched(query, first):
    assert CATALOG.search(query)[0].name == first


@pytest.mark.parametrize("query", ["", "  ", "?!", "the", "xylophone", "launch_rockets", "rockets"])
def test_nothing_is_found_where_nothing_visible_fits(query):
    assert CATALOG.search(query) == ()


def test_limits_subsets_and_pickles():
    assert len(CATALOG.search("weather stock", limit=1)) == 1
    assert CATALOG.subset(["paint"]).search("weather") == ToolCatalog().search("weather") == ()
    painting = CATALOG.subset(["paint"])
    assert pickle.loads(pickle.dumps(painting)).search("teal") == painting.search("teal") != ()


def test_the_command(project):
    project.write("tools.toml", "[plugins.system]")
    found = json.loads(project.cli("search", "send", "an alert", "--json").stdout)
    assert found[0]["name"] == "notify"


RULES = {
    "catalog": {"discover": False},
    "plugins": {
        "host": {
            "tools": {
                "paint": {"pin": {"coats": 2}, "rate_limit": "1/hour"},
                "now": {"always_in_view": True, "approval": "never"},
                "launch_rockets": {"always_in_view": True},
            }
        }
    },
}
PAINT = {"name": "paint", "arguments": {"colour": "teal", "wall": "north"}}


@pytest.fixture
def searching():
    bus = EventBus()
    with Executor(toolcrib.compile(RULES, tools=TOOLS), events=bus) as executor:
        yield executor.with_search(), bus


def test_search_mode_offers_two_tools_and_those_kept_in_view(searching):
    view, _ = searching
    assert [each.name for each in view.catalog] == ["search_tools", "call_tool", "now"]
    assert view.call("now").content == "now"
    assert view.call("paint", PAINT["arguments"]).error.kind == "unknown_tool"
    assert "call_tool" in view.call("paint").content
    assert Executor(view.catalog).call("search_tools", {"query": "x"}).error.kind == "unavailable"
    (found,) = asyncio.run(view.acall("search_tools", {"query": "teal"})).data
    assert (found["name"], list(found["parameters"]["properties"])) == ("paint", ["colour", "wall"])


def test_every_rule_of_the_target_holds_with_one_event(searching):
    view, bus = searching
    waiting = view.call("call_tool", {**PAINT, "arguments": json.dumps(PAINT["arguments"])})
    assert (waiting.error.kind, waiting.data) == ("approval_required", PAINT)
    assert view.call("call_tool", waiting.data, approved=True).data == ["teal", "north", 2]
    assert view.call("call_tool", PAINT, approved=True).error.kind == "rate_limited"
    assert view.call("call_tool", {"name": "paint"}).error.kind == "invalid_arguments"
    assert view.call("call_tool", {"tool": "paint"}).error.kind == "invalid_arguments"
    assert [each.topic for each in bus.recent_events()] == ["tool.paint"] * 4 + ["tool.call_tool"]


def test_a_hidden_tool_or_one_outside_a_subset_leaves_no_trace(searching):
    view, _ = searching
    narrowed = view.subset(["now", "launch_rockets"])
    assert view.call("search_tools", {"query": "teal"}).data
    for executor, name in ((view, "launch_rockets"), (narrowed, "paint"), (view, "call_tool")):
        assert (
            executor.call("call_tool", {"name": name}, approved=True).error.kind == "unknown_tool"
        )
    assert narrowed.call("search_tools", {"query": "teal rockets"}).data == []
    assert "rockets" not in view.call("call_tool", {"name": "launch_rocket"}).content


def test_long_answers_lose_whole_tools_and_stay_json():
    long = [named(f"tool{n}", "Paint. " * 3000) for n in range(5)]
    result = (
        Executor(ToolCatalog.from_tools(long))
        .with_search()
        .call("search_tools", {"query": "paint"})
    )
    assert len(json.loads(result.content)) == 2


def test_a_tool_with_one_of_the_two_names_is_a_clash():
    with pytest.raises(toolcrib.DuplicateToolError, match="call_tool"):
        Executor(ToolCatalog.from_tools([named("call_tool", "")])).with_search()
