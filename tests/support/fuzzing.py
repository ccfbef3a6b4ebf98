"""Running seeded cases, and what must hold of every catalogue, result and command.

`TOOLCRIB_FUZZ_SCALE` multiplies the number of cases, and `TOOLCRIB_FUZZ_SEED` chooses others.
"""

import io
import json
import os
import pickle
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from random import Random
from time import process_time

import pytest

import toolcrib
from toolcrib._base.errors import ERROR_KINDS
from toolcrib._cli.main import main

SCALE = float(os.environ.get("TOOLCRIB_FUZZ_SCALE", "1"))
SEED = os.environ.get("TOOLCRIB_FUZZ_SEED", "0")
FORMATS = ("openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp")
_LONGEST_CASE = 10  # seconds of processor time, which a busy machine does not stretch


def seeded(count):
    """A generator for each case, so that no case depends on those before it."""
    return (Random(f"{SEED}/{number}") for number in range(int(count * SCALE)))


def campaign(cases, run, **least):
    """Fails with one case for each distinct fault.

    `run` names the outcome of a case. `least` is the share that each outcome must have.
    """
    outcomes, faults = Counter(), {}
    for number, case in enumerate(cases):
        started = process_time()
        try:
            outcomes[run(case)] += 1
            assert process_time() - started < _LONGEST_CASE, "it all but hangs"
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            story = "".join(traceback.format_exception(error, limit=-4, chain=False))
            report = f"case {number} of seed {SEED}: {case!a:.4000}\n{story:.3000}"
            faults.setdefault((type(error), last.filename, last.lineno), report)
    if faults:
        pytest.fail("\n\n".join(faults.values()).encode(errors="replace").decode(), pytrace=False)
    print(dict(outcomes))
    for outcome, share in least.items():
        assert outcomes[outcome] >= share * outcomes.total() > 0, outcomes


def sendable(value):
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()


def check_problems(error, *names):
    """Each problem names one of these: a file, or what the operator must look at."""
    assert error.problems
    for problem in error.problems:
        assert any(name in problem for name in names), problem
        assert problem.encode()


def check_result(result):
    """Returns the kind of its error, or `success`."""
    assert isinstance(result, toolcrib.ToolResult)
    assert result.content.strip()
    assert sendable([result.content, result.data])
    assert result.success or result.error.kind in ERROR_KINDS
    return "success" if result.success else result.error.kind


def check_views(catalog, may_be_damaged=False):
    """Every view works, and shows the visible tools alone.

    Only a schema from a damaged lock may fail an export, with an error that says what to do.
    """
    shown = [each.name for each in catalog.visible_descriptors()]
    entries = catalog.manifest_entries()
    assert [entry.partition(":")[0] for entry in entries] == shown
    assert len("\n".join(entries).splitlines()) == len(shown)
    for each in catalog:
        assert sendable([each.summary, each.category, each.parameters, each.metadata])
        assert all(isinstance(param.description, str) for param in each.params)
        found = [tool.name for tool in catalog.search(each.name, semantic=False)]
        assert set(found) <= set(shown) and (each.name in found) == (each.name in shown)
    assert pickle.loads(pickle.dumps(catalog)) == catalog
    for format in FORMATS:
        for strict in (False, True):
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", UserWarning)
                    exported = catalog.export(format, strict)
            except toolcrib.CompileError as error:
                assert may_be_damaged, error
                check_problems(error, "`toolcrib lock`")
                continue
            assert sendable(exported)
            if format == "gemini" and exported:
                exported = exported[0]["functionDeclarations"]
            inner = (each.get("function") or each.get("toolSpec") or each for each in exported)
            assert [each["name"] for each in inner] == shown


def command(*words, codes):
    """Run the command line here, where an exception that escapes it is a fault of the case."""
    out, errors = (io.TextIOWrapper(io.BytesIO(), "utf-8", "replace") for _ in range(2))
    with redirect_stdout(out), redirect_stderr(errors), pytest.raises(SystemExit) as ended:
        main(list(words), "toolcrib")
    out.seek(0), errors.seek(0)
    said = out.read() + errors.read()
    assert ended.value.code in codes, f"{words} ended with {ended.value.code}: {said}"
    assert "Traceback" not in said, said
    assert said.strip() or ended.value.code == 0, f"{words} failed without a word"
    return said


def review_commands(name, codes):
    command("explain", name, codes={*codes, 2})
    command("report", "-o", "report.html", codes=codes)
