"""What decides a model's rights is never writable."""

import os
import subprocess
import sys
import threading

import pytest

from support.polling import until
from toolcrib import ToolError
from toolcrib._config.config import Config
from toolcrib.sandbox import Sandbox
from toolcrib_sandbox.host import ROOTS
from toolcrib_sandbox.plugin import confinement_of
from toolcrib_sandbox.policy import Policy

LOCAL = '[plugins.mine]\nmodule = "{}"\n'


def snapshot(folder):
    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def assert_untouchable(project, sh, *names):
    before = snapshot(project.folder)
    for name in names:
        done = sh(
            f"echo x >> {name}; chmod 777 {name}; ln {name} twin; mv {name} /tmp; rm -rf {name}; "
            f"echo x > new; mv -T new {name}; rm new; mkdir -p {name}; echo x > {name}/__init__.py"
        )
        assert done.exit_code != 0, name
        assert snapshot(project.folder) == before, name


@pytest.mark.parametrize("locked", [True, False])
def test_the_configuration_what_it_extends_and_their_locks(project, shell, locked):
    project.write("conf/base.toml", "")
    locks = ("tools.lock", "conf/base.lock")
    for name in locks * locked:
        project.write(name, "{}")
    sh = shell(top='extends = "conf/base.toml"')
    assert_untouchable(project, sh, "tools.toml", "conf/base.toml", *locks)


def test_a_configuration_cannot_be_left_in_a_workspace_that_has_none(project, shell):
    (project.folder / "work").mkdir()
    assert_untouchable(project, shell('workspace = "work"'), "tools.toml", "tools.lock")


def test_a_folder_above_cannot_be_renamed_but_is_writable(project, shell):
    project.write("a/b/base.toml", "")
    sh = shell(top='extends = "a/b/base.toml"')
    assert sh("mv a z || mv a/b a/z || mv tools.toml z").exit_code != 0
    assert sh("echo x > a/b/other").exit_code == 0


def test_writable_does_not_lift_the_protection(project, shell):
    assert_untouchable(project, shell('writable = ["tools.toml", "."]'), "tools.toml")


@pytest.mark.parametrize("module", ["mine.py", "mine"])
def test_a_local_module_and_the_neighbours_that_it_imports(project, shell, module):
    project.write("mine.py", "import near\ndef later():\n    from parts import one\n")
    project.write("near.py", "def later():\n    import far\n")
    for name in ("far.py", "parts/__init__.py", "unrelated.py"):
        project.write(name, "")
    sh = shell(LOCAL.format(module))
    names = ("mine.py", "near.py", "far.py", "parts/__init__.py")
    assert_untouchable(project, sh, *names, "near", "far.abi3.so", "__pycache__")
    assert sh("echo x > unrelated.py").exit_code == 0


def test_a_neighbour_that_is_imported_only_if_it_is_there(project, shell):
    project.write("mine.py", "try:\n    import speedups\nexcept ImportError:\n    pass\n")
    sh = shell(LOCAL.format("mine.py"))
    assert_untouchable(project, sh, "speedups.py", "speedups.pyc", "speedups", "speedups.so")


def test_a_module_cannot_take_the_place_of_a_folder_with_no_init(project, shell):
    project.write("mine.py", "import parts.one\n")
    project.write("parts/one.py", "")
    assert_untouchable(project, shell(LOCAL.format("mine.py")), "parts/one.py", "parts.py")


def test_a_module_that_is_named_and_not_there(project):
    project.write("tools.toml", LOCAL.format("absent"))
    sandbox = Sandbox(Policy(confinement_of(Config("tools.toml"))))
    assert_untouchable(project, lambda text: sandbox.run(["sh", "-c", text]), "absent.py", "absent")


def test_installed_plugins_in_a_writable_folder(project, shell):
    project.install("other", "", opt_in=True)
    assert shell('writable = [".."]')("echo x > ../site/plug_other.py").exit_code != 0


def test_a_virtual_environment_in_the_workspace(project):
    venv = project.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    project.write("tools.toml", "")
    host = f"""if True:
        import sys
        sys.path += {[*ROOTS, *filter(None, sys.path)]!r}
        import toolcrib
        @toolcrib.tool(description="Run.")
        def run(ctx: toolcrib.Context):
            script = "for f in venv/bin venv/lib/*/site-packages .; do touch $f/x && echo $f; done"
            return ctx.sandbox.run(["sh", "-c", script]).stdout.decode()
        catalog = toolcrib.compile(tools=[run])
        print(toolcrib.Executor(catalog, auto_approve=True).call("run").content.split())
    """
    done = subprocess.run([venv / "bin/python", "-IBc", host], capture_output=True, text=True)
    assert done.stdout == "['.']\n", done.stderr


