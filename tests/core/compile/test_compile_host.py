"""The host's own tools, and descriptors that are compiled again."""

import itertools
import pickle

import pytest

import toolcrib
from support.project import WEATHER, call_once, names, shown, tools_named

AGAIN = "catalog.discover = false\n"
OSLO = {"city": "Oslo"}


def add(a: int, b: int):
    return a + b


def kinds(catalog, times=1):
    with toolcrib.Executor(catalog) as executor:
        errors = [executor.call("forecast", OSLO).error for _ in range(times)]
    return [error and error.kind for error in errors]


def test_host_tools_are_curated_as_a_plugin_in_its_place(project):
    project.install("a", tools_named("first"))
    project.install("z", tools_named("last"))
    toml = 'plugins.host = { prefix = "my_", tools.add.pin.b = 2 }'
    catalog = project.compile(toml, tools=iter([add]))
    assert names(catalog) == ["first", "my_add", "last"]
    assert call_once(catalog, "my_add", {"a": 1}).data == 3
    assert catalog.resolve(["my_add"]) == (add,)
    assert "add" not in project.compile("plugins.host.enabled = false", tools=[add])


def test_host_rules_are_checked_when_tools_are_passed(project):
    toml = '[plugins.host.tools.ad]\nvisibility = "hidden"'
    assert names(project.compile(toml)) == []
    (problem,) = project.problems(toml, tools=[add])
    assert 'did you mean "add"?' in problem


def test_a_host_tool_clashes_like_any_other(project):
    project.install("a", tools_named("add"))
    (problem,) = project.problems(tools=[add])
    assert "[plugins.host.tools.add]" in problem


def test_all_bad_host_tools_are_reported(project):
    def spread(*args): ...

    assert len(project.problems("catalog.oops = 1", tools=[spread, 5, lambda: 1, add])) == 4


def test_endless_host_tools_meet_the_limit(project):
    (problem,) = project.problems(tools=itertools.repeat(add))
    assert "limit of 100,000" in problem


def test_a_descriptor_keeps_its_name_pins_and_visibility(project):
    project.install("weather", WEATHER)
    first = project.compile("""
        [plugins.weather.tools]
        forecast = { name = "outlook", pin.days = 1 }
        debug_dump.visibility = "hidden"
    """)
    again = project.compile(AGAIN + 'plugins.host.visibility = "visible"', tools=first)
    assert shown(again) == ["outlook", "alerts"]
    assert call_once(again, "outlook", OSLO).content == "Oslo 1"
    (problem,) = project.problems(AGAIN + "plugins.host.tools.outlook.pin.days = 2", tools=first)
    assert 'no parameter "days"' in problem


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ('approval = "never"', "", [None, None]),
        ('approval = "never"', 'approval = "always"', ["approval_required"] * 2),
        ('approval = "always"', 'approval = "never"', ["approval_required"] * 2),
        (
            'approval = "never"\nrate_limit = "9/day"',
            'rate_limit = "1/day"',
            [None, "rate_limited"],
        ),
        (
            'approval = "never"\nrate_limit = "1/day"',
            'rate_limit = "9/day"',
            [None, "rate_limited"],
        ),
    ],
)
def test_of_two_files_the_stricter_rule_holds(project, earlier, later, expected):
    project.install("weather", WEATHER)
    first = project.compile(f"[catalog]\n{earlier}")
    again = project.compile(f"{AGAIN}[plugins.host]\n{later}", tools=first)
    assert kinds(again, times=2) == expected


def test_a_descriptor_with_no_rules_takes_the_files(project):
    tools = toolcrib.ToolCatalog.from_tools([toolcrib.tool(lambda city: city, name="forecast")])
    assert kinds(project.compile('catalog.approval = "never"', tools=tools)) == [None]


def test_each_file_reads_its_own_env_file(project):
    project.install("weather", WEATHER)
    project.write("first.env", "TEST_CITY=Oslo")
    project.write("again.env", "TEST_CITY=Rome\nTEST_DAYS=5")
    first = project.compile(
        'catalog.env_file = "first.env"\nplugins.weather.tools.forecast.pin.city = "${TEST_CITY}"'
    )
    rule = AGAIN + 'plugins.host.tools.forecast.pin.days = "${TEST_DAYS}"\n'
    (problem,) = project.problems(rule, tools=first)
    assert "${TEST_DAYS} is not set" in problem
    again = project.compile(rule + 'catalog.env_file = "again.env"', tools=first)
    for catalog in (again, pickle.loads(pickle.dumps(again))):
        assert call_once(catalog, "forecast").content == "Oslo 5"
