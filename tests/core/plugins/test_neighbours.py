"""A local plugin's folder may be a model's workspace."""

import sys

import pytest

APP = """
import library
import parts
from toolcrib import tool

@tool
def answer():
    return [parts.VALUE, library.found]
"""


@pytest.mark.parametrize("module", ["./app.py", "app"])
def test_a_plugin_imports_its_neighbours_and_a_library_does_not(project, module):
    optional = "try:\n    import planted as found\nexcept ImportError:\n    found = None\n"
    (project.site / "library.py").write_text(optional)
    project.write("planted.py", "raise SystemExit('a library imported this')")
    project.write("parts.py", "from deeper.value import VALUE")
    project.write("deeper/value.py", "VALUE = 7")
    project.write("app.py", APP)
    project.write("tools.toml", f'[plugins.app]\nmodule = "{module}"')
    if sys.version_info < (3, 11):  # it has no -P, and would put the folder on the path itself
        project.folder = project.root
    done = project.cli(
        "--config", str(project.root / "project/tools.toml"), "call", "answer", "--as-host"
    )
    assert done.stdout == "[7, null]\n", done.stderr
