"""A scripted agent mends a failing test, with nothing but the sandboxed tools."""

import subprocess

import toolcrib

CONFIG = """
[sandbox]
workspace = "repository"
[plugins.files]
[plugins.shell]
[plugins.git]
"""


def test_search_read_edit_test_diff_stage_commit(project):
    project.write("repository/prices.py", "def total(items):\n    return sum(items) - 1\n")
    project.write(
        "repository/test_prices.py",
        "from prices import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    )
    project.write("repository/.gitignore", "__pycache__/\n.pytest_cache/\n.hypothesis/\n.env\n")
    project.write("repository/.env", "def total is no concern of this KEY=1\n")

    def git(*arguments):
        command = ["git", "-C", "repository", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    git("init", "--quiet")
    git("config", "user.name", "Operator")
    git("config", "user.email", "operator@example.invalid")
    git("add", ".")
    git("-c", "commit.gpgsign=false", "commit", "--quiet", "--message", "Start")

    with toolcrib.Executor(project.compile(CONFIG), auto_approve=True) as executor:

        def call(name, **arguments):
            result = executor.call(name, arguments)
            assert result.success, result.content
            return result.content

        failing = executor.call("shell", {"command": "python -m pytest -q"})
        assert (failing.data["exit_code"], "1 failed" in failing.content) == (1, True), (
            failing.content
        )
        found = call("file_search", pattern="def total")
        assert ("prices.py" in found, "KEY" in found) == (True, False)
        assert "sum(items) - 1" in call("file_read", path="prices.py")
        edit = call("file_edit", path="prices.py", old=" - 1", new="")
        assert "+    return sum(items)" in edit.splitlines()
        assert "1 passed" in call("shell", command="python -m pytest -q")
        assert "-    return sum(items) - 1" in call("git_diff")
        call("git_stage", paths=["prices.py"])
        assert "+    return sum(items)" in call("git_diff", staged=True)
        call("git_commit", message="Count every item")
        assert "Count every item" in call("git_history", path="prices.py")

    assert git("log", "--format=%an: %s", "-1") == "Operator: Count every item\n"
    assert git("status", "--porcelain") == ""
