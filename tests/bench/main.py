"""Runs each `bench_NAME.py`, and prints its tables or writes them into docs/benchmarks.md."""

import argparse
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from measuring import HERE

DOCS = HERE.parent.parent / "docs"
NAMES = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def write(name, report):
    page = DOCS / "benchmarks.md"
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    block = f"{start}\n{report.markdown()}\n{end}"
    text, count = re.subn(f"(?s){start}.*?{end}", lambda _: block, page.read_text("utf-8"))
    if count != 1:
        sys.exit(f"{page.name} needs one {start} … {end} to hold the tables")
    page.write_text(text, "utf-8")
    for file, save in report.charts.items():
        save(DOCS / file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}")
    for name in options.names or NAMES:
        print(f"measuring {name} …", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            report = import_module(f"bench_{name}").bench(Path(scratch))
        print(f"## {name}\n\n{report.markdown()}\n", flush=True)
        if options.write:
            write(name, report)


if __name__ == "__main__":
    main()
