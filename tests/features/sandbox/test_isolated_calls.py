"""Calling a worker, and the life of one."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.polling import until, with_time_enough
from toolcrib import Caller, Image
from toolcrib._base.files import replace_file

PLUGIN = '''
    import os, sys, time
    from toolcrib import Context, Image, ToolError, ToolResult, tool

    BIRTH = os.urandom(8).hex()

    def throw(error):
        raise error

    @tool
    def evaluate(ctx: Context, code: str):
        """Evaluate an expression."""
        return eval(code)

    @tool
    async def echo(text: str) -> str:
        """Echo."""
        return text

    @tool
    def stall() -> None:
        """Never answer."""
        open("started", "w").close()
        time.sleep(1000)
'''


@pytest.fixture
def start(project, opened):
    def make(lines=""):
        project.install("far", PLUGIN)
        executor = opened(project.compile(f"[plugins.far]\nisolate = true\n{lines}"))
        return executor, lambda code, **more: executor.call("evaluate", {"code": code}, **more)

    return make


def test_results_cross_whole(start):
    executor, ask = start("max_output = 10_000_000")
    assert ask("{'a': [1, None, 'é']}").data == {"a": [1, None, "é"]}
    assert (ask("None").data, ask("''").content, ask("3").data) == (None, "", 3)
    assert ask("Image(b'\\x89PNG', 'image/png')").attachments == (Image(b"\x89PNG", "image/png"),)
    result = ask("ToolResult('words', [1], metadata={'k': 2})")
    assert (result.content, result.data, result.metadata["k"]) == ("words", [1], 2)
    assert executor.call("echo", {"text": "é\n" * 300_000}).content == "é\n" * 300_000
    assert executor.call("echo", {}).error.kind == "invalid_arguments"


def test_prints_and_reads_do_not_touch_the_line(start, capfd):
    _, ask = start()
    code = "print('x' * 200_000), os.system('echo noise'), sys.stdin.read()"
    assert ask(code).data == [None, 0, ""]
    assert capfd.readouterr() == ("", "")


def test_progress_and_state(start):
    _, ask = start()
    seen = []
    ask("ctx.progress(1, 2, 'half'), ctx.progress(2)", on_progress=lambda *each: seen.append(each))
    assert seen == [(1, 2, "half"), (2, None, None)]
    assert ask("ctx.state", state={"user": 7}).data == {"user": 7}
    for state in (0, False, "", []):
        assert ask("repr(ctx.state)", state=state).data == repr(state)
    assert ask("ctx.state is None", state=object()).data is True


def test_it_has_a_sandbox_of_its_own(project, start):
    project.write("notes", "text")
    _, ask = start()
    assert ask("ctx.sandbox.run(['cat', 'notes']).stdout.decode()").content == "text"
    assert ask("ctx.sandbox.open('notes').read().decode()").content == "text"
    for name in ("tools.toml", "tools.lock", "../site/plug_far.py"):
        assert ask(f"open('{name}', 'w')").error


@pytest.mark.parametrize("masked", [True, False])
def test_errors(start, caplog, masked):
    _, ask = start(f"mask_errors = {str(masked).lower()}")
    result = ask("throw(ToolError('later', kind='rate_limited', data=[1]))")
    assert (result.error.kind, result.error.reason, result.data) == ("rate_limited", "later", [1])
    assert ("inner" not in ask("throw(ValueError('inner'))").content) == masked
    assert "Traceback" in caplog.text
    assert ("object" not in ask("object()").content) == masked
    assert ("last words" not in ask("os.write(2, b'last words'), os._exit(1)").content) == masked


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("os._exit(3)", "exit code 3"),
        ("os.kill(os.getpid(), 9)", "exit code 137"),
        ("os.write(4, b'\\xff\\n'), time.sleep(1000)", "not JSON"),
        ("os.write(4, b'[]\\n'), time.sleep(1000)", "not JSON"),
        ("os.write(4, b'{}\\n'), time.sleep(1000)", "makes no sense"),
        ('os.write(4, b\'{"progress": ["x", 1, 1]}\\n\'), time.sleep(1000)', "makes no sense"),
    ],
)
def test_a_crash_or_garbage_costs_one_call(start, code, cause):
    _, ask = start("timeout = 20")
    birth = ask("BIRTH").content
    assert ask("BIRTH").content == birth
    assert cause in ask(code).error.reason
    assert ask(f"BIRTH != '{birth}'").data is True


def test_a_limit_ends_the_worker(start):
    _, ask = start("[sandbox]\nmax_memory_mb = 150")
    code = "os.fork(), os.fork(), b'x' * len(BIRTH * 3_000_000), time.sleep(60)"
    assert "max_memory_mb" in ask(code).content
    assert ask("1").data == 1


def test_a_timeout_ends_the_worker_and_max_seconds_does_not(start):
    def attempt(seconds):
        executor, ask = start(f"tools.stall.timeout = {seconds}\n[sandbox]\nmax_seconds = 0.01")
        birth = ask("time.sleep(0.1) or BIRTH").data
        assert birth
        assert executor.call("stall").error.kind == "timeout"
        assert ask(f"BIRTH != '{birth}'").data is True

    with_time_enough(attempt, 0.2)


def test_a_cancelled_call_ends_the_worker(project, start):
    executor, ask = start()
    birth = ask("BIRTH").content

    async def cancel():
        task = asyncio.create_task(executor.acall("stall"))
        await asyncio.to_thread(until, (project.folder / "started").exists)
        task.cancel()

    asyncio.run(cancel())
    assert ask(f"BIRTH != '{birth}'").data is True


def test_it_outlives_the_thread_that_started_it_and_answers_each_caller(start):
    _, ask = start()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda number: ask(f"{number}, BIRTH").data, range(100)))
    birth = ask("time.sleep(0.1) or BIRTH").content
    assert answers == [[number, birth] for number in range(100)]


def test_it_starts_at_the_first_call_and_ends_with_the_executor(project, start):
    def keepers():
        return [each for each in threading.enumerate() if each.name == "toolcrib-sandbox"]

    start()[0].close()
    descriptors = len(os.listdir("/proc/self/fd"))
    executor, _ = start()
    assert not keepers()
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(executor.call, "stall")
        until((project.folder / "started").exists)
        assert keepers()
        executor.close()
        assert stalled.result().error.kind == "unavailable"
    assert not keepers()
    assert sorted(os.listdir()) == ["started", "tools.toml"]
    assert len(os.listdir("/proc/self/fd")) <= descriptors


@pytest.mark.parametrize("name", ["tools.toml", "tools.lock", ".env"])
def test_a_replaced_file_is_not_open_to_the_next_call(project, start, name):
    project.write(".env", "")
    _, ask = start()
    birth = ask("BIRTH").content
    project.write("unrelated", "")
    assert ask("BIRTH").content == birth
    replace_file(name, b"# new")
    assert ask(f"open({name!r}, 'w').write('x')").is_error
    assert (project.folder / name).read_text() == "# new"
    assert ask("BIRTH").success and ask("BIRTH").content != birth


def test_a_replaced_file_ends_a_busy_worker(project, start):
    executor, _ = start("timeout = 60")
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(executor.call, "stall")
        until((project.folder / "started").exists)
        replace_file("tools.toml", b"")
        assert "tools.toml was replaced" in stalled.result().error.reason


def test_the_calls_id_and_caller_reach_the_worker(start):
    executor, ask = start()
    assert ask("[ctx.call_id, ctx.caller]", call_id="c1").data == ["c1", None]
    view = executor.for_caller(Caller("ada", ["staff"], {"tier": 2}))
    code = "[ctx.caller.id, [*ctx.caller.groups], dict(ctx.caller.claims)]"
    assert view.call("evaluate", {"code": code}).data == ["ada", ["staff"], {"tier": 2}]
    assert ask("ctx.caller").data is None


def test_the_resolved_tool_runs_without_an_executor(project):
    project.install("far", PLUGIN)
    (echo,) = project.compile("[plugins.far]\nisolate = true").resolve(["echo"])
    assert echo(text="a") == "a"