def test_what_the_host_imports_from_the_workspace(project, shell, monkeypatch):
    project.write("src/editable.py", "")
    project.write("app.py", "")
    monkeypatch.setattr(sys, "path", [*sys.path, f"{project.folder}/src", str(project.folder)])
    sh = shell()
    assert sh("echo >> app.py").exit_code == 0
    __import__("app")
    assert_untouchable(project, sh, "app.py", "src/editable.py", "src/new.py")


def test_a_workspace_on_the_import_path_is_warned_of(project, shell, monkeypatch, caplog):
    monkeypatch.syspath_prepend(project.folder)
    assert shell()("touch new").exit_code == 0
    assert "the workspace is on sys.path" in caplog.text


def test_a_repository_is_read_only_and_git_may_write_all_but_hooks_and_config(project, shell):
    for name in ("HEAD", "config", "hooks/pre-commit", "objects/x"):
        project.write(f".git/{name}", "text")
    project.write("nested/.git/config", "text")
    sh = shell()
    assert sh("cat .git/HEAD").stdout == b"text"
    assert_untouchable(project, sh, ".git", ".git/HEAD", ".git/config", "nested/.git/config")
    assert sh("echo x > .git/index", git=True).exit_code == 0
    names = (".git/config", ".git/hooks/pre-commit", ".git/hooks")
    assert_untouchable(project, lambda script: sh(script, git=True), *names)


def test_no_repository_can_be_made_at_the_top(project, shell):
    assert_untouchable(project, shell(), ".git")


def test_a_protected_path_through_a_link_in_the_workspace_is_refused(project, shell):
    project.write("real/base.toml", "")
    (project.folder / "conf").symlink_to("real")
    with pytest.raises(ToolError, match="conf is a symbolic link"):
        shell(top='extends = "conf/base.toml"')("true")


def test_toolcrib_and_git_overlook_the_placeholders(project, shell):
    subprocess.run(["git", "init", "-q"], env={"PATH": os.environ["PATH"]}, check=True)
    sh = shell()
    script = "touch started; until [ -e stop ]; do sleep 0.01; done"
    (thread := threading.Thread(target=sh, args=(script,))).start()
    try:
        until((project.folder / "started").exists)
        assert (project.folder / "tools.lock").is_dir()
        assert sh("git status --short").stdout == b"?? started\n?? tools.toml\n"
        assert project.cli("check", "--strict").returncode == 0
        assert project.cli("lock").returncode == 0
    finally:
        project.write("stop", "")
        thread.join()
    assert (project.folder / "tools.lock").is_file()


def test_a_placeholder_that_a_killed_host_left_goes_with_the_next_command(project, shell):
    (project.folder / "tools.lock").mkdir(0o1700)
    shell()("true")
    assert os.listdir() == ["tools.toml"]


@pytest.fixture
def repository(project):
    for name in ("HEAD", "config", "hooks/other", "objects/x"):
        project.write(f".git/{name}", "")


def assert_protected(project, box, name):
    for git in (False, True):
        assert_untouchable(
            project, lambda text, git=git: box.run(["sh", "-c", text], git=git), name
        )
    with pytest.raises(ToolError, match="protected"):
        box.resolve(name, write=True)
    assert box.run(["touch", "other"]).exit_code == 0


@pytest.mark.parametrize("there", [True, False])
def test_what_a_hook_links_to(project, sandbox, repository, there):
    project.write("scripts/pre-commit" if there else "scripts/other", "")
    os.symlink("../../scripts/pre-commit", ".git/hooks/pre-commit")
    assert_protected(project, sandbox(), "scripts/pre-commit")


def test_a_hook_that_links_into_a_workspace_below_the_top(project, sandbox, repository):
    project.write("work/hook", "")
    os.symlink("../../work/hook", ".git/hooks/pre-commit")
    assert sandbox('workspace = "work"').run(["sh", "-c", "echo x > hook"]).exit_code != 0


def test_a_hook_through_a_link_that_a_command_could_change(project, shell, repository):
    project.write("real/hook", "")
    os.symlink("real", "scripts")
    os.symlink("../../scripts/hook", ".git/hooks/pre-commit")
    with pytest.raises(ToolError, match="scripts is a symbolic link"):
        shell()("true")


@pytest.mark.parametrize("file", [".gitconfig", ".config/git/config", "included"])
def test_the_users_own_hooks_path(project, sandbox, repository, monkeypatch, file):
    home = project.write("../home/.gitconfig", '[includeIf "gitdir:/"]\npath = included').parent
    project.write(f"../home/{file}", "[core]\n\thooksPath = .githooks # mine\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    assert_protected(project, sandbox(), ".githooks/pre-commit")


def test_a_lock_does_not_take_its_placeholders_mode(project):
    config = project.write("tools.toml", "")
    (lock := project.folder / "tools.lock").mkdir(0o1700)
    assert project.cli("lock").returncode == 0
    assert lock.stat().st_mode == config.stat().st_mode
