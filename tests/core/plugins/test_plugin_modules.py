"""`module`, and whose a tool is when modules import each other."""

import sys

import pytest

import toolcrib
from support.project import call_once, names, tools_named

PING = "from toolcrib import tool\n@tool\ndef ping(): return 'pong'\n"


def owners(catalog):
    return [(each.plugin, each.name) for each in catalog]


@pytest.mark.parametrize("written", ["./app.py", "app.py", "app", "./kit", "kit.inner"])
def test_a_module_by_path_or_by_name(project, written):
    project.write("app.py", PING)
    project.write("kit/__init__.py", "from .inner import ping")
    project.write("kit/inner.py", PING)
    before = list(sys.path)
    catalog = project.compile(f'plugins.app.module = "{written}"')
    assert call_once(catalog, "ping").content == "pong"
    assert sys.path == before


@pytest.mark.parametrize("written", ["./gone.py", "gone", "./notes.txt"])
def test_a_module_that_is_not_there(project, written):
    project.write("notes.txt", "")
    (problem,) = project.problems(f'[plugins.app]\nmodule = "{written}"')
    assert problem.startswith('tools.toml:1: plugin "app" failed to load')


def test_a_file_imports_its_neighbours_and_replaces_no_library(project):
    project.write("json.py", "import colorsys\nfrom neighbour import ping")
    project.write("colorsys.py", "raise RuntimeError")
    project.write("neighbour.py", PING)
    assert names(project.compile('plugins.app.module = "./json.py"')) == ["ping"]
    assert hasattr(sys.modules["json"], "dumps")


def test_two_catalogues_with_files_of_one_name_know_nothing_of_each_other(project):
    for folder in ("a", "b"):
        project.write(f"{folder}/app.py", PING.replace("pong", folder))
        project.write(f"{folder}/tools.toml", 'plugins.app.module = "./app.py"')
    catalogs = [toolcrib.compile(f"{folder}/tools.toml") for folder in ("a", "b")]
    assert [call_once(each, "ping").content for each in catalogs] == ["a", "b"]


def test_an_edit_reaches_the_next_catalogue_only(project):
    project.write("app.py", PING)
    first = project.compile('plugins.app.module = "./app.py"')
    project.write("app.py", PING.replace("pong", "pang"))
    assert call_once(toolcrib.compile(), "ping").content == "pang"
    assert call_once(first, "ping").content == "pong"


def test_a_tool_under_two_names_is_offered_once(project):
    project.install("one", PING + "alias = ping\ndef plain(): ...")
    assert names(project.compile()) == ["ping"]


@pytest.mark.parametrize(
    ("owner", "borrower"),
    [("plug_z", "plug_a"), ("plug_kit.z", "plug_kit.a"), ("plug_kit", "plug_kit.a")],
)
def test_an_imported_tool_is_offered_by_its_own_plugin_alone(project, owner, borrower):
    project.install("a", f"from {owner} import ping\n" + tools_named("own"), target=borrower)
    project.install("z", PING, target=owner)
    if owner == "plug_kit":
        (project.site / "plug_kit.py").rename(project.site / "plug_kit" / "__init__.py")
    assert owners(project.compile()) == [("a", "own"), ("z", "ping")]
    assert names(project.compile("plugins.z.enabled = false")) == ["own"]


def test_a_tool_of_one_file_is_not_offered_by_another(project):
    project.write("first.py", "from second import ping")
    project.write("second.py", PING)
    catalog = project.compile('plugins.a.module = "./first.py"\nplugins.b.module = "./second.py"')
    assert owners(catalog) == [("b", "ping")]


def test_a_plugin_may_declare_anothers_tool_anew(project):
    project.install("z", PING)
    project.install("a", "from plug_z import *\nmine = tool(ping, name='mine')")
    assert owners(project.compile()) == [("a", "mine"), ("z", "ping")]
