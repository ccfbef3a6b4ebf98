from contextlib import ExitStack
from textwrap import dedent

import pytest

import toolcrib
from toolcrib import Context, tool


@pytest.fixture
def opened():
    """Opens an executor until the test ends."""
    with ExitStack() as stack:
        yield lambda catalog: stack.enter_context(toolcrib.Executor(catalog, auto_approve=True))


@pytest.fixture
def sandbox(project, opened):
    """Gives the `ctx.sandbox` of a tool, under these lines of `[sandbox]`."""

    def make(lines="", top=""):
        got = []

        @tool
        def hand_over(ctx: Context) -> None:
            """Hand the sandbox to the test."""
            got.append(ctx.sandbox)

        catalog = project.compile(f"{top}\n[sandbox]\n{dedent(lines)}", tools=[hand_over])
        assert not catalog.problems
        assert opened(catalog).call("hand_over").error is None
        return got[0]

    return make


@pytest.fixture
def shell(sandbox):
    """As `sandbox`, but gives a function that runs a script there."""

    def make(*lines, **top):
        box = sandbox(*lines, **top)
        return lambda script, **options: box.run(["sh", "-c", script], **options)

    return make
