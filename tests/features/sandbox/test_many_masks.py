"""More masks than bubblewrap can take."""

import os

import pytest

from toolcrib import ToolError

RULES = 'masked = ["*.db"]'


def fill(project, names):
    for name in names:
        project.write(name, "hunter2")


def test_thousands_of_files_are_masked(project, shell):
    fill(project, (f"data/{number}.db" for number in range(3100)))
    done = shell(RULES)("cat data/* /proc/1/root$PWD/data/*; echo x > data/new && cat data/new")
    assert (done.exit_code, done.stdout) == (0, b"x\n")


def test_they_hold_as_a_few_do(project, shell):
    odd = os.fsdecode(b"a/0/\xff \n.db")
    fill(project, [odd, "a/0/.ssh/key", *(f"a/{number}/x.db" for number in range(300))])
    project.write("a/0/open", "open\n")
    sh = shell(RULES)
    reads = "cat open *.db .ssh/key ../*/x.db /proc/*/cwd/x.db /proc/*/cwd/a/*/x.db"
    assert sh(reads, cwd="a/0").stdout == b"open\n"
    for script in (
        *("mv a b", "mv a/1 a/z", "mv a/1/x.db y", "rm a/1/x.db", "echo > a/1/x.db"),
        *("ln a/1/x.db y", "touch a/0/.ssh/new", "chmod 666 a/1/x.db", "umount a/1/x.db"),
        "echo >> tools.toml",
    ):
        assert sh(script).exit_code != 0, script
    assert sh("cat; exit 3", input=b"in").stdout == b"in"
    assert sh("ls /proc/self/fd").stdout == shell()("ls /proc/self/fd").stdout
    assert sh("env | sort").stdout == shell()("env | sort").stdout


def test_past_the_limit_the_error_names_the_key(project, sandbox):
    fill(project, (f"data/{number}.db" for number in range(5001)))
    box = sandbox(RULES)
    with pytest.raises(ToolError, match=r"5,001 .* limit is 5,000\. In masked under"):
        box.run(["true"])
    assert box.list("data") == {}
    assert sandbox('masked = ["data/"]').run(["ls", "data"]).stdout == b""
