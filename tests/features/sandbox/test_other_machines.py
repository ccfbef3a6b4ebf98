"""Pythons that lack some of what this one has, each imitated in a process of its own."""

import subprocess
import sys
from textwrap import dedent

import pytest

from toolcrib import ToolError

CONDA = """
    import os, signal
    for module, name in [(os, "memfd_create"), (os, "pidfd_open"), (signal, "pidfd_send_signal")]:
        vars(module).pop(name, None)
"""
WINDOWS = """
    import os, select, signal, sys
    import asyncio, psutil, shutil, subprocess, tempfile  # each looks at the system on import
    sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
    lacking = {
        os: "O_NOFOLLOW O_DIRECTORY O_PATH O_NONBLOCK O_NOCTTY O_CLOEXEC fork register_at_fork "
        "getuid geteuid getgid killpg setsid fchown fchmod fwalk statvfs uname memfd_create "
        "pidfd_open pread pwrite",
        signal: "SIGKILL SIGHUP SIGCHLD SIGALRM SIGPIPE SIGQUIT alarm pidfd_send_signal",
        select: "poll",
    }
    for module, names in lacking.items():
        for name in names.split():
            vars(module).pop(name, None)
    os.supports_dir_fd.clear()
"""
COMMAND_LINE = "import runpy; runpy.run_module('toolcrib', run_name='__main__')"
PLAIN = '''
    from toolcrib import tool

    @tool(read_only=True)
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number
'''
ISOLATED = '[plugins.mine]\nmodule = "mine.py"\nisolate = true\n'


def run_on(machine, code, *arguments):
    off_the_path = "import sys; sys.path[:] = filter(None, sys.path)\n"  # 3.10 has no -P
    program = [sys.executable, "-c", off_the_path + dedent(machine) + dedent(code), *arguments]
    return subprocess.run(program, capture_output=True, text=True, timeout=120)


def calls_on(machine, **calls):
    """One line for each call: its kind of error, and its content."""
    code = f"""
        import toolcrib
        with toolcrib.Executor(toolcrib.compile(), auto_approve=True) as executor:
            for name, arguments in {calls!r}.items():
                result = executor.call(name, arguments)
                print(result.error and result.error.kind, repr(result.content))
    """
    done = run_on(machine, code)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_python_with_no_memfd_or_pidfd(project):
    project.write("mine.py", PLAIN)
    project.write("tools.toml", f"[plugins.shell]\n[plugins.git]\n{ISOLATED}")
    subprocess.run(["git", "init", "-q"], check=True)
    shell = {"command": "sleep 600 & echo $((6 * 7))"}
    lines = calls_on(CONDA, shell=shell, git_status={}, double={"number": 4})
    for line, wanted in zip(lines, ["42", "mine.py", "8"], strict=True):
        assert line.startswith("None ") and wanted in line
    done = run_on(CONDA, COMMAND_LINE, "check")
    assert done.returncode == 0 and "sandbox" not in done.stderr, done.stderr


def test_on_windows_the_rest_works(project):
    project.write("mine.py", PLAIN)
    tables = "".join(f"[plugins.{each}]\n" for each in ("system", "web", "shell", "files", "git"))
    project.write("tools.toml", f'{tables}[plugins.mine]\nmodule = "mine.py"')
    for words in (["lock"], ["lock", "--check"], ["list"], ["check"]):
        done = run_on(WINDOWS, COMMAND_LINE, *words)
        assert done.returncode == 0, done.stderr
    assert "use WSL" in done.stderr
    code = """
        import toolcrib, toolcrib.sandbox, toolcrib.testing
        with toolcrib.Executor(toolcrib.load(), auto_approve=True) as executor:
            print(executor.call("double", {"number": 4}).content)
    """
    done = run_on(WINDOWS, code)
    assert done.stdout == "8\n", done.stderr


@pytest.mark.parametrize("unconfined", ["false", "true"])
def test_on_windows_what_needs_the_sandbox_says_so(project, unconfined):
    tables = "[plugins.shell]\n[plugins.files]\n[plugins.git]\n"
    project.write("tools.toml", f"{tables}[sandbox]\nunconfined = {unconfined}")
    lines = calls_on(WINDOWS, shell={"command": "true"}, git_status={}, file_read={"path": "a"})
    assert [line.startswith("unavailable") and "use WSL" in line for line in lines] == [True] * 3


def test_on_windows_an_isolated_plugin_says_so(project):
    project.write("mine.py", PLAIN)
    project.write("tools.toml", ISOLATED)
    done = run_on(WINDOWS, COMMAND_LINE, "check")
    assert "use WSL" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("Failed to make / slave: Permission denied", "apparmor=unconfined"),
        ("pivot_root: Operation not permitted", "seccomp=unconfined"),
        ("Can't mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"),
        ("cannot open /proc/sys/user/max_user_namespaces: Read-only file system", "systempaths"),
        ("Failed to mount tmpfs: Permission denied", "label=disable"),
        ("setting up uid map: Permission denied", "apparmor_restrict_unprivileged_userns"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "userns permission"),
        ("nesting depth or /proc/sys/user/max_*_namespaces exceeded", "user.max_user_namespaces"),
    ],
)
def test_where_bubblewrap_is_refused(project, sandbox, monkeypatch, said, advice):
    program = project.write("../bin/bwrap", f'#!/bin/sh\necho "bwrap: {said}" >&2\nexit 1\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    with pytest.raises(ToolError, match=f"{advice}.*unconfined = true"):
        sandbox().run(["true"])
