import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, nullcontext
from functools import partial

import pytest

from toolcrib import Context, tool


@pytest.fixture
def log():
    return []


@pytest.fixture
def executor(serve, log):
    """Its tools open the named resources. One whose name starts with "a" is async."""

    @contextmanager
    def plain(name):
        log.append(f"+{name}")
        yield None
        log.append(f"-{name}")

    @asynccontextmanager
    async def awaited(name):
        log.append(f"+{name}")
        task = asyncio.current_task()
        yield asyncio.get_running_loop()
        for _ in range(len(name)):
            await asyncio.sleep(0)
        assert asyncio.current_task() is task
        log.append(f"-{name}")

    def use(ctx: Context, names: list[str]):
        for name in names:
            ctx.resource(awaited if name[0] == "a" else plain, name)

    async def ause(ctx: Context, names: list[str]):
        for name in names:
            home = await ctx.aresource(awaited if name[0] == "a" else plain, name)
            assert home in (None, asyncio.get_running_loop())
        return id(asyncio.get_running_loop())

    return serve(use, ause)


NAMES = ["s1", "a2", "s3", "a4-slow", "a5-slower-still", "s6"]
WHOLE_LIFE = [f"+{name}" for name in NAMES] + [f"-{name}" for name in reversed(NAMES)]


@pytest.mark.parametrize("name", ["use", "ause"])
@pytest.mark.parametrize("in_a_loop", [False, True])
def test_under_call_they_open_once_and_close_in_reverse(executor, log, name, in_a_loop):
    def work():
        with executor:
            for view in (executor, executor.subset([name])):
                assert view.call(name, {"names": NAMES}).error is None
        assert log == WHOLE_LIFE

    async def main():
        work()

    asyncio.run(main()) if in_a_loop else work()


@pytest.mark.parametrize("name", ["use", "ause"])
def test_under_acall_they_open_once_and_close_in_reverse(executor, log, name):
    async def main():
        async with executor:
            calls = (executor.acall(name, {"names": NAMES}) for _ in range(20))
            assert all(result.success for result in await asyncio.gather(*calls))
        assert log == WHOLE_LIFE

    asyncio.run(main())


def test_the_order_holds_when_close_is_called_on_their_own_loop(executor, log):
    async def main():
        with executor:
            await executor.acall("ause", {"names": NAMES})

    asyncio.run(main())
    assert log == WHOLE_LIFE


def test_close_runs_a_resting_loop_to_close_what_lives_on_it(executor, log):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(executor.acall("ause", {"names": NAMES}))
    executor.close()
    loop.close()
    assert log == WHOLE_LIFE


def test_they_close_in_reverse_with_their_loop_and_the_next_opens_its_own(executor, log):
    names = ["a1", "a2-slow", "a3-slower-still"]
    for _ in range(2):
        assert asyncio.run(executor.acall("ause", {"names": ["s", *names]})).success
    life = [f"+{name}" for name in names] + [f"-{name}" for name in reversed(names)]
    assert log == ["+s", *life, *life]


def test_one_that_call_opened_serves_acall_too(executor, log):
    home = executor.call("ause", {"names": ["a"]}).data
    assert asyncio.run(executor.acall("ause", {"names": ["a"]})).data == home
    assert log == ["+a"]


def test_a_loop_keeps_its_own_after_call_has_opened_another(executor):
    async def main():
        first = await executor.acall("ause", {"names": ["a"]})
        assert executor.call("ause", {"names": ["a"]}).data != first.data
        assert await executor.acall("ause", {"names": ["a"]}) == first

    asyncio.run(main())


def test_loops_that_open_at_once_do_not_share(serve):
    meeting = threading.Barrier(4)

    class Client:
        def __init__(self):
            threading.Event().wait(0.05)  # the others ask before its kind is known

        async def __aenter__(self):
            return asyncio.get_running_loop()

        async def __aexit__(self, *_):
            pass

    async def at_home(ctx: Context):
        meeting.wait(30)
        return await ctx.aresource(Client) is asyncio.get_running_loop()

    executor = serve(at_home)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: asyncio.run(executor.acall("at_home")).data, range(4)))


