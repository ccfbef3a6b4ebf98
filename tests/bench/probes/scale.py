"""Prints, as JSON, the microseconds of a call and of a subset of ten names."""

import json
from timeit import repeat

from workloads import ANSWER, ARGUMENTS

import toolcrib

executor = toolcrib.Executor(toolcrib.load("tools.toml"))
names = [f"search_{index}" for index in range(0, 1000, 100)]
assert executor.call("search_500", ARGUMENTS).content == ANSWER
assert len(executor.subset(names).catalog) == 10
steps = {
    "call": lambda: executor.call("search_500", ARGUMENTS),
    "subset": lambda: executor.subset(names),
}
print(json.dumps({k: min(repeat(step, number=2000, repeat=9)) * 500 for k, step in steps.items()}))
