import asyncio

import pytest

import toolcrib
from support.project import WEATHER, names
from toolcrib.testing import assert_conforms, plugin_executor

NOTES = """
    from contextlib import contextmanager
    from pathlib import Path
    from toolcrib import Context, hookimpl, tool

    @contextmanager
    def book():
        yield
        Path("closed").touch()

    @tool
    def where(ctx: Context) -> str:
        "Say where."
        ctx.resource(book)
        return f"{ctx.settings.get('word')} {ctx.sandbox.workspace}"

    @hookimpl
    def toolcrib_tools(settings):
        return [where]
"""
SUMS = """
    from toolcrib import tool

    @tool
    def mean(value: str) -> dict[str, float]:
        "Average."
        return {"mean": float(value)}
"""
TESTS = """
    import pytest

    def test_plain(toolcrib_executor, tmp_path):
        assert toolcrib_executor.call("where").content == f"None {tmp_path}"

    @pytest.mark.parametrize("toolcrib_settings", [{"word": "hei"}])
    def test_settings(toolcrib_executor):
        assert toolcrib_executor.call("where").content.startswith("hei ")
"""


def test_the_executor_has_that_plugin_alone_and_asks_nothing(project):
    project.install("weather", WEATHER, opt_in=True)
    project.install("notes", NOTES)
    project.write("tools.toml", "[plugins.weather]\nenabled = false")
    with plugin_executor("weather") as executor:
        assert names(executor.catalog) == ["forecast", "alerts", "debug_dump"]
        assert executor.call("alerts").content == "alerts"
        assert executor.call("forecast").error.kind == "invalid_arguments"
    with pytest.raises(toolcrib.CompileError, match='"weather"'):
        plugin_executor("waether")


def test_a_result_that_breaks_its_output_schema_fails_the_test(project):
    project.install("sums", SUMS)
    request = {"name": "mean", "arguments": {"value": "nan"}}
    with plugin_executor("sums") as executor:
        assert executor.call("mean", {"value": "1"}).data == {"mean": 1}
        assert executor.call("mean", {"value": "x"}).is_error
        for call in (
            lambda: executor.call(**request),
            lambda: asyncio.run(executor.acall(**request)),
            lambda: executor.respond("mcp", request),
            lambda: executor.with_search().call("call_tool", request),
        ):
            with pytest.raises(AssertionError, match="mean: must be a number; got null"):
                call()


def test_pytest_finds_the_fixtures_and_they_find_the_plugin(project):
    project.install("notes", NOTES)
    project.write("pyproject.toml", '[project.entry-points."toolcrib.opt_in"]\nnotes = "x"')
    project.write("tests/test_notes.py", TESTS)
    done = project.python("-m", "pytest", "-q", "-W", "error::pytest.PytestWarning")
    assert "2 passed in" in done.stdout, done.stdout
    assert (project.folder / "closed").exists()


def test_with_two_entry_points_the_author_is_asked_which(project):
    project.install("notes", NOTES)
    project.write("pyproject.toml", '[project.entry-points.toolcrib]\nnotes = "x"\nmore = "y"')
    project.write("test_notes.py", TESTS)
    assert "has more, notes" in project.python("-m", "pytest", "-q").stdout
    chosen = "import pytest\n@pytest.fixture\ndef toolcrib_plugin(): return 'notes'"
    project.write("conftest.py", chosen)
    assert "2 passed" in project.python("-m", "pytest", "-q").stdout


def test_it_needs_no_pytest_and_costs_other_projects_tests_nothing(project):
    program = "import sys, toolcrib.testing; print(*sys.modules)"
    imported = set(project.python("-c", program).stdout.split())
    assert {name for name in imported if name.startswith(("toolcrib", "pytest"))} == {
        "toolcrib",
        "toolcrib.testing",
        "toolcrib._built_in",
        *(f"toolcrib._base{each}" for each in ("", ".errors", ".features", ".text")),
        *(f"toolcrib_testing{each}" for each in ("", ".api", ".plugin", ".stores")),
    }


@pytest.mark.parametrize(
    ("name", "advice"), [("keyed", "a fixture `toolcrib_settings`"), ("gone", "pip install -e .")]
)
def test_a_plugin_that_the_fixture_cannot_load(project, name, advice):
    source = """
        import pydantic, toolcrib
        class Settings(pydantic.BaseModel):
            key: str
        @toolcrib.hookimpl
        def toolcrib_tools(settings: Settings): ...
    """
    project.install("keyed", source)
    project.write("pyproject.toml", f'[project.entry-points.toolcrib]\n{name} = "x"')
    project.write("test_it.py", "def test_it(toolcrib_executor): ...")
    assert advice in project.python("-m", "pytest", "-q", "--tb=short").stdout
    with pytest.raises(AssertionError, match="pass the settings as settings="):
        assert_conforms("keyed")
