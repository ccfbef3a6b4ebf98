"""A host that forks, while it has a worker, starts a command, writes a file or imports a plugin."""

import pytest

from support.polling import until

PLUGIN = """
    import os
    from contextlib import contextmanager
    from toolcrib import Context, tool

    BIRTH = os.urandom(8).hex()

    @contextmanager
    def link():
        yield
        open("closed", "w").close()

    @tool
    def echo(text: str, ctx: Context) -> list[str]:
        "Echo."
        ctx.resource(link)
        return [text, BIRTH]
"""

# `linger` forks a child that does nothing, and stays until the host has ended.
START = """
import os, sys, threading, toolcrib

def linger():
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.close(writer)
        os.read(reader, 1)
        os._exit(0)

def run(ctx: toolcrib.Context):
    return ctx.sandbox.run(["echo", "ran"], timeout=20).stdout.decode()

def write(ctx: toolcrib.Context, during: str):
    with ctx.sandbox.replace("file") as file:
        file.write(b"new")
        globals()[during]()

executor = toolcrib.Executor(toolcrib.compile(tools=[run, write]), auto_approve=True)
"""


@pytest.fixture
def host(project):
    project.install("far", PLUGIN)
    project.write("tools.toml", "[plugins.far]\nisolate = true")

    def run(program):
        off_the_path = "import sys; sys.path[:] = filter(None, sys.path)\n"  # 3.10 has no -P
        done = project.python("-W", "ignore::DeprecationWarning", "-c", off_the_path + program)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


FOUR_CHILDREN = """
def worker():
    texts = [f"{os.getpid()}-{number}" for number in range(50)]
    answers = [executor.call("echo", {"text": text}).data for text in texts]
    assert [text for text, _ in answers] == texts
    os.write(1, answers[-1][1].encode() + b"\\n")

worker()
for number in range(4):
    if os.fork() == 0:
        worker()
        if number % 2:
            executor.close()
        sys.exit()
assert [os.wait()[1] for _ in range(4)] == [0] * 4
worker()
"""


def test_each_child_has_its_own_worker_and_the_parents_survives(host):
    before, *children, after = host(START + FOUR_CHILDREN)
    assert before == after and len({before, *children}) == 5


def test_a_worker_closes_its_resources_though_a_child_holds_its_pipe(host, project):
    def closes():
        host(START + 'executor.call("echo", {"text": ""}); linger(); executor.close()')
        return (project.folder / "closed").exists()

    until(closes, 20)  # a worker that the machine stalls for two seconds is killed instead


DURING_A_LAUNCH = """
sys.addaudithook(lambda event, facts: event == "subprocess.Popen" and "--block-fd" in facts[1]
                 and linger())
print(executor.call("run").data)
"""


def test_a_command_starts_though_the_host_forks_just_then(host):
    assert host(START + DURING_A_LAUNCH) == ["ran"]


DURING_A_WRITE = """
def intrude():
    open("intruded", "w").close()

def fork():
    if os.fork() == 0:
        threading.Timer(1, os._exit, [0]).start()
        executor.call("write", {"during": "intrude"})
        os._exit(0)
    os.wait()

assert executor.call("write", {"during": "fork"}).success
"""


def test_a_child_does_not_inherit_a_writers_turn(host, project):
    host(START + DURING_A_WRITE)
    assert not (project.folder / "intruded").exists()


SLOW = """
    import __main__
    from toolcrib import tool

    if hasattr(__main__, "importing"):
        __main__.importing.set()
        __main__.forked.wait()

    @tool
    def slow() -> None: ...
"""

DURING_AN_IMPORT = """
import os, signal, threading, toolcrib
importing, forked = threading.Event(), threading.Event()
executor = toolcrib.Executor(toolcrib.load(), auto_approve=True)
threading.Thread(target=executor.call, args=["slow"]).start()
importing.wait()
if os.fork() == 0:
    signal.alarm(20)
    os._exit(not executor.call("echo", {"text": ""}).success)
forked.set()
assert os.wait()[1] == 0
"""


def test_a_child_loads_a_plugin_though_its_parent_was_importing_another(host, project):
    project.install("slow", SLOW)
    project.write("tools.toml", "")
    assert project.cli("lock").returncode == 0
    host(DURING_AN_IMPORT)
