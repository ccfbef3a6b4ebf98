"""Real calls to real tools. The verdicts in the data are those of the `jsonschema` package."""

import re
from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from toolcrib import Executor, ToolCatalog, tool


@pytest.fixture(scope="module")
def outcomes(public_data):
    """Each call, with its tool's schema, its result, and what reached the handler."""
    calls = public_data("calls")
    schemas = {each["name"]: each["inputSchema"] for each in public_data("tools")}
    received = []

    def handler(**arguments):
        received.append(arguments)

    names = dict.fromkeys(call["name"] for call in calls)
    catalog = ToolCatalog.from_tools([tool(handler, name=n, parameters=schemas[n]) for n in names])
    found = []
    with Executor(catalog, auto_approve=True) as executor:
        for call in calls:
            result = executor.call(call["name"], call["arguments"])
            found.append(
                (call, schemas[call["name"]], result, received.pop() if received else None)
            )
    return found


def rules_used(sent, got):
    """The rule behind each difference."""
    if isinstance(sent, dict):
        assert got.keys() <= sent.keys()
        for key, value in sent.items():
            if key in got:
                yield from rules_used(value, got[key])
            else:
                assert value is None
                yield "null as if left out"
    elif isinstance(sent, list):
        for pair in zip(sent, got, strict=True):
            yield from rules_used(*pair)
    elif type(sent) is str and type(got) is not str:
        yield "text parsed"
    else:
        assert got == sent
        if type(got) is not type(sent):
            yield "whole number"


def test_each_valid_call_arrives_unchanged(outcomes):
    valid = [(call["arguments"], got) for call, _, _, got in outcomes if call["valid"]]
    assert len(valid) == 1568
    for sent, got in valid:
        assert repr(got) == repr(sent)


def test_each_invalid_call_is_mended_by_a_rule_or_refused_with_a_path(outcomes):
    tally = Counter()
    for call, schema, result, got in outcomes:
        if call["valid"]:
            continue
        if result.success:
            Draft202012Validator(schema).validate(got)
            tally[", ".join(sorted(set(rules_used(call["arguments"], got))))] += 1
            continue
        assert (result.error.kind, got) == ("invalid_arguments", None)
        for line in result.error.reason.splitlines():
            first = re.match(r"- (\w+)", line)[1]
            assert first in call["arguments"] or first in schema["required"]
        tally["refused"] += 1
    assert tally == {"null as if left out": 43, "refused": 42}
