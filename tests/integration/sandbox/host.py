"""A host that makes one call for each line that it reads, and keeps its executors open."""

import json
import sys
from contextlib import ExitStack

import toolcrib

if __name__ == "__main__":
    with ExitStack() as stack:
        executors = {}
        for line in sys.stdin:
            file, name, arguments = json.loads(line)
            if file not in executors:
                executor = toolcrib.Executor(toolcrib.compile(file), auto_approve=True)
                executors[file] = stack.enter_context(executor)
            result = executors[file].call(name, arguments)
            kind = result.error and result.error.kind
            print(json.dumps({"content": result.content, "data": result.data, "kind": kind}))
            sys.stdout.flush()
