"""The Tab key, in real shells, set up as the manual says."""

import os
import re
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import WEATHER
from support.terminal import open_terminal

MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")
SHELLS = {
    "bash": ["bash", "--norc", "-i"],
    "zsh": ["zsh", "--no-rcs", "-i"],
    "fish": ["fish", "--no-config", "--private", "-i"],
}
NOISY = "\n    import os; print('noise'); os.write(1, b'plain,noise\\n'); os.write(2, b'noise')"


@pytest.fixture
def weather(project):
    project.install("weather", NOISY + WEATHER)
    project.write(
        "tools.toml",
        """
        [plugins.weather.tools.debug_dump]
        visibility = "hidden"
        [plugins.weather.tools.alerts]
        name = "dangers"
        category = "$(touch pwned)"
        [profiles.calm]
        exclude = ["dangers"]
        """,
    )
    return project


def environment(project, **more):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return project.environment(PATH=path, HOME=str(project.root), TERM="xterm", **more)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_a_tool(weather, shell):
    set_up = re.search(rf"`([^`]*_TOOLCRIB_COMPLETE={shell}_source[^`]*)`", MANUAL)[1]
    first = "autoload compinit; compinit -u; " if shell == "zsh" else ""
    ours, theirs = open_terminal(200)
    process = subprocess.Popen(
        ["setsid", "--ctty", "--wait", *SHELLS[shell]],
        env=environment(weather),
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)

    def type_until(keys, expected):
        os.write(ours, keys.encode())
        screen = ""
        while expected not in re.sub(r"\x1b(\[[0-9;?]*[A-Za-z]|\(B)", "", screen):
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096).decode(errors="replace")
        return screen

    try:
        type_until(first + set_up.replace("\\|", "|") + "; printf 'rea%s\\n' dy\r", "ready")
        assert "noise" not in type_until("toolcrib call for\t", "ecast")
        type_until("--auto-approve city=Bergen\r", "Bergen 3")
    finally:
        os.close(ours)
        process.kill()
        process.wait()


def offered(project, line):
    words = shlex.split(line)
    place = str(len(words) - (not line.endswith(" ")))
    asking = {"_TOOLCRIB_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": place}
    done = subprocess.run(
        ["toolcrib"], env=environment(project, **asking), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return [each.removeprefix("plain,") for each in done.stdout.split()]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("call ", ["forecast", "dangers"]),
        ("call --as-host d", ["dangers", "debug_dump"]),
        ("--profile calm call ", ["forecast"]),
        ("explain d", ["dangers", "debug_dump"]),
        ("list --category ", ["weather", "general"]),
        ("list --profile ", ["calm"]),
        ("lock ", ["weather"]),
        ("--config gone.toml call ", []),
    ],
)
def test_what_is_offered(weather, line, expected):
    assert offered(weather, f"toolcrib {line}") == expected


def test_with_no_file_the_installed_tools_are_offered(weather):
    (weather.folder / "tools.toml").unlink()
    assert offered(weather, "toolcrib call a") == ["alerts"]


def test_with_a_lock_no_plugin_is_imported(weather):
    weather.cli("lock")
    weather.install("weather", "open('imported', 'w')")
    assert offered(weather, "toolcrib call f") == ["forecast"]
    assert not (weather.folder / "imported").exists()
