import pytest

from support.project import WEATHER, names, tools_named

BASE = 'plugins.disk.prefix = "workspace_"\n[profiles.p]\n'
AWAY = "\n[plugins.vcs]\nenabled = false"


@pytest.fixture(autouse=True)
def plugins(project):
    project.install("weather", WEATHER)
    project.install("disk", tools_named("read", "save"))
    project.install("vcs", tools_named())


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("", ["workspace_read", "workspace_save", "forecast", "alerts", "debug_dump"]),
        ('exclude = ["workspace_*", "alerts"]', ["forecast", "debug_dump"]),
        ("tools = []", []),
        ('tools = ["alerts", "*_r*"]', ["workspace_read", "alerts"]),
        (
            'plugins = ["disk"]\ncategories = ["weather"]\ntools = ["alerts"]\n'
            'exclude = ["workspace_save"]',
            ["workspace_read", "forecast", "alerts"],
        ),
    ],
)
def test_a_profile_is_the_union_less_what_it_excludes(project, profile, expected):
    assert names(project.compile(BASE + profile, profile="p")) == expected
    assert len(project.compile(BASE + profile)) == 5


def test_a_profile_brings_back_nothing_that_was_dropped(project):
    toml = 'plugins.weather.only = ["alerts"]\nprofiles.p.tools = ["forecast"]'
    assert names(project.compile(toml, profile="p")) == []


def test_an_unknown_profile(project):
    (problem,) = project.problems("[profiles.review]", profile="reveiw")
    assert 'did you mean "review"?' in problem


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('plugins = ["wether"]', '"weather"'),
        ('categories = ["wether"]', '"weather"'),
        ('tools = ["alert"]', '"alerts"'),
        ('tools = ["read"]', '"workspace_read"'),
    ],
)
def test_what_matches_nothing_is_an_error_also_in_a_profile_not_asked_for(project, line, advice):
    (problem,) = project.problems(BASE + line)
    assert problem.startswith("tools.toml:3: ")
    assert advice in problem


def test_a_profile_may_name_the_tools_of_a_plugin_that_is_away(project):
    profile = 'categories = ["vcs"]\ntools = ["git_log", "alerts"]\nexclude = ["git_*", "git_push"]'
    assert names(project.compile(BASE + profile + AWAY, profile="p")) == ["alerts"]


@pytest.mark.parametrize("written", ["debug_dmp", "dbug_*", "save", "sa*", "weather"])
@pytest.mark.parametrize("away", ["", AWAY])
def test_a_slip_in_exclude_exposes_nothing(project, written, away):
    (problem,) = project.problems(f'{BASE}exclude = ["{written}"]{away}', profile="p")
    assert f'no tool matches "{written}"' in problem
