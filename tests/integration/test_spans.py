"""In a process of its own, because a tracer provider can be set only once."""

import json

SCRIPT = """
import asyncio, json, sys
import toolcrib

def add(a: int):
    "Add one."
    if "opentelemetry.trace" in sys.modules:
        sys.modules["opentelemetry.trace"].get_tracer("app").start_span("inner").end()
    return a + 1

executor = toolcrib.Executor(toolcrib.ToolCatalog.from_tools([add]), auto_approve=True)
assert executor.call("add", {"a": 1}).success and "opentelemetry" not in sys.modules

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

assert executor.call("add", {"a": 1}).success
provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
reply = {"content": [{"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 1}}]}
with trace.get_tracer("app").start_as_current_span("agent"):
    asyncio.run(executor.arespond("anthropic", reply))
    executor.call("add", {"a": "private"})
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""


def test_spans_are_read_back_through_the_sdk(project):
    done = project.python("-c", SCRIPT)
    assert done.returncode == 0, done.stderr
    inner, good, bad, agent = json.loads(done.stdout)
    assert (good["name"], good["kind"]) == ("execute_tool add", "SpanKind.INTERNAL")
    assert good["attributes"] == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "add",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.description": "Add one.",
        "gen_ai.tool.call.id": "c1",
    }
    assert inner["parent_id"] == good["context"]["span_id"]
    assert good["parent_id"] == bad["parent_id"] == agent["context"]["span_id"]
    assert (good["status"]["status_code"], bad["status"]["status_code"]) == ("UNSET", "ERROR")
    assert bad["attributes"]["error.type"] == "invalid_arguments"
    assert "private" not in done.stdout
