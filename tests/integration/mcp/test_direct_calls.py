"""A call over HTTP that bypasses the SDK's sessions is answered as the SDK would answer it."""

import asyncio
import json

import pytest

from integration.mcp.serving import LEGACY, MODERN, call_message, client, furnish, on_http, request

BY_THE_SDK = """
import toolcrib_gateway.http
from toolcrib import tool

assert toolcrib_gateway.http.read_call
toolcrib_gateway.http.read_call = lambda *arguments: None

@tool(read_only=True)
def unused() -> None:
    "Make this module a plugin."
"""
LONG = """
from toolcrib import tool

@tool(read_only=True)
async def long(length: int):
    "Give a long text."
    return "x" * length
"""
OWN = "io.modelcontextprotocol/"
ABSENT = object()
ODD = [ABSENT, None, True, 7, 1.5, "", 'a"é', [], [1], {}, {"a": 1}]
PLACES = [
    ["jsonrpc"],
    ["id"],
    ["error"],
    ["params"],
    *(["params", key] for key in ("name", "arguments", "_meta", "inputResponses", "other")),
    *(
        ["params", "_meta", key]
        for key in (
            "progressToken",
            "other",
            *(OWN + key for key in ("protocolVersion", "clientCapabilities", "clientInfo")),
            OWN + "logLevel",
        )
    ),
    ["params", "_meta", OWN + "clientCapabilities", "elicitation"],
]
HEADERS = [
    {"Accept": "application/json"},
    {"Accept": "*/*"},
    {"Content-Type": "text/plain"},
    {"Content-Type": "application/json; charset=utf-8"},
    {"MCP-Protocol-Version": "1999-01-01"},
    {"Mcp-Name": "record"},
    {"mcp-name": "echo"},
    {"Mcp-Method": "tools/list"},
]


def variations(revision):
    body, headers = call_message("echo", {"text": "hello"}, revision)
    yield from ((body, headers | each) for each in [{}, *HEADERS])
    for *parents, key in PLACES:
        for value in ODD:
            message = holder = json.loads(body)
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[key] = value
            if value is ABSENT:
                del holder[key]
            yield json.dumps(message).encode(), headers


def outcome(reply):
    if not reply.body.lstrip().startswith(("{", "event:")):
        return reply.status, reply.body
    message = reply.message
    if message.get("result", {}).get("isError"):  # its text may end with the call's id
        message["result"]["content"] = reply.text.partition("\nCall id")[0]
    return reply.status, message


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_each_request_gets_the_answer_of_the_sdk(project, revision):
    project.write("by_the_sdk.py", BY_THE_SDK)
    with (
        on_http(furnish(project)) as direct,
        on_http(furnish(project, '[plugins.sdk]\nmodule = "by_the_sdk.py"\n')) as sdk,
    ):
        statuses = set()
        for body, headers in variations(revision):
            expected = outcome(request(sdk.url, body, headers))
            for _ in range(2):  # what a client repeats is checked only the first time
                assert outcome(request(direct.url, body, headers)) == expected, (body, headers)
            statuses.add(expected[0])
    assert statuses >= {200, 400, 406}


def test_the_sdks_older_client_gets_an_answer_that_is_too_long_for_an_event(project):
    project.write("long.py", LONG)
    furnish(project, '[plugins.long]\nmodule = "long.py"\nmax_output = 3_000_000\n')

    async def ask(url):
        async with client(url, LEGACY) as session:
            await session.call_tool("long", {"length": 1})  # the first call loads the plugin
            return await session.call_tool("long", {"length": 2_000_000})

    with on_http(project) as served:
        assert len(asyncio.run(ask(served.url)).content[0].text) == 2_000_000
