"""Final names, and clashes between them."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolcrib
from support.project import call_once, names, tools_named


def clashes(project, toml=""):
    with pytest.raises(toolcrib.DuplicateToolError) as caught:
        project.compile(toml)
    return caught.value.problems


def mends(problems):
    return "\n".join(line for each in problems for line in each.split("\n")[2:])


def test_a_clash_names_both_plugins_and_prints_what_mends_it(project):
    project.install("github", tools_named("search"), version="1.2")
    project.install("jira", tools_named("search"), version="0.4")
    assert clashes(project) == (
        'two tools are named "search": one from "github" (toolcrib-github 1.2), '
        'one from "jira" (toolcrib-jira 0.4)\n'
        "  rename one in tools.toml:\n"
        "    [plugins.jira.tools.search]\n"
        '    name = "jira_search"',
    )


@pytest.mark.parametrize(
    ("first", "second", "toml"),
    [
        (["a"], ["b"], '[plugins.two.tools.b]\nname = "a"\n'),
        (["x_a"], ["a"], '[plugins.two]\nprefix = "x_"\n'),
        (["a.b", "a_b", "a b", "a/b"], [], ""),
        (["a"], ["a"], '[plugins.one.tools.a]\nvisibility = "hidden"\n'),
        (["a", "two_a"], ["a"], ""),
        (["a", "b", "c"], [], '[plugins.one.tools."*"]\nname = "same"\n'),
        (["x" * 64], ["x" * 64], ""),
    ],
)
def test_every_kind_of_clash_is_refused_and_mended(project, first, second, toml):
    project.install("one", tools_named(*first))
    project.install("two", tools_named(*second))
    catalog = project.compile(toml + mends(clashes(project, toml)))
    assert [
        call_once(catalog, each.name, as_host=True).content for each in catalog
    ] == first + second


@pytest.mark.parametrize("toml", ["", "plugins.one.tools.a.pin.x = 1"])
def test_one_plugin_that_declares_a_name_twice(project, toml):
    source = "one = tool(lambda x: 1, name='a')\ntwo = tool(lambda x, y: 2, name='a')"
    project.install("one", f"from toolcrib import tool\n{source}")
    assert "declares it twice" in clashes(project, toml)[-1]


def test_a_dropped_tool_clashes_with_nothing(project):
    project.install("one", tools_named("a"))
    project.install("two", tools_named("a"))
    assert project.compile("plugins.one.tools.a.enabled = false").get("a").plugin == "two"


def test_two_tools_swap_names(project):
    project.install("one", tools_named("a", "b"))
    catalog = project.compile('plugins.one.tools = { a.name = "b", b.name = "a" }')
    assert [call_once(catalog, name).content for name in "ab"] == ["b", "a"]


def test_only_the_final_name_calls_and_an_explicit_one_takes_no_prefix(project):
    project.install("one", tools_named("old", "math.add"))
    catalog = project.compile('plugins.one = { prefix = "p_", tools.old.name = "new.name" }')
    assert names(catalog) == ["new_name", "p_math_add"]
    assert [each.declared_name for each in catalog] == ["old", "math.add"]
    for name in ("old", "p_old", "new.name", "math.add"):
        assert call_once(catalog, name, as_host=True).error.kind == "unknown_tool"


def test_a_dotted_name_without_quotes_gets_the_right_spelling(project):
    project.install("one", tools_named("math.add"))
    problems = project.problems('[plugins.one.tools.math.add]\nvisibility = "hidden"')
    assert '[plugins.one.tools."math.add"]' in problems[0]


def test_long_names_stay_apart(project):
    project.install("one", tools_named("x" * 70 + "a", "x" * 70 + "b"))
    assert [len(name) for name in names(project.compile())] == [64, 64]


@given(st.text(min_size=1, max_size=80).filter(str.strip))
def test_every_name_becomes_one_that_providers_take(declared):
    tools = [toolcrib.tool(lambda: 1, name=declared)]
    (final,) = names(toolcrib.compile({"catalog": {"discover": False}}, tools=tools))
    portable = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}").fullmatch
    assert portable(final)
    assert final == declared or not portable(declared)
