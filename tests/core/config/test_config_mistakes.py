"""Nothing is ignored: each mistake has its file, line, cause and fix."""

import sys

import pytest

from support.project import WEATHER


@pytest.fixture(autouse=True)
def weather(project):
    project.install("weather", WEATHER)


PLUGIN = "[plugins.weather]\n"
TOOL = "[plugins.weather.tools.forecast]\n"
HUGE = "0x" + "f" * 5000


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        (TOOL + "visible = false", 'write visibility = "hidden"'),
        (TOOL + "hidden = true", 'write visibility = "hidden"'),
        (TOOL + 'visibilty = "hidden"', 'did you mean "visibility"?'),
        (TOOL + 'visibility = "hiden"', 'did you mean "hidden"?'),
        (TOOL + "visibility = false", 'must be one of "visible", "hidden"'),
        (TOOL + 'rename = "x"', 'did you mean "name"?'),
        (TOOL + 'name = " "', "must not be empty"),
        (TOOL + 'prefix = "x"', "it belongs in [plugins.PLUGIN]"),
        (TOOL + "pin = 1", "must be a table"),
        (TOOL + "pin = { days = nan }", "must be JSON"),
        (TOOL + 'params.city.descripton = "x"', 'did you mean "description"?'),
        (TOOL + 'params.city = "x"', "must be a table"),
        (PLUGIN + "disabled = true", "write enabled = false"),
        (PLUGIN + 'enabled = "false"', "write false, without quotes"),
        (PLUGIN + 'only = "forecast"', 'write ["forecast"]'),
        (PLUGIN + "only = [1]", "a list of text"),
        (PLUGIN + 'only = ["forcast"]', 'did you mean "forecast"?'),
        (PLUGIN + 'api_key = "x"', "settings = { api_key"),
        (PLUGIN + "timeout = 0", "seconds above 0"),
        (PLUGIN + "timeout = nan", "seconds above 0"),
        (PLUGIN + "timeout = true", "seconds above 0"),
        (PLUGIN + "max_output = 1.5", "whole number"),
        (PLUGIN + 'rate_limit = "0/minute"', '"10/minute"'),
        (PLUGIN + 'rate_limit = "10/ms"', '"10/minute"'),
        pytest.param(PLUGIN + f'rate_limit = "1/{" " * 10**6}!"', '"10/minute"', id="long rate"),
        pytest.param(PLUGIN + f"category = {HUGE}", "not a huge number", id="huge for text"),
        pytest.param(PLUGIN + f"max_output = {HUGE}", "too large", id="huge count"),
        pytest.param(PLUGIN + f"settings.a = [{HUGE}]", "size of a number", id="huge setting"),
        pytest.param(PLUGIN + f"settings{'.a' * 99} = 1", "deeper than 64", id="deep setting"),
        pytest.param(PLUGIN + f'only = ["{"[" * 10**6}"]', "than 1,000", id="long pattern"),
        pytest.param(f'#\n[plugins.weather.tools."{"*" * 1001}"]', "than 1,000", id="long rule"),
        (PLUGIN + 'approval = "write"', 'did you mean "writes"?'),
        ("[catalog]\nenabled = false", "it belongs in"),
        ('[catalog]\nextends = "base.toml"', "the top of the file"),
        ('[profiles.review]\nexlude = ["alerts"]', 'did you mean "exclude"?'),
        ("#\n[tools.forecast]", "[plugins.PLUGIN.tools.forecast]"),
        ("#\n[plugin.weather]", "write [plugins.weather]"),
        ("#\n[[plugins.weather]]", "must be a table"),
        ("#\n[plugins.weather.forecast]", "[plugins.weather.tools.forecast]"),
        ("#\n[plugins.wether]", 'did you mean "weather"?'),
        ("#\n[plugins.weather.tools.forcast]", 'has no tool "forcast"\n  did you mean "forecast"?'),
        ('#\n[plugins.weather.tools."test_*"]', 'no tool matching "test_*"'),
        ('[plugins.host]\nuse = "weather"', "the host's own tools"),
    ],
)
def test_a_mistake_names_line_and_fix(project, toml, expected):
    (problem,) = project.problems(toml)
    assert problem.startswith("tools.toml:2: ")
    assert expected in problem


def test_use_and_module_exclude_each_other(project):
    (problem,) = project.problems('[plugins.x]\nuse = "weather"\nmodule = "plug_weather"')
    assert problem.startswith('tools.toml:3: plugin "x" has both')


def test_every_stage_reports_together(project):
    problems = project.problems("""
        [catalog]
        aproval = "never"
        [plugins.nowhere]
        [plugins.weather.tools.forcast]
        [plugins.weather.tools.forecast]
        pin = { days = "many" }
        name = "alerts"
        [profiles.review]
        plugins = ["wether"]
    """)
    *placed, clash = problems
    assert sorted(int(each.split(":")[1]) for each in placed) == [2, 3, 4, 6, 9]
    assert clash.startswith('two tools are named "alerts"')


def test_lines_are_found_past_text_that_looks_like_keys(project):
    problems = project.problems('''
        # [plugins.weather.tools.alerts]
        [plugins.weather]
        only = [  # oops = 1
            "*",
        ]
        tools.'forecast'.description = """
        [plugins.weather.tools.alerts]
        oops = \\""" 1
        """
        tools."al\\u0065rts" = { description = "} oops = 1", oops = 1 }
        [ plugins . weather . tools . debug_dump ]
        oops = [{ a = 1 }, [2]]
        again = 1979-05-27 07:32:00
    ''')
    assert [each.split(":")[1] for each in problems] == ["10", "12", "13"]


def test_a_rule_may_be_optional(project):
    assert len(project.compile("[plugins.weather.tools.gone]\noptional = true")) == 3


@pytest.mark.parametrize(
    "toml",
    [
        "[plugins.weather]\nenabeld = false",
        '[plugins.weather]\nenabled = "false"',
        "[plugins.wether]\nenabled = false",
        "[plugin.weather]\nenabled = false",
        "[catalog]\ndiscovr = false",
        "[catalogue]\ndiscover = false",
        "discover = false",
        '[catalog]\ndiscovr = false\n[profiles.p]\nplugins = ["weather"]\ntools = ["alerts"]',
    ],
)
def test_a_plugin_that_a_typo_was_to_keep_out_is_not_imported(project, toml):
    assert len(project.problems(toml)) == 1
    assert "plug_weather" not in sys.modules


@pytest.mark.parametrize("written", ["wether", "Weather", "toolcrib-weather", "toolcrib_weather"])
def test_an_optional_table_with_the_wrong_name_exposes_nothing(project, written):
    (problem,) = project.problems(f'[plugins.{written}]\nrequired = false\nvisibility = "hidden"')
    assert 'did you mean "weather"?' in problem


def test_an_env_file_that_cannot_be_read_hides_no_other_mistake(project):
    (project.folder / ".env").mkdir()
    toml = f'catalog.env_file = ".env"\n{TOOL}pin.days = "${{DAYS_AHEAD}}"\nnmae = "x"'
    assert project.problems(toml)[1:] == ('tools.toml:2: tool "forecast": .env: not a file',)


@pytest.mark.timeout(60)
def test_many_isolated_tables_cost_no_more_than_each_alone(project):
    tables = (
        f'[plugins.p{n}]\nuse = "weather"\nisolate = true\nenabled = false\n' for n in range(5000)
    )
    assert len(project.compile("".join(tables))) == 0