def test_a_factory_is_one_however_it_is_written_and_whatever_it_changes(serve, call):
    opened, count = [], 0

    @contextmanager
    def pool(options=None):
        nonlocal count
        count += 1
        opened.append(options)
        yield count

    def use(ctx: Context):
        options = {"size": [1]}
        factories = [pool, lambda: pool(ctx.settings), lambda: pool(options), partial(pool, opened)]
        return [ctx.resource(each) for each in factories]

    executor = serve(use)
    assert [call(executor, "use").data for _ in range(3)] == [[1, 2, 3, 4]] * 3


def test_other_values_are_other_resources(serve, call):
    def use(ctx: Context):
        found, options = [], {}
        for host in ("a", "b", 1, True):
            options["host"] = host
            found.append(ctx.resource(lambda: nullcontext(host)))  # noqa: B023
            found.append(ctx.resource(lambda given: nullcontext(given["host"]), options))
        return found

    executor = serve(use)
    for _ in range(2):
        assert call(executor, "use").content == '["a", "a", "b", "b", 1, 1, true, true]'


def test_each_table_has_its_own(project, serve, call):
    project.install(
        "db",
        """
        from contextlib import nullcontext
        from toolcrib import Context, hookimpl

        def where(ctx: Context):
            return ctx.resource(lambda: nullcontext(ctx.settings["url"]))

        @hookimpl
        def toolcrib_tools(settings):
            return [where]
        """,
        opt_in=True,
    )
    table = '[plugins.X]\nuse = "db"\nprefix = "X_"\nsettings.url = "X"\n'
    catalog = project.compile(table.replace("X", "a") + table.replace("X", "b"))
    executor = serve(catalog, auto_approve=True)
    assert [call(executor, f"{name}_where").data for name in "ab"] == ["a", "b"]


def test_a_failure_to_open_is_tried_again_and_one_to_close_stops_no_other(serve, call, caplog):
    log = []

    @contextmanager
    def flaky(name):
        log.append(name)
        if len(log) == 1:
            raise OSError("refused")
        yield
        log.append(f"-{name}")
        raise OSError("stuck")

    async def use(ctx: Context):
        return [await ctx.aresource(flaky, "a"), ctx.resource(flaky, "b")]

    with serve(use) as executor:
        assert call(executor, "use").error.reason == "OSError: refused"
        assert call(executor, "use").success
    assert log == ["a", "a", "b", "-b", "-a"]
    assert caplog.text.count("failed to close") == 2


def test_an_authors_mistakes_are_named(serve, call):
    @asynccontextmanager
    async def client():
        yield

    async def unawaited(ctx: Context):
        ctx.resource(client)

    async def no_manager(ctx: Context):
        await ctx.aresource(asyncio.sleep, 0)

    executor = serve(unawaited, no_manager)
    assert "await ctx.aresource" in call(executor, "unawaited").content
    assert "context manager, not coroutine" in call(executor, "no_manager").content


def test_one_that_opens_after_close_is_closed_and_not_handed_out(serve, call):
    log = []

    @contextmanager
    def slow():
        executor.close()
        yield
        log.append("closed")

    def use(ctx: Context):
        ctx.resource(slow)

    executor = serve(tool(use))
    assert (call(executor, "use").error.kind, log) == ("unavailable", ["closed"])


def test_an_executor_left_open_closes_at_exit(project):
    done = project.python(
        "-Wall",
        "-c",
        """if True:
        import contextlib, toolcrib
        @contextlib.asynccontextmanager
        async def client():
            yield
            print("closed")
        async def use(ctx: toolcrib.Context): await ctx.aresource(client)
        executor = toolcrib.Executor(toolcrib.ToolCatalog.from_tools([use]))
        executor.call("use", approved=True)
        """,
    )
    assert (done.stdout, done.stderr) == ("closed\n", "")


def test_an_argument_that_has_changed_since_the_last_call_gives_another_resource(serve):
    hosts = ["a"]

    @asynccontextmanager
    async def connect(names):
        yield "+".join(names)

    async def use(ctx: Context):
        return await ctx.aresource(connect, hosts)

    async def main():
        executor = serve(use)
        before = [(await executor.acall("use")).content for _ in range(2)]
        hosts.append("b")
        return [*before, (await executor.acall("use")).content]

    assert asyncio.run(main()) == ["a", "a", "a+b"]
