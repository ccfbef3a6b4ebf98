"""`toolcrib_tools`, and the settings that it is given."""

import asyncio

import pytest

from support.project import call_once, names, tools_named

SOURCE = """
    from __future__ import annotations
    from pydantic import BaseModel, Field
    from toolcrib import Context, hookimpl, tool

    class Server(BaseModel):
        port: int = 80

    class Settings(BaseModel):
        greeting: str
        api_key: str = Field("", alias="api-key")
        server: Server | None = None
        mirrors: list[Server] = []
        named: dict[str, Server] = {}

    @tool
    def unlisted(): ...

    @hookimpl
    def toolcrib_tools(settings: Settings):
        def greet(ctx: Context):
            assert ctx.settings is settings
            return [settings.greeting, settings.api_key, settings.server and settings.server.port]
        return [greet]
"""


@pytest.fixture
def greeter(project):
    project.install("greeter", SOURCE, opt_in=True)
    return project


def test_each_table_has_its_own_settings_and_tools(greeter):
    catalog = greeter.compile("""
        [plugins.en]
        use = "greeter"
        prefix = "en_"
        settings = { greeting = "hello", api-key = "k", server.port = "${TEST_NO_PORT:-8}" }
        [plugins.no]
        use = "greeter"
        settings = { greeting = "hei" }
    """)
    assert names(catalog) == ["en_greet", "greet"]
    assert call_once(catalog, "en_greet").data == ["hello", "k", 8]
    assert call_once(catalog, "greet").data == ["hei", "", None]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('api_key = "k"', 'setting "api_key" is unknown\n  did you mean "api-key"?'),
        ("server.prot = 1", 'setting "server.prot" is unknown\n  did you mean "port"?'),
        ("mirrors = [{ prot = 1 }]", '"mirrors[0].prot" is unknown'),
        ("named.a.prot = 1", '"named.a.prot" is unknown'),
        ('server.port = "high"', 'setting "server.port" is wrong'),
    ],
)
@pytest.mark.parametrize("required", ["true", "false"])
def test_a_wrong_setting_is_an_error_with_its_line(greeter, line, expected, required):
    (problem,) = greeter.problems(
        f"[plugins.greeter]\nrequired = {required}\n"
        f'[plugins.greeter.settings]\ngreeting = "hi"\n{line}'
    )
    assert problem.startswith("tools.toml:5: ")
    assert expected in problem


def test_all_wrong_settings_come_together(greeter):
    unknown, missing = greeter.problems('plugins.greeter.settings.greting = "hi"')
    assert 'did you mean "greeting"?' in unknown
    assert '"greeting" is required' in missing


def test_a_discovered_plugin_that_needs_a_setting_is_skipped(project):
    project.install("greeter", SOURCE)
    (problem,) = project.compile().problems
    assert '"greeting" is required' in problem


def test_settings_that_nothing_can_read_are_an_error(project):
    project.install("one", tools_named("a"))
    (problem,) = project.problems("plugins.one.settings.size = 1")
    assert "takes no settings" in problem


def test_with_no_hook_the_context_has_the_table(project):
    source = "from toolcrib import *\n@tool\ndef read(ctx: Context): return ctx.settings"
    project.install("one", source)
    assert call_once(project.compile("plugins.one.settings.size = 1"), "read").data == {"size": 1}


def test_the_hook_may_be_async_also_under_a_running_loop(project):
    hook = "@hookimpl\nasync def toolcrib_tools(settings): return map(make, settings['names'])"
    project.install("one", "from toolcrib import hookimpl\n" + tools_named() + hook)

    async def main():
        return project.compile('plugins.one.settings.names = ["b", "a"]')

    assert names(asyncio.run(main())) == ["b", "a"]
