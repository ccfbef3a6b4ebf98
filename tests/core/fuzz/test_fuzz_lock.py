"""Whatever the lock holds, it gives a catalogue that works or an error that names the lock."""

import json
from pathlib import Path

import pytest

import toolcrib
from support import mutators
from support.fuzzing import (
    campaign,
    check_problems,
    check_result,
    check_views,
    command,
    review_commands,
    seeded,
)
from support.mutators import REMOVED, Raw, as_json, damaged_bytes, damaged_tree, places, replaced
from support.random_schemas import enormous_schemas, malformed_schema, random_schema

TOML = """
    [plugins.weather.tools]
    forecast = { pin = { days = 1 }, params.city.description = "A city." }
    "debug_*".visibility = "hidden"

    [plugins.notes]
    settings.key = "${FUZZ_SET}"
    tools."note.add".pin.kind = "a"

    [plugins.app]
    module = "app.py"

    [plugins.absent]
    required = false

    [profiles.review]
    plugins = ["weather"]
"""
RAW = ["1e999", "9" * 5000, *("[" * n + "]" * n for n in (300, 900, 1400, 3000, 100_000))]
RAW += ['{"not":' * n + "{}" + "}" * n for n in (300, 900, 1400)]
SCALARS = [
    *(mutators.TEXTS, mutators.NUMBERS, mutators.NOT_FINITE, mutators.SURROGATES),
    *([True, False, None], [Raw(each) for each in RAW]),
    ["disabled", "unavailable", "toolcrib_check", "toolcrib_after_call", "reset", "warn", "notes"],
]
KEYS = ["hidden", "broken", "state", "automatic", "metadata", "output_schema", "hooks", "host"]
KEYS += ["annotations", "needs_approval", "version", "", "{0}", "\ud800", "x" * 300]
FORECAST, WARN, NOTE = (("weather", "tools", 0), ("weather", "tools", 1), ("notes", "tools", 0))


@pytest.fixture
def sound(crib):
    crib.write("tools.toml", TOML)
    command("lock", codes={0})
    return json.loads(Path("tools.lock").read_bytes())


def says_hidden(content):
    """Whether the lock still says that the author hid `reset`. If not, it is another lock."""
    try:
        tools = json.loads(content)["plugins"]["weather"]["tools"]
    except (ValueError, KeyError, RecursionError):
        return True
    return all(each.get("hidden", False) is not False for each in tools if each["name"] == "reset")


def run(content):
    Path("tools.lock").write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        catalog = toolcrib.load()
    except toolcrib.CompileError as error:
        check_problems(error, "tools.lock", "tools.toml", "two tools are named")
        return "refused"
    check_views(catalog, may_be_damaged=True)
    shown = {each.name for each in catalog.visible_descriptors() if each.plugin == "weather"}
    assert "debug_dump" not in shown
    if "reset" in shown:
        assert not says_hidden(content)
        command("lock", "--check", codes={1})
    with toolcrib.Executor(catalog, auto_approve=True) as executor:
        for each in catalog:
            result = executor.call(each.name)
            assert check_result(result) in ("success", "unknown_tool", "drifted", "unavailable")
            assert "classified" not in result.content
            reply = [{"type": "tool_use", "id": "1", "name": each.name, "input": {"a": {"b": 1}}}]
            assert len(executor.respond("anthropic", reply)) == 1
    return "loaded"


def run_commands(content):
    outcome = run(content)
    code = 0 if outcome == "loaded" else 2
    command("list", "--json", codes={code})
    command("check", codes={0, 2})
    command("check", "--offline", codes={code, 2})
    command("call", "warn", "--auto-approve", codes={2} if code else {0, 1})
    review_commands("warn", {code, 2})
    command("lock", "--check", codes={0, 1})
    command("lock", "notes", codes={0, 2})
    if "newer toolcrib" not in command("lock", codes={0, 2}):
        assert toolcrib.load() == toolcrib.compile()
    return outcome


def by_bytes(random, sound):
    return damaged_bytes(random, json.dumps(sound, indent=2).encode())


def by_structure(random, sound):
    return as_json(damaged_tree(random, sound, SCALARS, KEYS))


def by_schema(random, sound):
    schema = random.choice((random_schema, malformed_schema, malformed_schema))(random)
    tool, key = random.choice((FORECAST, WARN, WARN, NOTE)), "parameters"
    if tool is WARN:
        key = random.choice((key, key, "output_schema"))
    elif isinstance(schema.get("properties"), dict):  # so that the file's pins find theirs
        every = list(schema["properties"].values()) or [{}]
        pinned = {name: random.choice(every) for name in ("days", "city", "kind")}
        schema = {**schema, "properties": {**schema["properties"], **pinned}}
    return as_json(replaced(sound, ("plugins", *tool, key), schema))


@pytest.mark.parametrize("make", [by_bytes, by_structure, by_schema])
def test_a_damaged_lock(sound, make):
    campaign((make(random, sound) for random in seeded(50)), run, loaded=0.1, refused=0.1)


def test_every_field_removed_and_of_every_type(sound):
    fields = [path for path in places(sound) if len(path) <= 5]
    values = [REMOVED, None, False, 0, "", [], {}]
    cases = (as_json(replaced(sound, path, value)) for path in fields for value in values)
    campaign(cases, run, loaded=0.05, refused=0.5)


def test_an_enormous_schema(sound):
    paths = [("plugins", *tool, "parameters") for tool in (FORECAST, WARN)]
    cases = (as_json(replaced(sound, path, each)) for each in enormous_schemas() for path in paths)
    campaign(cases, run, refused=0.5)


def test_the_command_line(sound):
    makers = (by_bytes, by_structure, by_schema)
    cases = (random.choice(makers)(random, sound) for random in seeded(8))
    campaign(cases, run_commands, loaded=0.1, refused=0.1)
