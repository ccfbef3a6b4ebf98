import json

import pytest

TOOLS = '''
from typing import Annotated
from pydantic import Field
from toolcrib import tool

@tool
def tag(labels: dict[str, str]):
    """Tag."""

@tool
def page(size: Annotated[int, Field(le=50)]):
    """Turn the page."""

odd = tool(print, name="odd", description="Odd.", parameters={
    "properties": {"$top": {"type": "integer"}}, "anyOf": [{"required": ["$top"]}]})
'''


@pytest.fixture
def app(project):
    project.write("app.py", TOOLS)
    project.write("tools.toml", '[plugins.app]\nmodule = "./app.py"')
    return project


def test_export_prints_data_and_warns_apart(app):
    done = app.cli("export", "openai", "--strict")
    assert done.returncode == 0
    assert [each["function"].get("strict") for each in json.loads(done.stdout)] == [
        None,
        True,
        True,
    ]
    assert 'tool "tag", at labels: not strict, because it is an open dictionary' in done.stderr


def test_an_unknown_format_is_bad_usage(app):
    done = app.cli("export", "claude")
    assert (done.returncode, "anthropic" in done.stderr) == (2, True)


def test_check_warns_by_tool_path_and_provider(app):
    done = app.cli("check")
    assert done.returncode == 0
    for line in (
        'warning: tool "tag", at labels: not strict',
        'warning: tool "odd", at $top: this name is not taken, so it is sent as "top" (anthropic,',
        'warning: tool "odd", at the root: anyOf is not taken here',
        'note: tool "page", at size: strict mode cannot carry maximum',
    ):
        assert line in done.stderr
    assert app.cli("check", "--strict").returncode == 1
    assert app.cli("check", "--strict", "--format", "mcp").returncode == 0


def test_check_warns_of_a_description_that_names_a_hidden_tool(app):
    rules = 'tools.tag = { name = "tag_all", visibility = "hidden" }\n'
    rules += 'tools.page.description = "Use tag_all instead, to tag."'
    app.write("tools.toml", f'[plugins.app]\nmodule = "./app.py"\n{rules}')
    assert app.cli("check").stderr.count('"page" names the hidden tool "tag_all"') == 1
