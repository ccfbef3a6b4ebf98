import re

import pytest

from support.project import tools_named
from support.terminal import at_a_terminal
from toolcrib._cli.main import main

LONG = [f"a_tool_with_a_name_that_is_rather_long_{number}" for number in range(4)]


@pytest.mark.parametrize("words", [["-h"], ["list"], ["check"], ["explain", LONG[0]]], ids=str)
def test_it_fits_80_columns_and_a_pipe_gets_no_escapes(project, words):
    project.install("long", tools_named(*LONG))
    project.write("tools.toml", f'[plugins.long.tools.{LONG[0]}]\ndescription = "{"Word " * 30}"')
    code, screen = at_a_terminal(project, b"", *words)
    lines = re.sub("\x1b\\[[0-9;]*m", "", screen).splitlines()
    assert code == 0 and 60 < max(map(len, lines)) <= 80
    assert not any(line.endswith("...") and "Usage" not in line for line in lines)
    piped = project.cli(*words)
    assert "\x1b" not in piped.stdout + piped.stderr
    assert words != ["check"] or len(piped.stderr.splitlines()) == 1


def test_what_is_there_to_be_pasted_is_not_wrapped(project):
    for name in ("one", "two"):
        project.install(name, tools_named("a rather long name " * 3))
    project.write("tools.toml", "")
    _, screen = at_a_terminal(project, b"", "check")
    assert screen.partition("tools.toml:\n")[2].count("\n") == 2


@pytest.mark.parametrize("name", main.commands)
def test_each_commands_help_fits(name):
    command = main.commands[name]
    context = command.context_class(command, info_name=f"toolcrib {name}", terminal_width=78)
    assert max(map(len, command.get_help(context).splitlines())) <= 80
