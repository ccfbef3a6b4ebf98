import asyncio
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from toolcrib import Context, DuplicateToolError, EventBus, ToolRegistry, tool

THREADS, TASKS, ROUNDS = 16, 200, 10


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(in_thread, in_task):
    start = threading.Barrier(THREADS + 1)

    def thread(number):
        start.wait(30)
        return in_thread(number)

    async def tasks():
        start.wait(30)
        return await asyncio.gather(*map(in_task, range(THREADS, THREADS + TASKS)))

    with ThreadPoolExecutor(THREADS) as pool:
        threads = pool.map(thread, range(THREADS))
        from_tasks = asyncio.run(tasks())
        return [*threads, *from_tasks]


def test_one_executor_and_one_registry_lose_and_mix_nothing(serve):
    opened, events, bus, registry = [], [], EventBus(), ToolRegistry()
    bus.subscribe("tool.*", events.append)

    @contextmanager
    def pool():
        opened.append(True)
        yield

    def echo(ctx: Context, text: str):
        ctx.resource(pool)
        return f"{ctx.state}:{text}"

    async def aecho(ctx: Context, text: str):
        await ctx.aresource(pool)
        await asyncio.sleep(0)
        return f"{ctx.state}:{text}"

    def approve(call):
        return call.arguments["text"].startswith(f"{call.state}.")

    executor = serve(echo, aecho, rules={"approval": "always"}, approve=approve, events=bus)
    expected = []

    def calls(number):
        registry.register(tool(lambda: number, name=f"own{number}"))
        for turn in range(ROUNDS):
            assert registry.execute(f"own{number}", {}, bus).data == number
            name, text = ("echo", "aecho")[turn % 2], f"{number}.{'x' * number}{turn}"
            expected.append((f"tool.own{number}", len(str(number))))
            expected.append((f"tool.{name}", len(f"{number}:{text}")))
            yield name, text

    def in_thread(number):
        for name, text in calls(number):
            assert executor.call(name, {"text": text}, state=number).data == f"{number}:{text}"

    async def in_task(number):
        for name, text in calls(number):
            result = await executor.acall(name, {"text": text}, state=number)
            assert result.data == f"{number}:{text}"

    together(in_thread, in_task)
    assert len(events) == 2 * ROUNDS * (THREADS + TASKS)
    assert Counter((each.topic, each.data["output_len"]) for each in events) == Counter(expected)
    assert (registry.count(), len(opened)) == (THREADS + TASKS, 1)


def test_a_rate_limit_is_exact(serve):
    executor = serve(tool(lambda: "", name="act"), rules={"rate_limit": "50/hour"})
    results = together(lambda _: executor.call("act"), lambda _: executor.acall("act"))
    assert sum(result.success for result in results) == 50


def test_of_many_who_register_one_name_one_succeeds():
    registry = ToolRegistry()

    def register(_):
        try:
            return bool(registry.register(tool(lambda: "", name="act")))
        except DuplicateToolError:
            return False

    assert sum(together(register, lambda n: asyncio.sleep(0, register(n)))) == 1
