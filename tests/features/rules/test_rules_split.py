"""`split()` in a condition."""

import pytest

from toolcrib import Caller, Executor

TOOLS = '''
from toolcrib import tool

@tool
def send(count: int = 1) -> str:
    """Send."""
    return "sent"
'''
FILE = """
catalog = {{ discover = false, approval = "never" }}
plugins.mail.module = "mail.py"
rules.writers = {{ action = "deny", when = "{}" }}
"""


@pytest.fixture(autouse=True)
def tools(project):
    pytest.importorskip("cel_expr_python")
    project.write("mail.py", TOOLS)


@pytest.mark.parametrize(
    "scope, runs", [("read write", True), ("read writer", False), (["write"], False), (None, False)]
)
def test_a_rule_can_split_a_claim(project, scope, runs):
    catalog = project.compile(FILE.format("!('write' in caller.claims.scope.split(' '))"))
    with Executor(catalog) as executor:
        view = executor.for_caller(Caller("ada", claims={"scope": scope}))
        assert view.call("send", {}).success == runs


@pytest.mark.parametrize("text", ["caller.id.split()", "args.count.split(' ')"])
def test_it_takes_text_and_a_separator(project, text):
    assert "split()" in project.problems(FILE.format(f"'a' in {text}"))[0]
