"""`check` says when a tool's `sends_to` guards nothing."""

import pytest

PLUGIN = """
from toolcrib import tool
@tool(read_only=True)
def fetch(url: str):
    "Fetch the page at an address."
"""
FILE = """\
[catalog]
discover = false
approval = "{}"
[plugins.mine.tools.fetch]
sends_to = ["url"]
"""


@pytest.mark.parametrize(
    ("approval", "warns"), [("never", True), ("writes", True), ("risky", False), ("always", False)]
)
def test_check_warns_of_a_destination_that_nothing_judges(project, approval, warns):
    project.install("mine", PLUGIN)
    project.write("tools.toml", FILE.format(approval))
    done = project.cli("check")
    assert done.returncode == 0, done.stderr
    assert ("tools.toml:5: sends_to has no effect" in done.stdout + done.stderr) is warns
