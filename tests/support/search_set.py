"""Scoring a search on the public tools and queries."""

import re

import toolcrib


def catalogue(records):
    return toolcrib.ToolCatalog.from_tools(
        toolcrib.tool(
            lambda **arguments: None,
            name=each["name"],
            description=each["description"],
            parameters=each["inputSchema"],
        )
        for each in records
    )


def hit_rate(catalog, queries, semantic):
    def bare(names):
        return {re.sub(r"--\d+$", "", name) for name in names}

    found = (catalog.search(each["query"], semantic=semantic) for each in queries)
    hits = (bare(t.name for t in f) & bare(q["gold"]) for f, q in zip(found, queries, strict=True))
    return sum(map(bool, hits)) / len(queries)
