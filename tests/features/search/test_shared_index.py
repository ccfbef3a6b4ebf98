"""The views of one catalogue search one index, and each finds only its own tools."""

import tracemalloc

from toolcrib import Executor, ToolCatalog, tool

NAMES = [f"report_{n}" for n in range(400)]


def catalog():
    words = " ".join(f"topic{chr(97 + n)}" for n in range(26))
    return ToolCatalog.from_tools(
        tool(lambda: 1, name=name, description=f"Report on {words}.") for name in NAMES
    )


def test_a_further_view_keeps_no_index_of_its_own():
    with Executor(catalog()) as executor:
        views = [executor.with_search().subset(NAMES[start:]) for start in range(6)]
        assert views[0].call("search_tools", {"query": "report"}).data
        tracemalloc.start()
        try:
            assert all(each.call("search_tools", {"query": "report"}).data for each in views)
            kept, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert kept < 500_000


def test_a_subset_fills_its_limit_with_its_own_tools():
    part = catalog().subset(NAMES[200:]).subset([NAMES[0], *NAMES[-3:]])
    for query in ("report", NAMES[0], NAMES[200]):
        assert [each.name for each in part.search(query, 3)] == NAMES[-3:]
