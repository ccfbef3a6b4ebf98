"""Running a command: its result, its limits, and what it leaves behind."""

import asyncio
import fcntl
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.polling import until
from toolcrib import Context, ToolError, tool

DAEMON = "setsid flock lock sh -c 'touch started; sleep 100' & until [ -e started ]; do :; done"


def is_alive():
    with open("lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize("lines", ["", "unconfined = true"])
def test_the_result(project, shell, lines):
    (project.folder / "sub").mkdir()
    sh = shell(lines)
    done = sh("cat; basename $PWD >&2; exit 3", input=b"given", cwd="sub")
    assert (done.exit_code, done.stdout, done.stderr) == (3, b"given", b"sub\n")
    assert not (done.timed_out or done.stopped or done.truncated)
    assert sh("cat").stdout == b""
    assert sh("kill -TERM $$").exit_code == 143
    assert sh("sleep 1000 &").stopped is None


@pytest.mark.parametrize("lines", ["", "unconfined = true"])
def test_a_missing_program_is_no_fault_of_the_sandbox(sandbox, lines):
    done = sandbox(lines).run(["no-such-program"])
    assert done.exit_code != 0
    assert b"no-such-program" in done.stderr


def test_bad_arguments(sandbox):
    box = sandbox()
    with pytest.raises(TypeError):
        box.run("ls -l")
    for argv, options, reason in [
        (["echo", "a\0"], {}, "NUL"),
        (["true"], {"env": {"A": "a\0"}}, "NUL"),
        (["echo", "\ud800"], {}, "not valid"),
        (["echo", "x" * 5_000_000], {}, "too long"),
        (["true"], {"cwd": ".."}, "outside the workspace"),
        (["true"], {"cwd": "absent"}, "not a folder"),
    ]:
        with pytest.raises(ToolError, match=reason) as caught:
            box.run(argv, **options)
        assert caught.value.kind != "unavailable"
    assert os.listdir() == ["tools.toml"]


def test_a_command_cannot_pass_for_a_failure_of_the_sandbox(shell):
    assert shell()("echo 'bwrap: No permissions for a namespace' >&2; exit 1").exit_code == 1


def test_nothing_is_left_when_a_command_ends(shell):
    assert shell()(DAEMON).exit_code == 0
    assert not is_alive()


def test_nothing_is_left_when_the_call_is_cancelled(project, opened):
    results = []

    @tool
    def linger(ctx: Context) -> None:
        """Stay."""
        results.append(ctx.sandbox.run(["sh", "-c", f"echo so far; {DAEMON}; wait"]))

    async def cancel():
        task = asyncio.create_task(opened(project.compile(tools=[linger])).acall("linger"))
        await asyncio.to_thread(until, (project.folder / "started").exists)
        task.cancel()
        await asyncio.to_thread(until, lambda: results)

    asyncio.run(cancel())
    assert (results[0].stopped, results[0].stdout) == ("the call was cancelled", b"so far\n")
    assert not is_alive()


@pytest.mark.parametrize(("lines", "timeout"), [("max_seconds = 0.2", 1000), ("", 0.2)])
def test_the_shorter_time_holds_even_with_the_outputs_closed(shell, lines, timeout):
    done = shell(lines)("exec sleep 1000 >&- 2>&-", timeout=timeout)
    assert done.timed_out
    assert "0.2 s" in done.stopped


def test_output_is_limited_and_only_head_and_tail_are_kept(shell):
    sh = shell("max_output_mb = 1")
    done = sh("yes", keep=100)
    assert "max_output_mb" in done.stopped
    assert len(done.stdout) < 200
    done = sh("printf head; seq 1000; printf tail", keep=8)
    assert (done.stdout, done.truncated) == (b"head\n[... 3,893 bytes cut ...]\ntail", True)


def test_memory_is_limited_for_one_process_and_for_all(sandbox):
    box = sandbox("max_memory_mb = 64")
    assert b"MemoryError" in box.run([sys.executable, "-c", "b'x' * (100 << 20)"]).stderr
    code = "import os, time; os.fork(); os.fork(); held = b'x' * (30 << 20); time.sleep(60)"
    assert "max_memory_mb" in box.run([sys.executable, "-c", code]).stopped


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_scratch_space_is_limited(shell, folder):
    assert b"No space" in shell("max_memory_mb = 16")(f"head -c 20M /dev/zero > {folder}/x").stderr


@pytest.mark.parametrize(
    "start", ["os.fork() or time.sleep(60) or os._exit(0)", "start(time.sleep, (60,))"]
)
def test_processes_and_threads_are_limited(sandbox, start):
    code = "import os, time\nfrom _thread import start_new_thread as start\n"
    code += f"for _ in range(20): {start}\ntime.sleep(60)"
    done = sandbox("max_processes = 8").run([sys.executable, "-c", code])
    if os.geteuid() == 0:  # the kernel's own limit does not bind root
        assert "max_processes" in done.stopped
    else:
        assert b"BlockingIOError" in done.stderr or b"can't start new thread" in done.stderr


def test_concurrent_commands_leave_no_descriptor_and_no_placeholder(project, shell):
    project.write("a/.env", "")
    sh = shell()
    sh("true")
    before = set(os.listdir("/proc/self/fd"))

    def one(number):
        return sh("cat; rmdir tools.lock; echo x > tools.lock", input=b"%d" % number).stdout

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(one, range(60))) == [b"%d" % number for number in range(60)]
    sh("sleep 100", timeout=0)
    assert len(os.listdir("/proc/self/fd")) <= len(before)
    assert sorted(os.listdir()) == ["a", "tools.toml"]
