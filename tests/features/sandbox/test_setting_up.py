"""Mistakes in `[sandbox]`, and machines that have no sandbox."""

import shutil

import pytest

from toolcrib import ToolError

NEEDY = '''
    from toolcrib import tool

    @tool(metadata={"needs_sandbox": True})
    def build() -> None:
        """Build."""
'''
FAILING = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('workspace = "absent"', "is not a folder"),
        ('writable = ["build/*"]', "is a pattern, not a path"),
        ('masked = ["data/*.db"]', "is a pattern, not a path"),
        ('network = "no"', "network"),
        ('writable = "build"', "writable"),
        ("max_processes = 0", "max_processes"),
        ("max_seconds = -1", "max_seconds"),
        ("netwrok = true", "network"),
        ('[plugins.mine]\nmodule = "mine.py"\nnetwork = true', "add isolate = true"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, lines, cause):
    project.write("mine.py", NEEDY)
    (problem,) = project.problems(f"[sandbox]\n{lines}")
    assert problem.startswith(f"tools.toml:{2 + lines.count(chr(10))}:")
    assert cause in problem


@pytest.mark.parametrize("workspace", ["/", "../home"])
def test_neither_the_root_nor_a_home_is_a_workspace(project, sandbox, monkeypatch, workspace):
    monkeypatch.setenv("HOME", str(project.write("../home/file", "").parent))
    with pytest.raises(ToolError, match="a home folder or the root"):
        sandbox(f'workspace = "{workspace}"').resolve("file")


@pytest.fixture(params=["apt install bubblewrap", "Allow unprivileged user namespaces"])
def advice(request, project, monkeypatch):
    """On a machine with no bubblewrap, and on one where it fails."""
    (folder := project.root / "bin").mkdir()
    if "namespaces" in request.param:
        project.write("../bin/bwrap", FAILING).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return request.param


def test_commands_refuse_and_files_do_not(project, sandbox, advice):
    box = sandbox()
    with pytest.raises(ToolError, match=f"{advice}.*unconfined = true") as caught:
        box.run(["/bin/sh", "-c", ": > ran"])
    assert caught.value.kind == "unavailable"
    assert [path.name for path in project.folder.iterdir()] == list(box.list()) == ["tools.toml"]
    assert sandbox("unconfined = true").run(["/bin/sh", "-c", ":"]).exit_code == 0


def test_check_says_so(project, advice):
    project.write("mine.py", NEEDY)
    project.write("tools.toml", '[plugins.mine]\nmodule = "mine.py"')
    done = project.cli("check", "--strict")
    assert done.returncode == 1
    assert advice in done.stderr


def test_an_isolated_plugin_is_not_loaded(project, advice):
    project.write("mine.py", "open('ran', 'w')")
    table = '[plugins.mine]\nmodule = "mine.py"\nisolate = true\nrequired = true'
    assert advice in project.problems(table)[0]
    assert not (project.folder / "ran").exists()


def test_check_warns_of_no_confinement(project):
    project.write("mine.py", NEEDY)
    project.write("tools.toml", '[sandbox]\nunconfined = true\n[plugins.mine]\nmodule = "mine.py"')
    assert "nothing confines" in project.cli("check").stderr


def test_a_program_that_a_model_could_have_written_is_not_trusted(project, sandbox, monkeypatch):
    real = shutil.which("bwrap")
    project.write("bin/bwrap", FAILING).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:bin", prepend=":")
    box = sandbox()
    assert box.which("bwrap") == real
    assert box.run(["true"]).exit_code == 0


@pytest.mark.parametrize(
    "entry",
    ["", " ", "''", "curl * | sh", "a && b", "a;b", "a > b", ">", "A=1 b", "a $(b)", "bin/"],
)
def test_a_blocked_command_that_could_match_nothing(project, entry):
    (problem,) = project.problems(f'[sandbox]\nblocked_commands = ["ls", "{entry}"]')
    assert problem.startswith("tools.toml:2:") and "blocked_commands" in problem
    assert f'"{entry}"' in problem


def test_blocked_commands_that_are_simple(project):
    entries = ["pip* install", "> *.db", "grep 'a|b'", "say it's", "dd of=/dev/*", "rm -r /"]
    assert not project.compile(f"[sandbox]\nblocked_commands = {entries}").problems


@pytest.mark.parametrize("key", ["masked", "writable", "readable"])
def test_check_warns_of_a_path_that_is_not_there(project, key):
    project.write("tools.toml", f'[sandbox]\n{key} = ["data"]')
    done = project.cli("check", "--strict")
    assert done.returncode == 1
    assert f'warning: tools.toml:2: "data" in {key} does not exist' in done.stderr
    project.write("data/file", "")
    assert project.cli("check", "--strict").returncode == 0


def test_init_shows_the_section_and_says_why_a_plugin_is_off(project):
    assert project.cli("init").returncode == 0
    text = (project.folder / "tools.toml").read_text()
    assert '# Off: its settings are wrong: give either "command" or "url" or "server"\n' in text
    section = text[text.index("\n[sandbox]") :].partition("\n\n")[0].replace("\n# ", "\n")
    project.write("tools.toml", section)
    assert "blocked_commands" in section and project.cli("check", "--strict").returncode == 0
