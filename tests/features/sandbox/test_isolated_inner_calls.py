"""`ctx.call` from inside a worker, whose host decides."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcrib import Caller, Context, Image, ToolResult, tool

PLUGIN = '''
    import asyncio
    from toolcrib import Context, tool

    COUNT = []

    @tool
    def compose(ctx: Context, name: str):
        """Call another."""
        result = ctx.call(name)
        return [result.data, len(result.attachments)] if result.success else result.error.kind

    @tool
    async def gather(ctx: Context):
        """Call a neighbour three times."""
        return [each.data for each in await asyncio.gather(*(ctx.acall("count") for _ in "abc"))]

    @tool
    async def count() -> int:
        """Count in this process."""
        COUNT.append(1)
        return len(COUNT)

    @tool
    def die() -> None:
        """End the worker."""
        __import__("os")._exit(1)
'''
RULES = """
    [catalog]
    timeout = 60
    [plugins.far]
    isolate = true
    tools.compose.may_call = ["who", "back", "count", "die"]
    tools.gather.may_call = ["count"]
    [plugins.host.tools]
    who.visibility = "hidden"
    back.may_call = ["count"]
"""


@tool
def who(ctx: Context) -> ToolResult:
    """The caller."""
    return ToolResult(data=ctx.caller.id, attachments=(Image(b"x"),))


@tool
def back(ctx: Context) -> int:
    """Call the worker that is waiting for this."""
    return ctx.call("count").data


@tool
def other() -> None:
    """Not granted."""


@pytest.fixture
def executor(project, opened):
    project.install("far", PLUGIN)
    return opened(project.compile(RULES, tools=[who, back, other]))


def test_the_host_makes_only_granted_calls(executor):
    view = executor.for_caller(Caller("ada"))
    assert view.call("compose", {"name": "who"}).data == ["ada", 1]
    assert view.call("compose", {"name": "other"}).data == "denied"


def test_a_waiting_worker_takes_the_calls_that_come_of_its_own(executor):
    assert executor.call("compose", {"name": "count"}).data == [1, 0]
    assert asyncio.run(executor.acall("compose", {"name": "back"})).data == [2, 0]
    assert sorted(executor.call("gather").data) == [3, 4, 5]
    with ThreadPoolExecutor(4) as pool:
        calls = pool.map(lambda _: executor.call("compose", {"name": "back"}), range(20))
        assert sorted(each.data[0] for each in calls) == list(range(6, 26))


def test_a_worker_that_ends_in_an_inner_call_is_replaced(executor):
    assert "was ended during a call" in executor.call("compose", {"name": "die"}).content
    assert executor.call("count").data == 1
