"""A table for many tools gives each what a table of its own would give."""

import json
import random
import re
import subprocess
import sys

import pytest

import toolcrib

SHAPES = [
    {"type": "string"},
    {"type": "string", "default": "a"},
    {"type": "string", "default": "far too long"},
    {"type": "string", "enum": ["a", "b", "far too long"]},
    {"type": ["string", "array"]},
    {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
    {},
]
TABLES = [
    {"max_length": 3},
    {"pattern": "^a"},
    {"enum": ["a"]},
    {"default": "a"},
    {"pattern": "^a", "description": "New words."},
    {"description": "New words."},
    {"name": "remark"},
]


PLUGIN = """
import json, pathlib, toolcrib
@toolcrib.hookimpl
def toolcrib_tools():
    rows = json.loads(pathlib.Path(__file__).with_name("rows.json").read_text())
    return [
        toolcrib.tool(lambda **given: given, name=f"t{n}", description="Does.", parameters=row)
        for n, row in enumerate(rows)
    ]
"""
HEAD = '[catalog]\ndiscover = false\n[plugins.app]\nmodule = "app.py"\n'


def locked(folder, schemas):
    (folder / "rows.json").write_text(json.dumps(schemas))
    (folder / "app.py").write_text(PLUGIN)
    (folder / "tools.toml").write_text(HEAD)
    subprocess.run([sys.executable, "-m", "toolcrib", "lock"], cwd=folder, check=True)


def loaded(folder, keys, table):
    lines = (
        f'tools."{key}".params.note.{name} = {json.dumps(value)}\n'
        for key in keys
        for name, value in table.items()
    )
    (folder / "tools.toml").write_text(HEAD + "".join(lines))
    return toolcrib.load(folder / "tools.toml")


def test_a_pattern_gives_each_tool_what_its_own_table_would(tmp_path):
    chance, schemas = random.Random(1), []
    for number in range(150):
        words = chance.choice([{}, {"description": f"Note {number}."}])
        properties = {"note": chance.choice(SHAPES) | words, f"other{number}": {"type": "integer"}}
        required = chance.sample(list(properties), chance.randrange(3))
        schemas.append({"type": "object", "required": required, "properties": properties})
    locked(tmp_path, schemas)
    for table in TABLES:
        together = loaded(tmp_path, ["*"], table)
        apart = loaded(tmp_path, [each.name for each in together], table)
        assert list(together) == list(apart)
        assert json.dumps([each.parameters for each in together]) == json.dumps(
            [each.parameters for each in apart]
        )


def test_a_mistake_is_found_in_each_tool_among_others_that_fit(tmp_path):
    fits, number = {"note": {"type": "string"}}, {"note": {"type": "integer"}}
    near = fits | {"notes": {"type": "string"}}
    every = [fits, near, number, fits, near, number]
    locked(tmp_path, [{"type": "object", "properties": each} for each in every])
    with pytest.raises(toolcrib.CompileError) as caught:
        loaded(tmp_path, ["*"], {"max_length": 3})
    named = [re.search(r'tool "(\w+)"', each)[1] for each in caught.value.problems]
    assert named == ["t1", "t2", "t4", "t5"]


def test_a_damaged_schema_is_refused_after_a_sound_one_of_its_kind(tmp_path):
    properties = {"note": {"type": "string"}, "size": {"type": "integer"}}
    locked(tmp_path, [{"type": "object", "properties": properties}] * 2)
    lock = json.loads((tmp_path / "tools.lock").read_text())
    lock["plugins"]["app"]["tools"][1]["parameters"]["properties"]["size"]["type"] = "whole"
    (tmp_path / "tools.lock").write_text(json.dumps(lock))
    with pytest.raises(toolcrib.CompileError, match='tool "t1": its schema'):
        loaded(tmp_path, ["*"], {"max_length": 3})


@pytest.mark.parametrize("damage", ['"minimum": "1"', '"pattern": "("', '"$dynamicRef": "#gone"'])
def test_no_limit_is_set_in_a_damaged_schema_that_is_like_a_sound_one(tmp_path, damage):
    note = {"note": {"type": "string"}}
    locked(tmp_path, [{"properties": note | {"other": {"minimum": n}}} for n in (1, 2)])
    lock = tmp_path / "tools.lock"
    lock.write_text(lock.read_text().replace('"minimum": 2', damage))
    with pytest.raises(toolcrib.CompileError, match='tool "t1": its schema '):
        loaded(tmp_path, ["*"], {"max_length": 3})
