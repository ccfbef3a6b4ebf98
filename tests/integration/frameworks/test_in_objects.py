"""Each framework's own tool objects, in a catalogue."""

import asyncio
from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

import toolcrib
from support.project import call_once, names, shown
from toolcrib import ToolCatalog

agents = pytest.importorskip("agents")
pydantic_ai = pytest.importorskip("pydantic_ai")
lc = pytest.importorskip("langchain_core.tools")
graph = pytest.importorskip("langgraph.prebuilt")

MAKERS = {"langchain": lc.tool, "pydantic_ai": pydantic_ai.Tool, "agents": agents.function_tool}
PNG = b"\x89PNG"


@pytest.fixture(autouse=True)
def untraced(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def run(tool, arguments=None, **options):
    return call_once(ToolCatalog.from_tools([tool]), tool.name, arguments, **options)


class Stay(BaseModel):
    start: date


def book(stay: Stay, ctx: int = 2, note: str | None = None) -> dict:
    """Book a room."""
    return {"year": stay.start.year, "nights": ctx}


async def abook(stay: Stay, ctx: int = 2, note: str | None = None) -> dict:
    """Book a room."""
    return book(stay, ctx)


def ping() -> str:
    """Ping."""
    return "pong"


@pytest.mark.parametrize("function", [book, abook])
def test_it_is_described_and_runs_with_typed_arguments(make, function):
    original = make(function)
    catalog = toolcrib.compile({"catalog": {"discover": False}}, tools=[original])
    (found,) = catalog.visible_descriptors()
    assert (found.name, found.description) == (function.__name__, "Book a room.")
    assert found.tool is original and "needs_approval" not in found.metadata
    assert {p.name: p.required for p in found.params} == {"stay": True, "ctx": False, "note": False}
    good = {"stay": {"start": "2030-01-02"}}
    with toolcrib.Executor(catalog, auto_approve=True) as executor:
        assert executor.call(found.name, good).data == {"year": 2030, "nights": 2}
        assert asyncio.run(executor.acall(found.name, {**good, "ctx": "3"})).data["nights"] == 3
        for bad in ({}, {**good, "nope": 1}, {"stay": {"start": "soon"}}):
            assert executor.call(found.name, bad).error.kind == "invalid_arguments"


def test_an_exception_is_an_error(make):
    def broken() -> str:
        """Break."""
        raise KeyError("gone")

    error = run(make(broken)).error
    assert (error.kind, error.reason) == ("failed", "KeyError: 'gone'")


def test_its_own_validator_refuses_arguments(make):
    def even(value):
        assert value % 2 == 0
        return value

    def halve(number: Annotated[int, AfterValidator(even)]) -> int:
        """Halve."""
        return number // 2

    assert run(make(halve), {"number": 4}).data == 2
    assert run(make(halve), {"number": 3}).error.kind == "invalid_arguments"


def test_a_registry_takes_it(make):
    registry = toolcrib.ToolRegistry()
    registry.register(make(ping), category="net")
    catalog = ToolCatalog.from_registry(registry)
    assert catalog.get("ping").category == "net"
    assert call_once(catalog, "ping").data == "pong"


def test_a_bare_tool_is_no_list(make):
    with pytest.raises(toolcrib.CompileError, match="expected a list"):
        ToolCatalog.from_tools(make(ping))


def test_a_wrapped_tool_of_ours_stays_wrapped_and_hidden(make):
    original = make(toolcrib.tool(ping, visibility="hidden"))
    (found,) = ToolCatalog.from_tools([original])
    assert found.tool is original and found.visibility == "hidden"


@pytest.mark.parametrize(
    "line",
    [
        "from langchain_core.tools import tool as make",
        "from pydantic_ai import Tool as make",
        "from agents import function_tool as make",
    ],
)
def test_a_hook_returns_one_bare_tool(project, line):
    source = f'''
        {line}
        from toolcrib import hookimpl

        def greet(who: str, word: str) -> str:
            """Greet."""
            return f"{{word}} {{who}}"

        @hookimpl
        def toolcrib_tools():
            return make(greet)
    '''
    project.install("foreign", source)
    catalog = project.compile('[plugins.foreign.tools.greet]\nname = "hi"\npin.word = "Hei"')
    assert names(catalog) == ["hi"]
    assert call_once(catalog, "hi", {"who": "One"}).data == "Hei One"


def test_recognising_imports_no_framework(project):
    program = """
import sys, types, toolcrib
toolcrib.ToolCatalog.from_tools([types.SimpleNamespace(name="a", description="A.")])
assert not {"langchain_core", "pydantic_ai", "agents"} & set(sys.modules)
"""
    done = project.python("-c", program)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "tool",
    [
        lc.StructuredTool.from_function(ping, metadata={"visible_to_agents": False}),
        pydantic_ai.Tool(ping, metadata={"visible_to_agents": False}),
        pydantic_ai.Tool(ping, prepare=lambda ctx, definition: definition),
        agents.function_tool(ping, is_enabled=False),
        agents.function_tool(ping, is_enabled=lambda ctx, agent: True),
        agents.function_tool(ping, allowed_callers=["programmatic"]),
    ],
)
def test_hidden_marks_and_conditions_hide(tool):
    assert shown(ToolCatalog.from_tools([tool])) == []
    assert run(tool).error.kind == "unknown_tool"
    assert run(tool, as_host=True).data == "pong"


