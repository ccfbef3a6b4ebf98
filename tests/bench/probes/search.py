"""Prints, as JSON, the hit rates and the seconds of a keyword query, here and in fastmcp."""

import asyncio
import json
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

from fastmcp import FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import FunctionTool

sys.path.insert(0, str(Path(__file__).parents[2]))
import toolcrib
from support.search_set import catalogue, hit_rate

tools, queries = (
    [json.loads(line) for line in Path(sys.argv[1], f"{name}.jsonl").read_bytes().splitlines()]
    for name in ("tools", "queries")
)


async def main():
    catalog = catalogue(tools)
    server = FastMCP("bench", transforms=[BM25SearchTransform(max_results=5)])
    for each in tools:
        given = {"description": each["description"], "parameters": each["inputSchema"]}
        server.add_tool(FunctionTool(fn=lambda **arguments: None, name=each["name"], **given))
    searching = toolcrib.Executor(catalog).with_search()
    calls = {"toolcrib": searching.acall, "fastmcp": server.call_tool}
    times = {name: [] for name in calls}
    for each in queries[:: len(queries) // 100]:
        for name, call in calls.items():
            started = perf_counter()
            answer = await call("search_tools", {"query": each["query"]})
            times[name].append(perf_counter() - started)
            assert not answer.is_error
    rates = {
        "keywords": hit_rate(catalog, queries, False),
        "hybrid": hit_rate(catalog, queries, True),
    }
    print(json.dumps(rates | {name: median(each[1:]) for name, each in times.items()}))


asyncio.run(main())
