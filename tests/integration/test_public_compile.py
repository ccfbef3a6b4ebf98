"""2,000 tools that other people wrote, offered by one plugin."""

import json
import re

import pytest

import toolcrib

PLUGIN = """
    import json
    from toolcrib import hookimpl, tool

    def echo(**arguments):
        return arguments

    @hookimpl
    def toolcrib_tools():
        with open("tools.json", encoding="utf-8") as file:
            return [
                tool(echo, name=t["name"], description=t["description"],
                     parameters=t["inputSchema"])
                for t in json.load(file)
            ]
"""


def test_they_compile_with_only_the_two_clashes_curated(project, public_data):
    records = public_data("tools")
    (project.folder / "tools.json").write_text(json.dumps(records), encoding="utf-8")
    project.install("public", PLUGIN)

    with pytest.raises(toolcrib.DuplicateToolError) as caught:
        project.compile("[plugins.public]")
    assert len(caught.value.problems) == 2

    mends = (each.partition("tools.toml:\n")[2] for each in caught.value.problems)
    catalog = project.compile("\n".join(mends))
    assert catalog.problems == ()
    assert len("\n".join(catalog.manifest_entries()).splitlines()) == len(records) == 2000
    for descriptor, record in zip(catalog, records, strict=True):
        assert descriptor.declared_name == record["name"]
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", descriptor.name)
        declared = record["inputSchema"].get("properties", {})
        assert [each.name for each in descriptor.params] == list(declared)
    with toolcrib.Executor(catalog, auto_approve=True) as executor:
        errors = [executor.call(each.name).error for each in catalog]
    assert {error and error.kind for error in errors} == {None, "invalid_arguments"}