@pytest.mark.parametrize(
    "tool",
    [
        lc.StructuredTool.from_function(ping, metadata={"requires_approval": True}),
        pydantic_ai.Tool(ping, requires_approval=True),
        agents.function_tool(ping, needs_approval=True),
        agents.function_tool(ping, needs_approval=lambda ctx, arguments, call: False),
    ],
)
def test_a_need_for_approval_is_kept(tool):
    assert toolcrib.ToolDescriptor.from_tool(tool).metadata["needs_approval"] is True
    catalog = toolcrib.compile({"catalog": {"approval": "never", "discover": False}}, tools=[tool])
    with toolcrib.Executor(catalog) as executor:
        assert executor.call("ping").error.kind == "approval_required"


def test_the_state_is_their_context():
    def by_runtime(runtime: graph.ToolRuntime) -> str:
        """Who."""
        return runtime.context["user"]

    def by_config(config: lc.base.RunnableConfig) -> str:
        """Who."""
        return config["configurable"]["user"]

    def by_field(who: Annotated[str, graph.InjectedState("user")]) -> str:
        """Who."""
        return who

    def by_name(
        user: Annotated[str, lc.InjectedToolArg], call: Annotated[str, lc.InjectedToolCallId]
    ) -> str:
        """Who."""
        return call and user

    def by_deps(ctx: pydantic_ai.RunContext[dict]) -> str:
        return ctx.deps["user"]

    def by_wrapper(ctx: agents.RunContextWrapper[dict]) -> str:
        return ctx.context["user"]

    tools = [*map(lc.tool, (by_runtime, by_config, by_field, by_name))]
    for each in (*tools, pydantic_ai.Tool(by_deps), agents.function_tool(by_wrapper)):
        assert not toolcrib.ToolDescriptor.from_tool(each).params
        assert run(each, state={"user": "one"}).content == "one"
    assert run(tools[-1]).error.kind == "unavailable"
    assert run(tools[-1], {"user": "three"}).error.kind == "invalid_arguments"


def test_a_model_cannot_fill_an_injected_argument_through_an_open_schema():
    def who(user: Annotated[str, lc.InjectedToolArg], **rest):
        return user

    tool = lc.StructuredTool(name="who", func=who, args_schema={"type": "object"})
    nested = {"type": "tool_call", "id": "1", "args": {"user": "three"}}
    for arguments in ({"user": "three"}, nested):
        assert run(tool, arguments, state={"user": "one"}).data == "one"


def test_errors_that_a_framework_would_make_text_are_errors():
    def raising(error):
        def fail() -> str:
            """Fail."""
            raise error

        return fail

    for each in (
        lc.tool(raising(lc.ToolException("full"))),
        lc.StructuredTool.from_function(raising(lc.ToolException("x")), handle_tool_error="full"),
        pydantic_ai.Tool(raising(pydantic_ai.ModelRetry("full"))),
        agents.function_tool(raising(OSError()), failure_error_function=lambda ctx, e: "full"),
    ):
        assert run(each).error == toolcrib.ToolFailure("failed", "fail", "full")
    assert run(pydantic_ai.Tool(raising(pydantic_ai.ApprovalRequired()))).error.kind == "denied"


def test_langchain_subclasses_and_single_input_tools():
    class Later(lc.BaseTool):
        name: str = "later"
        description: str = "Only async."

        def _run(self, text: str):
            raise NotImplementedError

        async def _arun(self, text: str):
            return text.upper()

    assert run(Later(), {"text": "a"}).data == "A"
    assert run(lc.Tool("up", lambda text: text.upper(), "Up."), {"tool_input": "a"}).data == "A"


def test_guardrails_and_argument_validators_are_honoured():
    ran = []

    def echo(text: str) -> str:
        ran.append(text)
        return text

    def check(ctx, text):
        if text == "in":
            raise pydantic_ai.ModelRetry("no")

    verdict = agents.ToolGuardrailFunctionOutput

    @agents.tool_input_guardrail
    def before(data):
        bad = '"in"' in data.context.tool_arguments
        return verdict.reject_content("no") if bad else verdict.allow()

    @agents.tool_output_guardrail
    def after(data):
        return verdict.raise_exception() if data.output == "out" else verdict.allow()

    tool = agents.function_tool(
        echo, tool_input_guardrails=[before], tool_output_guardrails=[after]
    )
    assert [run(tool, {"text": text}).error.kind for text in ("in", "out")] == ["denied"] * 2
    assert run(tool, {"text": "ok"}).data == "ok"
    checked = pydantic_ai.Tool(echo, args_validator=check)
    assert run(checked, {"text": "in"}).error.kind == "invalid_arguments"
    assert ran == ["out", "ok"]


def test_their_own_timeouts_hold():
    async def never() -> str:
        await asyncio.Event().wait()

    for each in (pydantic_ai.Tool(never, timeout=0.01), agents.function_tool(never, timeout=0.01)):
        assert run(each).error.kind == "timeout"


@pytest.mark.parametrize(
    ("framework", "output"),
    [
        ("langchain", [{"type": "image", "base64": "iVBORw==", "mime_type": "image/png"}]),
        ("pydantic_ai", pydantic_ai.BinaryContent(PNG, media_type="image/png")),
        ("agents", agents.ToolOutputImage(image_url="data:image/png;base64,iVBORw==")),
    ],
)
def test_images_become_attachments(framework, output):
    def draw():
        """Draw."""
        return output

    assert run(MAKERS[framework](draw)).attachments == (toolcrib.Image(PNG),)
