"""Finding the file, and reading it however it was saved."""

import codecs
import os

import pytest

import toolcrib
from support.project import WEATHER, names, shown

HIDE = '# café\n[plugins.weather.tools.alerts]\nvisibility = "hidden"\n'


@pytest.fixture(autouse=True)
def weather(project):
    project.install("weather", WEATHER)


def problem_of(config=None):
    with pytest.raises(toolcrib.CompileError) as caught:
        toolcrib.compile(config)
    return str(caught.value)


def test_the_file_given_then_the_variable_then_the_folder(project, monkeypatch):
    for file, only in (("tools", "forecast"), ("named", "alerts"), ("given", "debug_dump")):
        project.write(f"{file}.toml", f'plugins.weather.only = ["{only}"]')
    assert names(toolcrib.compile()) == ["forecast"]
    monkeypatch.setenv("TOOLCRIB_CONFIG", "named.toml")
    assert names(toolcrib.compile()) == ["alerts"]
    assert names(toolcrib.compile(project.folder / "given.toml")) == ["debug_dump"]


def test_a_missing_file_is_an_error_and_no_folder_above_is_searched(project):
    (project.root / "tools.toml").write_text("")
    assert problem_of().startswith("tools.toml: no such file")
    assert len(toolcrib.compile({})) == 3


@pytest.mark.parametrize(
    "raw",
    [
        codecs.BOM_UTF8 + HIDE.encode(),
        HIDE.replace("\n", "\r\n").encode(),
        HIDE.replace("\n", "\r").encode(),
        HIDE.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + HIDE.encode("utf-16-be"),
        HIDE.encode("utf-16-le"),
        HIDE.encode("utf-32"),
        HIDE.replace('"hidden"', '"Hidden"').encode(),
    ],
    ids=["bom", "crlf", "cr", "powershell", "utf-16-be", "no-mark", "utf-32", "capital"],
)
def test_reads_as_the_clean_file(project, raw):
    clean = project.compile(HIDE)
    (project.folder / "tools.toml").write_bytes(raw)
    assert toolcrib.compile() == clean
    assert shown(clean) == ["forecast", "debug_dump"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_another_encoding_is_not_guessed(project, end):
    (project.folder / "tools.toml").write_bytes(f"\n{HIDE}".replace("\n", end).encode("cp1252"))
    assert problem_of() == "tools.toml:2: not valid UTF-8\n  save the file as UTF-8"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (r'module = "C:\Users\x"', r"write 'C:\Users\x'"),
        (r'module = "C:\tools\new.py"', r"write 'C:\tools\new.py'"),
        (r'settings = { home = "C:\temp" }', r"write 'C:\temp'"),
        ("enabled = False", "write false"),
        ("visibility = hidden", 'text needs quotes: "hidden"'),
        ("visibility = \u201chidden\u201d", "curly quotes"),
        ("enabled\u00a0= true", "special space"),
        ("[plugins.weather.tools.debug_*]", "a pattern needs quotes"),
        ("[plugins.weather]", "written once"),
        ("<<<<<<< HEAD", "merge marker"),
        ("```toml", "Markdown fence"),
    ],
)
def test_a_slip_gets_its_line_and_the_right_spelling(project, line, advice):
    (problem,) = project.problems(f"[plugins.weather]\n{line}\n")
    assert problem.startswith("tools.toml:2: ")
    assert advice in problem


def test_a_file_past_the_limit_is_refused(project):
    os.truncate(project.write("tools.toml", ""), 16 * 2**20 + 1)
    assert "limit of 16 MiB" in problem_of()


def test_a_folder_or_a_pipe_is_no_file(project):
    os.mkfifo("pipe.toml")
    assert problem_of("pipe.toml") == "pipe.toml: not a file"
    assert problem_of(".") == ".: not a file"


@pytest.mark.parametrize("depth", [100, 5000])
def test_deep_nesting_is_refused(project, depth):
    (problem,) = project.problems(f"plugins.weather.settings.a = {'[' * depth}{']' * depth}")
    assert "nested" in problem


def test_a_mapping_is_read_like_a_file_and_copied():
    rule = {"pin": {"days": 1}, "visibility": "hidden"}
    catalog = toolcrib.compile({"plugins": {"weather": {"tools": {"forecast": rule}}}})
    rule["pin"]["days"] = 9
    with toolcrib.Executor(catalog) as executor:
        assert executor.call("forecast", {"city": "Oslo"}, as_host=True).content == "Oslo 1"
    assert problem_of({"catalog": {"timeout": None}}).startswith("config: catalog.timeout: ")
