import logging

import pytest

import toolcrib
from toolcrib import DuplicateToolError, EventBus, ToolCatalog, ToolError, ToolRegistry


def divide(a: int, b: int = 1):
    """Divide."""
    return a // b


def wipe():
    """Wipe."""


@pytest.fixture
def registry():
    made = ToolRegistry()
    made.register(divide, category="maths")
    made.register(wipe, visible_to_agents=False)
    return made


def test_views(registry):
    assert isinstance(registry, toolcrib.ToolRegistryLike)
    assert (registry.count(), registry.all_tools()) == (2, [divide, wipe])
    assert [(each.name, each.category) for each in registry.list_tools()] == [("divide", "maths")]
    assert registry.get_tool_info("wipe").visibility == "hidden"
    assert registry.get_tool_info("other") is registry.get_registration("other") is None
    assert ToolCatalog.from_registry(registry) == registry.compile()


def test_registering_is_logged_and_a_duplicate_raises(caplog):
    registry = ToolRegistry()
    with caplog.at_level(logging.INFO, "toolcrib"):
        assert registry.register(wipe) is wipe
    assert [(r.levelname, "wipe" in r.message) for r in caplog.records] == [("INFO", True)]
    with pytest.raises(DuplicateToolError, match="wipe"):
        registry.register(wipe)
    assert registry.count() == 1


def test_compiling_ends_registration(registry):
    assert registry.compile().manifest_entries() == ("divide: Divide.",)
    with pytest.raises(RuntimeError, match="compiled"):
        registry.register(toolcrib.tool(wipe, name="other"))
    assert registry.execute("divide", {"a": 4}).data == 4


def test_execute_raises_for_the_callers_mistakes_and_not_the_tools(registry):
    bus = EventBus()
    assert registry.execute("divide", {"a": 1, "b": 0}, bus).error.kind == "failed"
    for name, kind in (
        ("wipe", "unknown_tool"),
        ("x", "unknown_tool"),
        ("divide", "invalid_arguments"),
    ):
        with pytest.raises(ToolError) as caught:
            registry.execute(name, {}, event_bus=bus)
        assert caught.value.kind == kind
    assert len(bus.recent_events()) == 4
