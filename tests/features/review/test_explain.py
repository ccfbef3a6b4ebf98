import random

import pytest

import toolcrib
from support.project import WEATHER, tools_named
from toolcrib._config.config import Config
from toolcrib_review.explanation import find, heading, rows
from toolcrib_review.review import Review

FILE = """
    extends = "base.toml"
    [plugins.weather]
    timeout = 10
    prefix = "w_"
    [plugins.weather.tools."*"]
    timeout = 7
    [plugins.weather.tools.forecast]
    name = "outlook"
    timeout = 5
    pin = { days = "${DAYS}" }
    params.city.description = "In Norway."
    [plugins.weather.tools."debug_*"]
    visibility = "hidden"
    [plugins.weather.tools.alerts]
    enabled = false
    [profiles.calm]
    exclude = ["outlook"]
"""


@pytest.fixture
def weather(project):
    project.install("weather", WEATHER, version="2.1")
    project.write("base.toml", '[catalog]\napproval = "writes"\ntimeout = 60')
    project.write("tools.toml", FILE)
    return project


def explained(name, profile=None, locked=False):
    """The heading, and each fact that stands as its value and who decided it."""
    review = Review(Config("tools.toml"), profile, locked)
    entry = find(review, name)[0]
    facts = {key: (value, by) for key, value, by in rows(review.config, entry) if key}
    return "\n".join(heading(review, entry)), facts


def test_each_fact_has_its_line_and_what_lost_to_it(weather):
    done = weather.cli("explain", "outlook", env={"DAYS": "98765"})
    assert done.returncode == 0 and "98765" not in done.stdout + done.stderr
    assert done.stdout.startswith(
        "outlook: visible, and runs without approval\n"
        '  from plugin "weather" (toolcrib-weather 2.1), which declares it as "forecast"\n'
    )
    for expected in (
        'name\t"outlook"\ttools.toml:8\n\tin place of "w_forecast"\ttools.toml:4\n',
        "timeout\t5\ttools.toml:9\n\tin place of 7\ttools.toml:6\n"
        "\tin place of 10\ttools.toml:3\n\tin place of 60\tbase.toml:3\n",
        'approval\t"writes"\tbase.toml:2\n',
        'category\t"weather"\tits author\n',
        "max_output\t50000\tthe default\n",
        'pin.days\t"${DAYS}"\ttools.toml:10\n',
        'params.city.description\t"In Norway."\ttools.toml:11\n',
        "profiles.calm\tout\ttools.toml:17\n",
    ):
        assert expected in done.stdout


@pytest.mark.parametrize("locked", [False, True])
def test_hidden_dropped_and_narrowed_tools_are_explained(weather, monkeypatch, locked):
    monkeypatch.setenv("DAYS", "2")
    if locked:
        weather.cli("lock")
        weather.install("weather", "raise SystemExit", version="2.1")
    said, facts = explained("debug_dump", locked=locked)
    assert said.startswith("w_debug_dump: hidden") and ("tools.lock" in said) == locked
    assert facts["visibility"] == ('"hidden"', "tools.toml:13")
    said, facts = explained("weather.alerts", locked=locked)
    assert "dropped" in said and facts["enabled"] == ("false", "tools.toml:15")
    assert 'outside the profile "calm" (tools.toml:17)' in explained("forecast", "calm", locked)[0]


def test_a_tool_that_only_leaves_out_or_that_its_disabled_plugin_has_in_the_lock(weather):
    weather.write("tools.toml", '[plugins.weather]\n\nonly = ["alerts"]')
    assert explained("forecast")[1]["only"] == ('["alerts"]', "tools.toml:3")
    weather.cli("lock")
    weather.write("tools.toml", "[plugins.weather]\nenabled = false")
    assert explained("forecast", locked=True)[1]["enabled"] == ("false", "tools.toml:2")


def test_what_the_author_insists_on_is_the_authors(project):
    source = """
        from toolcrib import tool
        @tool(name="a.b", visibility="hidden", metadata={"needs_approval": True})
        def one(): "One."
    """
    project.install("own", source)
    project.write("tools.toml", '[catalog]\napproval = "never"\nvisibility = "visible"')
    said, facts = explained("a.b")
    assert "on because it is installed" in said
    assert facts["name"] == ('"a_b"', "the providers' rules for names")
    assert facts["visibility"] == ('"hidden"', "its author")
    assert facts["approval"] == ('"always"', "its author")


