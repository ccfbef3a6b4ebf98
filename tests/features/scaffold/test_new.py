import os

import pytest
import tomli


@pytest.mark.parametrize(
    ("given", "name", "module"),
    [
        ("my-tools", "my-tools", "toolcrib_my_tools"),
        ("toolcrib-Class_2", "Class_2", "toolcrib_class_2"),
    ],
)
def test_a_name_becomes_a_package_a_module_and_a_plugin_that_works(project, given, name, module):
    assert project.cli("new", given).returncode == 0
    home = project.folder / f"toolcrib-{name}"
    declared = tomli.loads((home / "pyproject.toml").read_text())["project"]
    assert declared["entry-points"] == {"toolcrib": {name: module}}
    project.install(name, (home / "src" / module / "__init__.py").read_text(), target=module)
    tool = module.removeprefix("toolcrib_") + "_greet"
    done = project.cli("--config", home / "tools.toml", "call", tool, "name=Oslo")
    assert done.stdout == "Hello, Oslo!\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "cannot name a package"),
        ("../up", "cannot name a package"),
        ("2fast", "cannot name a package"),
        ('a"b', "cannot name a package"),
        ("vær", "cannot name a package"),
        ("line\n", "cannot name a package"),
        ("x" * 51, "limit of 50"),
        ("Shell", 'uses the name "shell"'),
        ("host", 'uses the name "host"'),
        ("toolcrib", 'uses the name "toolcrib"'),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(project, name, cause):
    done = project.cli("new", name)
    assert done.returncode == 2 and cause in done.stderr
    assert os.listdir() == []


def test_what_is_there_is_left_alone(project):
    kept = project.write("toolcrib-demo/README.md", "mine")
    done = project.cli("new", "demo")
    assert done.returncode == 2 and "exists already" in done.stderr
    assert list(kept.parent.iterdir()) == [kept] and kept.read_text() == "mine"
