"""The page as text. `tests/integration/test_report_page.py` opens it in a browser."""

import os
import re
import threading
from html import unescape

import pytest

from support.project import WEATHER

FILE = """
    [plugins.weather]
    category = "weather"
    [plugins.weather.tools.forecast]
    name = "outlook"
    pin = { city = "${CITY}" }
    [plugins.weather.tools."debug_*"]
    visibility = "hidden"
    [plugins.weather.tools.alerts]
    enabled = false
    [plugins.keys]
    settings = { key = "written-out", other = "${CITY}" }
    [plugins.git]
    enabled = false
    [profiles.none]
    exclude = ["*"]
"""
KEYS = """
    from toolcrib import hookimpl, tool
    @hookimpl
    def toolcrib_tools(settings):
        return [tool(lambda: "", name="ask", description="Ask $title of " + settings["other"])]
"""


@pytest.fixture
def weather(project, monkeypatch):
    monkeypatch.setenv("CITY", "Secretville")
    project.install("weather", WEATHER)
    project.install("keys", KEYS)
    project.write("tools.toml", FILE)
    return project


def section(page, name):
    inside = re.search(f'(?s)<(section|dl) id="{name}">(.*?)</\\1>', page)[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", inside)).split())


def test_it_says_what_each_line_changed_and_no_secret(weather):
    done = weather.cli("report", "-o", "out.html")
    page = (weather.folder / "out.html").read_text("utf-8")
    assert (done.returncode, done.stdout) == (0, "")
    assert section(page, "changes") == (
        "What the rules changed"
        ' tools.toml:2 category "general" → "weather" debug_dump'
        ' tools.toml:4 name "forecast" → "outlook"'
        ' tools.toml:5 pin.city "${CITY}" outlook'
        ' tools.toml:7 visibility "visible" → "hidden" debug_dump'
        " tools.toml:9 enabled false alerts"
        " tools.toml:13 enabled false all of git"
    )
    assert section(page, "totals").startswith("visible 2 hidden 1 dropped 1 plugins 2")
    assert "Ask $title of ${CITY}" in page
    for secret in ("Secretville", "written-out", str(weather.root)):
        assert secret not in page
    assert weather.cli("report", "-o", "-").stdout == page


def test_only_what_a_model_sees_has_a_cost(weather):
    chart = section(weather.cli("report", "-o", "-").stdout, "cost")
    assert re.findall(r"(\w+) \d+ in descriptions, \d+ in parameters \d+ (\d) tool", chart) == [
        ("weather", "1"),
        ("keys", "1"),
    ]
    page = weather.cli("report", "-o", "-", "--profile", "none").stdout
    assert "No tool is visible." in page and "outside the profile 3" in section(page, "totals")


def test_an_empty_catalogue_has_a_page_too(project):
    project.write("tools.toml", "")
    assert project.cli("report").returncode == 0
    assert "Nothing" in section((project.folder / "tools.html").read_text("utf-8"), "changes")


@pytest.mark.parametrize("output", ["tools.toml", "./tools.lock", "link", "no/such.html", ".", ""])
def test_it_overwrites_none_of_its_inputs_and_names_what_cannot_be_written(weather, output):
    os.symlink("tools.toml", "link")
    before = {each: each.read_bytes() for each in weather.folder.iterdir()}
    done = weather.cli("report", "-o", output)
    assert done.returncode == 2 and output in done.stderr and "Traceback" not in done.stderr
    assert before == {each: each.read_bytes() for each in weather.folder.iterdir()}


def test_a_named_pipe_is_written_to_and_not_replaced(weather):
    os.mkfifo(pipe := weather.folder / "pipe")
    got = []
    reader = threading.Thread(target=lambda: got.append(pipe.read_bytes()), daemon=True)
    reader.start()
    assert weather.cli("report", "-o", "pipe").returncode == 0
    reader.join(30)
    assert pipe.is_fifo() and got[0].endswith(b"</html>\n")


def reported(project, toml):
    project.write("tools.toml", toml)
    done = project.cli("report", "-o", "-")
    assert done.returncode == 0, done.stderr
    return unescape(re.sub(r"<.*?>", "", done.stdout))


def test_it_warns_of_the_sandbox_as_check_does(project):
    text = reported(project, '[sandbox]\nunconfined = true\nreadable = ["nope"]\n[plugins.git]')
    assert "nothing confines" in text and '"nope" in readable does not exist' in text
    assert "sandbox.unconfined\ttrue\ttools.toml:2" in project.cli("explain", "git_diff").stdout


def test_why_a_plugin_is_skipped_may_quote_a_setting_and_is_left_out(project):
    project.install("keys", KEYS.replace("return [", "raise ValueError(settings); ["))
    text = reported(project, '[plugins.keys]\nrequired = false\nsettings.key = "written-out"')
    assert '1 plugin skipped ("keys")' in text and "written-out" not in text


def test_a_change_at_the_end_of_a_long_description(project):
    start = "Word. " * 60
    project.install("mine", f"import toolcrib\n@toolcrib.tool\ndef one(): '{start}First.'")
    text = reported(project, f'[plugins.mine.tools.one]\ndescription = "{start}Second."')
    assert f'First." → "{start}Second."' in text
    assert f'in place of "{start}First."' in project.cli("explain", "one").stdout


def test_a_name_that_the_file_and_then_the_providers_change(weather):
    text = reported(weather, '[plugins.weather.tools.alerts]\nname = "a.b"')
    assert 'tools.toml:2name "alerts" → "a.b"' in text and 'name "a.b" → "a_b"' in text


def test_ordinary_joiners_are_not_spelt_out(weather):
    persian = "\u0645\u06cc\u200c\u0631\u0648\u062f"
    assert persian in reported(weather, f'plugins.weather.tools.alerts.description = "{persian}"')


@pytest.mark.parametrize("name", [".env", "app.py"])
def test_it_is_not_written_over_the_env_file_or_a_module(project, name):
    project.write("tools.toml", 'catalog.env_file = ".env"\nplugins.app.module = "app.py"')
    files = {each: project.write(each, "A=1") for each in (".env", "app.py")}
    assert project.cli("report", "-o", name).returncode == 2
    assert files[name].read_text() == "A=1"
