import pickle
from types import SimpleNamespace

import pytest

import toolcrib
from toolcrib import Executor, ToolCatalog, ToolDescriptor, ToolRegistry, tool


@tool(category="weather", read_only=True, metadata={"tags": ["a"]})
def forecast(city: str, days: int = 3):
    """
    Forecast for a city.

    More about it.

    Args:
        city: Its name.
    """
    return [city, days]


@tool(visibility="hidden")
def debug():
    """Debug."""


def bare():
    pass


@pytest.fixture
def catalog():
    return ToolCatalog.from_tools([forecast, debug, bare])


def test_a_descriptor_holds_every_fact():
    found = ToolDescriptor.from_tool(forecast)
    assert (found.name, found.declared_name, found.plugin) == ("forecast", "forecast", "host")
    assert (found.category, found.visibility, found.read_only) == ("weather", "visible", True)
    assert found.description == "Forecast for a city.\n\nMore about it."
    assert found.manifest_entry == f"forecast: {found.summary}" == "forecast: Forecast for a city."
    params = [(each.name, each.description, each.required) for each in found.params]
    assert params == [("city", "Its name.", True), ("days", "", False)]
    assert found.tool is forecast


def test_hidden_tools_are_counted_and_not_shown(catalog):
    assert (len(catalog), "debug" in catalog, "other" in catalog) == (3, True, False)
    assert [each.name for each in catalog] == ["forecast", "debug", "bare"]
    assert catalog.manifest_entries() == ("forecast: Forecast for a city.", "bare")
    assert catalog.visible_descriptors() == (catalog.get("forecast"), catalog.get("bare"))
    assert catalog.get("other") is None


def test_resolve_and_subset_keep_the_order_and_drop_unknown_names(catalog):
    names = ["bare", "other", "debug", "bare"]
    assert catalog.resolve(names) == (debug, bare)
    assert [each.name for each in catalog.subset(iter(names))] == ["debug", "bare"]
    assert catalog.subset(names).manifest_entries() == ("bare",)
    with pytest.raises(TypeError, match="list of names"):
        catalog.subset("bare")


def test_nothing_handed_out_changes_it(catalog):
    before, found = pickle.dumps(catalog), catalog.get("forecast")
    found.parameters["properties"].clear()
    found.metadata["tags"].clear()
    for holder, name in ((catalog, "problems"), *((found, n) for n in ("name", "parameters", "x"))):
        with pytest.raises(AttributeError):
            setattr(holder, name, None)
        with pytest.raises(AttributeError):
            delattr(holder, name)
    assert pickle.dumps(catalog) == before


def test_a_duplicate_is_refused_even_if_hidden():
    with pytest.raises(toolcrib.DuplicateToolError, match='"debug"'):
        ToolCatalog.from_tools([debug, tool(bare, name="debug")])


def test_any_object_with_a_name_and_description_is_read_once():
    thing = SimpleNamespace(name="a.b", description="\n One\u2028c: two", metadata={})
    catalog = ToolCatalog.from_tools([thing])
    thing.description, thing.metadata["visible_to_agents"] = "Other", False
    assert catalog.manifest_entries() == ("a.b: One",)
    assert catalog.resolve(["a.b"]) == (thing,)
    assert ToolCatalog.from_tools([thing]).manifest_entries() == ()


@pytest.mark.parametrize("record", [dict, SimpleNamespace])
def test_a_registration_can_hide_and_never_reveal(record):
    registrations = {
        "forecast": record(category="sky", visible_to_agents=False),
        "debug": record(visible_to_agents=True),
    }
    registry = SimpleNamespace(
        all_tools=lambda: [forecast, debug, bare], get_registration=registrations.get
    )
    catalog = ToolCatalog.from_registry(registry)
    assert catalog.manifest_entries() == ("bare",)
    assert [each.category for each in catalog] == ["sky", "general", "general"]


def through_a_registry(catalog):
    registry = ToolRegistry()
    for each in catalog:
        registry.register(each)
    return ToolCatalog.from_registry(registry)


@pytest.mark.parametrize(
    "rebuild",
    [
        ToolCatalog,
        ToolCatalog.from_tools,
        through_a_registry,
        lambda catalog: catalog.subset(["say"]),
        lambda catalog: pickle.loads(pickle.dumps(catalog)),
    ],
)
def test_a_descriptor_takes_its_rules_and_hooks_along(project, rebuild):
    project.install(
        "talk",
        """
        from toolcrib import hookimpl, tool

        @tool
        def echo(text: str, times: int):
            return text * times

        @hookimpl
        def toolcrib_before_call(call):
            return {"text": call.arguments["text"].upper()}
        """,
    )
    catalog = project.compile(
        """
        [plugins.talk.tools.echo]
        name = "say"
        pin = { times = 2 }
        approval = "never"
        rate_limit = "1/hour"
        """
    )
    with Executor(rebuild(catalog)) as executor:
        assert executor.call("say", {"text": "a"}).content == "AA"
        assert executor.call("say", {"text": "a"}).error.kind == "rate_limited"


def test_a_function_under_a_second_name_survives_a_pickle():
    catalog = ToolCatalog.from_tools([tool(forecast, name="outlook")])
    with Executor(pickle.loads(pickle.dumps(catalog)), auto_approve=True) as executor:
        assert executor.call("outlook", {"city": "Oslo"}).data == ["Oslo", 3]
