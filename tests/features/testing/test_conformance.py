import pytest

from support.project import WEATHER
from toolcrib.testing import assert_conforms

HEAD = "import os, sys, time, warnings\nfrom toolcrib import hookimpl, tool\n"
ONE = "\n@tool\ndef one(): 'One.'\n"
ANY_OF = {
    "type": "object",
    "properties": {"a": {}},
    "oneOf": [{"required": ["a"]}, {"maxProperties": 0}],
}


def described(expression):
    return f"one = tool(lambda: 1, name='one', description={expression})"


def faults(project, source, **options):
    project.install("mine", HEAD + source)
    with pytest.raises(AssertionError, match='plugin "mine" does not conform') as caught:
        assert_conforms("mine", **options)
    return str(caught.value).partition("\n")[2]


def test_a_good_plugin_conforms_beside_a_broken_one_and_a_broken_file(project):
    project.install("weather", WEATHER, opt_in=True)
    project.install("other", "open('imported', 'w')")
    project.write("tools.toml", "not toml")
    assert_conforms("weather")
    assert not (project.folder / "imported").exists()


def test_an_entry_point_that_is_not_installed(project):
    project.install("weather", WEATHER)
    with pytest.raises(AssertionError, match=r'(?s)installed: .*did you mean "weather"'):
        assert_conforms("waether")
    with pytest.raises(AssertionError, match="pip install -e"):
        assert_conforms("zzz")


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("import no_such_thing", "loads: "),
        ("def one(): 'One.'", "loads: it has no tools"),
        ("assert 'pytest' in sys.modules" + ONE, "loads: in a new process"),
        ("@hookimpl\ndef toolcrib_tools(): []", "loads: it has no tools"),
        (
            ONE + "@hookimpl\ndef toolcrib_tools(): return tool(one, name='other')",
            'declared: plugin "mine" has a @tool',
        ),
        (
            "@tool\ndef one(ctx): 'One.'",
            'declared: tool "one" of plugin "mine": a model is asked for ctx',
        ),
        (
            "@tool\ndef one(id: int): 'One.\\n\\nArgs:\\n    idd: It.'",
            'declared: tool "one" of plugin "mine": its docstring describes "idd"',
        ),
        (described("'In ' + os.getcwd()"), "stable: "),
        ("@tool\ndef one(): ...", 'descriptions: tool "one" has no description'),
        (described("'One\\u200b.'"), 'descriptions: tool "one" has invisible'),
        ("@tool(name='a.b')\ndef one(): 'One.'", 'portable: providers refuse the name "a.b"'),
        (f"@tool(parameters={ANY_OF})\ndef one(**a): 'One.'", 'portable: tool "one", at the root'),
        ("print('hello')" + ONE, 'quiet: importing it prints "hello\\n"'),
        ("os.write(2, b'hello')" + ONE, 'quiet: importing it prints "hello"'),
        (described("f'At {time.time()}.'"), "stable: "),
        (described("f'One of {set(\"abc\")}.'"), "stable: "),
        (described("f'In {os.getpid()}.'"), "stable: "),
    ],
)
def test_each_fault_fails_its_own_check_and_no_other(project, source, fault):
    found = faults(project, source)
    assert found.startswith(f"  {fault}")
    assert {line.split(":")[0] for line in found.splitlines() if line[2] != " "} == {
        "  " + fault.split(":")[0]
    }


def test_a_declaration_that_changes_within_one_process_is_shown(project):
    source = """
asked = []
@hookimpl
def toolcrib_tools():
    asked.append(1)
    return [tool(lambda: 1, name="one", description=f"Asked {len(asked)} times.")]
"""
    found = faults(project, source)
    assert "- Asked 1 times." in found and "+ Asked 2 times." in found


def test_all_faults_come_together_and_checks_can_be_skipped(project):
    source = "print(1)\n@tool\ndef one(): ..."
    assert len(faults(project, source).splitlines()) == 2
    assert faults(project, source, skip=["quiet", "stable"]).startswith("  descriptions")
    assert_conforms("mine", skip=["descriptions", "quiet"])
    with pytest.raises(ValueError, match="queit"):
        assert_conforms("mine", skip=["queit"])


def test_settings_reach_the_new_processes_too(project, monkeypatch):
    source = """
@hookimpl
def toolcrib_tools(settings):
    return [tool(lambda: 1, name=settings["name"], description="One.")]
"""
    assert "loads: " in faults(project, source)
    monkeypatch.setenv("WORD", "one")
    assert_conforms("mine", settings={"name": "${WORD}"})


@pytest.mark.parametrize("name", ["files", "git", "system"])
def test_shipped_plugins_conform(project, name):
    assert_conforms(name, skip=["stable"])