def test_no_setting_is_shown(project):
    project.install(
        "weather",
        WEATHER + "\n    from toolcrib import hookimpl\n"
        "    @hookimpl\n    def toolcrib_tools(settings): return [alerts]\n",
    )
    project.write("tools.toml", '[plugins.weather]\nsettings = { key = "written-out" }')
    assert explained("alerts")[1]["settings.key"] == ("(not shown)", "tools.toml:2")


def test_every_tool_of_that_name_is_explained_and_the_callable_one_first(project):
    for name in ("one", "two"):
        project.install(name, tools_named("search"))
    project.write("tools.toml", '[plugins.one]\nprefix = "one_"')
    lines = project.cli("explain", "search").stdout.splitlines()
    assert [line.split(":")[0] for line in lines if ": visible" in line] == ["search", "one_search"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("outlok", 'did you mean "outlook"?'),
        ("weather", "is a plugin; name one of its tools"),
        ("old_tool", 'plugin "old" (toolcrib-old 1.0) is disabled at tools.toml:19'),
        ("file_read", "off until they have a table"),
    ],
)
def test_an_unknown_name_gets_advice_and_no_disabled_plugin_is_imported(weather, name, advice):
    weather.install("old", "open('imported', 'w')")
    weather.write("tools.toml", FILE + "    [plugins.old]\n    enabled = false")
    done = weather.cli("explain", name, env={"DAYS": "1"})
    assert (done.returncode, done.stdout) == (2, "") and advice in done.stderr
    assert not (weather.folder / "imported").exists()


@pytest.mark.parametrize("seed", range(30))
def test_the_line_that_it_names_is_the_one_that_the_compiler_obeys(weather, seed):
    """Every line has a number of its own, so the compiled value tells which one won."""
    chance = random.Random(seed)
    tables = ["catalog", "plugins.weather"]
    tables += [f'plugins.weather.tools."{name}"' for name in ("forecast", "*", "f*", "*t")]
    places = {}
    for file, lines in (("tools.toml", ['extends = "base.toml"']), ("base.toml", [])):
        for table in chance.sample(tables, chance.randint(1, 4)):
            number = len(places) + 1000
            lines += [f"[{table}]", f"max_output = {number}"]
            places[number] = f"{file}:{len(lines)}"
        weather.write(file, "\n".join(lines))
    obeyed = toolcrib.compile("tools.toml").get("forecast")._rules.max_output
    assert explained("forecast")[1]["max_output"] == (str(obeyed), places[obeyed])


def test_a_pinned_table_is_shown_as_the_files_merge_it(project):
    project.install("mine", "import toolcrib\n@toolcrib.tool\ndef one(opts: dict): return opts")
    project.write("base.toml", "[plugins.mine.tools.one]\npin.opts = { a = 1 }")
    project.write("tools.toml", 'extends = "base.toml"\n[plugins.mine.tools.one]\npin.opts.c = 3')
    assert project.cli("call", "one", "--auto-approve").stdout.replace(" ", "") == '{"a":1,"c":3}\n'
    assert project.cli("explain", "one").stdout.splitlines()[-2:] == [
        'pin.opts\t{"a": 1, "c": 3}\ttools.toml:3',
        '\tmerged with {"a": 1}\tbase.toml:2',
    ]


def test_a_plugin_disabled_after_locking_keeps_its_names(weather):
    weather.cli("lock", env={"DAYS": "1"})
    weather.write("tools.toml", FILE.replace("timeout = 10", "enabled = false"))
    said, facts = explained("outlook", locked=True)
    assert said.startswith("outlook: dropped") and facts["enabled"] == ("false", "tools.toml:3")


def test_with_no_file_the_defaults_are_explained(project):
    project.install("weather", WEATHER)
    for command in (("explain", "forecast"), ("report", "-o", "-")):
        done = project.cli(*command)
        assert done.returncode == 0 and "forecast" in done.stdout and "defaults" in done.stderr
    assert project.cli("explain", "forecast", "--config", "tools.toml").returncode == 2
    assert '"files" is a plugin' in project.cli("explain", "files").stderr


def test_a_tool_that_a_check_objects_to_is_explained_and_not_reported(project):
    project.install("weather", WEATHER)
    project.install("law", "import toolcrib\n@toolcrib.hookimpl\ndef toolcrib_check(): return 'no'")
    project.write("tools.toml", "[plugins.law]")
    done = project.cli("explain", "forecast")
    assert (done.returncode, done.stderr) == (2, 'plugin "law": no\n')
    assert done.stdout.startswith("forecast: visible")
    assert project.cli("report").returncode == 2 and not (project.folder / "tools.html").exists()
