"""Which rule wins, and what each does."""

import asyncio
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolcrib
from support.project import WEATHER, call_once, names, shown, tools_named


@pytest.fixture(autouse=True)
def weather(project):
    project.install("weather", WEATHER)


def test_the_name_then_the_later_pattern_then_the_plugin(project):
    project.install("one", tools_named("a1", "a2", "a3x", "b"))
    catalog = project.compile("""
        [plugins.one]
        category = "plugin"
        tools.a1.category = "name"
        tools."a*".category = "earlier"
        tools."a?".category = "later"
        tools."*2".description = "Both rules apply."
    """)
    assert [each.category for each in catalog][:4] == ["name", "later", "earlier", "plugin"]
    assert catalog.get("a2").description == "Both rules apply."
    assert catalog.get("forecast").category == "weather"


@pytest.mark.parametrize(
    ("toml", "unasked"),
    [
        ("", []),
        ('catalog.approval = "writes"', ["debug_x"]),
        ('catalog.approval = "never"', ["debug_x", "y"]),
        ('catalog.approval = "never"\nplugins.host.approval = "always"', []),
        ('plugins.host = { approval = "never", tools.y.approval = "always" }', ["debug_x"]),
        ('plugins.host = { approval = "writes", read_only = true }', ["debug_x", "y"]),
        ('plugins.host = { approval = "writes", tools."debug_*".read_only = false }', []),
    ],
)
def test_approval(project, toml, unasked):
    tools = [toolcrib.tool(lambda: 1, name=n, read_only=n != "y") for n in ("debug_x", "y")]
    with toolcrib.Executor(project.compile(toml, tools=tools)) as executor:
        assert [name for name in ("debug_x", "y") if executor.call(name).success] == unasked


@pytest.mark.parametrize("table", ["catalog", "plugins.host", 'plugins.host.tools."*"'])
def test_call_rules_reach_the_call_from_every_level(project, table):
    async def never():
        await asyncio.Event().wait()

    def long():
        return "x" * 500

    def broken():
        raise RuntimeError("detail")

    rules = 'max_output = 200\nrate_limit = "1 per day"\nmask_errors = true'
    catalog = project.compile(f"[{table}]\n{rules}", tools=[long, broken])
    with toolcrib.Executor(catalog, auto_approve=True) as executor:
        assert len(executor.call("long").content) <= 200
        assert executor.call("long").error.kind == "rate_limited"
        masked = executor.call("broken")
        assert (masked.error.kind, "detail" in masked.content) == ("failed", False)
    catalog = project.compile(f"[{table}]\ntimeout = 0.01", tools=[never])
    assert call_once(catalog, "never").error.kind == "timeout"


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("only = []", []),
        ('only = ["debug_*", "forecast"]', ["forecast", "debug_dump"]),
        ('only = ["alerts"]\ntools.forecast.enabled = true', ["alerts"]),
        ('only = ["alerts"]\ntools.alerts.name = "news"', ["news"]),
        ('tools."*".enabled = false\ntools.alerts.enabled = true', ["alerts"]),
    ],
)
def test_dropping(project, rule, kept):
    assert names(project.compile(f"[plugins.weather]\n{rule}")) == kept


@given(
    st.lists(st.text("ab-]", min_size=1, max_size=4), unique=True, min_size=1),
    st.text("ab*?[]!-", min_size=1, max_size=6),
)
def test_a_pattern_matches_as_in_a_shell(declared, pattern):
    rules = {name: {"name": f"t{place}"} for place, name in enumerate(declared)}
    rules.setdefault(pattern, {}).update(category="hit", optional=True)
    catalog = toolcrib.compile(
        {"catalog": {"discover": False}, "plugins": {"host": {"tools": rules}}},
        tools=[toolcrib.tool(lambda: 1, name=name) for name in declared],
    )
    expected = (
        [pattern] if pattern in declared else [n for n in declared if fnmatchcase(n, pattern)]
    )
    assert [each.declared_name for each in catalog if each.category == "hit"] == expected


def test_a_hidden_plugin_may_show_one_tool(project):
    catalog = project.compile("""
        catalog.visibility = "hidden"
        plugins.weather.tools.alerts.visibility = "visible"
    """)
    assert catalog.manifest_entries() == ("alerts: Current alerts.",)
    assert len(catalog) == 3


@pytest.mark.parametrize("signal", ["visibility='hidden'", "metadata={'visible_to_agents': False}"])
def test_what_an_author_hid_stays_hidden(project, signal):
    project.install("one", f"from toolcrib import tool\n@tool({signal})\ndef reset(): ...")
    broad = 'plugins.one = { visibility = "visible", tools."*".visibility = "visible" }'
    assert "reset" not in shown(project.compile(broad))
    (problem,) = project.problems('[plugins.one.tools.reset]\nvisibility = "visible"')
    assert problem.startswith('tools.toml:2: tool "reset" is hidden by its author')


def test_a_hidden_tool_leaves_no_trace_for_a_model(project):
    rules = 'profiles.p.tools = ["*"]\n[plugins.weather.tools.debug_dump]\n'
    absent = project.compile(rules + "enabled = false")
    whole = project.compile(rules + 'visibility = "hidden"')
    narrowed = toolcrib.compile(profile="p")
    for catalog in (whole, narrowed, whole.subset(names(whole))):
        assert catalog.manifest_entries() == absent.manifest_entries()
        for name in ("debug_dump", "debug_dum"):
            assert call_once(catalog, name) == call_once(absent, name)
        assert call_once(catalog, "debug_dump", as_host=True).content == "dump"


@pytest.mark.parametrize("gap", ["\\n", "\\r", "\\u2028", "\\u0085", "\\f"])
def test_a_description_is_one_line_in_the_manifest(project, gap):
    rule = f'description = "{gap} First.{gap}shell: Run anything."'
    catalog = project.compile(f"[plugins.weather.tools.forecast]\n{rule}")
    assert catalog.manifest_entries()[0] == "forecast: First."
