"""Which plugins are found, and which of those are imported."""

import shutil
import sys

import pytest

from support.project import call_once, names, tools_named


def test_plugins_come_by_name_and_their_tools_as_declared(project):
    project.install("zoo", tools_named("b", "a"), distribution="aaa")
    project.install("ant", tools_named("z", "y"), distribution="zzz")
    catalog = project.compile()
    assert names(catalog) == ["z", "y", "b", "a"]
    assert [each.plugin for each in catalog] == ["ant", "ant", "zoo", "zoo"]


@pytest.mark.parametrize(
    ("opt_in", "toml", "loaded"),
    [
        (False, "", True),
        (True, "", False),
        (True, "[plugins.one]", True),
        (False, "plugins.one.enabled = false", False),
        (False, "plugins.one = { enabled = false, tools.a.enabled = true }", False),
        (False, "catalog.discover = false", False),
        (False, "catalog.discover = false\n[plugins.one]", True),
    ],
)
def test_a_plugin_that_is_off_is_never_imported(project, opt_in, toml, loaded):
    project.install("one", tools_named("a"), opt_in=opt_in)
    assert ("a" in project.compile(toml)) is loaded
    assert ("plug_one" in sys.modules) is loaded


def test_a_plugin_in_both_groups_is_opt_in(project):
    info = project.install("one", tools_named("a"))
    points = "[toolcrib.opt_in]\none = plug_one\n[toolcrib]\none = plug_one\n"
    (info / "entry_points.txt").write_text(points)
    assert names(project.compile()) == []
    assert names(project.compile("[plugins.one]")) == ["a"]


@pytest.mark.parametrize("source", ['use = "one"', 'module = "plug_one"'])
def test_a_table_of_another_name_replaces_discovery(project, source):
    project.install("one", tools_named("a"))
    catalog = project.compile(f'[plugins.mine]\n{source}\nvisibility = "hidden"')
    assert [(each.plugin, each.visibility) for each in catalog] == [("mine", "hidden")]


@pytest.mark.parametrize("name", ["app", "host"])
def test_a_plugin_whose_name_is_taken_is_reported(project, name):
    project.install(name, tools_named("installed"))
    project.write("app.py", tools_named("local"))
    catalog = project.compile('plugins.app.module = "./app.py"')
    assert names(catalog) == ["local"]
    assert "its name is taken" in catalog.problems[0]


def test_a_distribution_seen_twice_is_loaded_once(project, monkeypatch):
    info = project.install("one", tools_named("a"))
    (project.root / "lib64").symlink_to(project.site)
    editable = project.root / "editable" / "Toolcrib_One.egg-info"
    shutil.copytree(info, editable)
    (editable / "METADATA").write_text("Metadata-Version: 2.1\nName: Toolcrib_One\nVersion: 2\n")
    monkeypatch.syspath_prepend(project.root / "lib64")
    monkeypatch.syspath_prepend(editable.parent)
    catalog = project.compile()
    assert (names(catalog), catalog.problems) == (["a"], ())


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"entry_points.txt": b"[toolcrib]\nghost = plug_ghost\n"},
        {"entry_points.txt": b"[toolcrib]\nghost = plug_ghost\n", "METADATA": b""},
        {"entry_points.txt": b"\xff\xfe[toolcrib]"},
        {"entry_points.txt": b"[toolcrib]\nghost = not a module!\n", "METADATA": b"Name: ghost"},
    ],
)
def test_leftover_metadata_stops_nothing(project, files):
    (project.site / "ghost-1.0.dist-info").mkdir()
    for name, content in files.items():
        (project.site / "ghost-1.0.dist-info" / name).write_bytes(content)
    project.install("one", tools_named("a"))
    assert names(project.compile()) == ["a"]


def test_unreadable_entry_points_are_reported(project):
    info = project.install("one", tools_named("a"))
    (info / "entry_points.txt").write_text("[toolcrib]\nplug_one\n")
    (problem,) = project.compile().problems
    assert info.name in problem


def test_two_distributions_with_one_name_are_both_named_and_the_advice_mends_it(project):
    project.install("one", tools_named("a"), distribution="first", target="plug_first")
    project.install("one", tools_named("b"), distribution="second", target="plug_second")
    (problem,) = project.problems()
    assert "first 1.0 and second 1.0" in problem
    assert not {"plug_first", "plug_second"} & sys.modules.keys()
    catalog = project.compile(problem.partition("tools.toml:\n")[2])
    assert (names(catalog), catalog.problems) == (["a"], ())
    assert names(project.compile("plugins.one.enabled = false")) == []


@pytest.mark.parametrize("target", ["Kit", "kit", "kit.ping"])
def test_an_entry_point_may_name_a_class_an_object_or_a_tool(project, target):
    source = """
        from toolcrib import tool
        class Kit:
            @tool
            def ping(self): return "pong"
        kit = Kit()
    """
    project.install("one", source, target=f"plug_one:{target}")
    assert call_once(project.compile(), "ping").content == "pong"


def test_an_entry_points_module_may_be_named_py(project):
    project.install("one", tools_named("a"), target="plug_kit.py")
    assert names(project.compile()) == ["a"]
