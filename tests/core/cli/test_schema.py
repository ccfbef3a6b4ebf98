"""An editor that has the schema should take, for each key, the values that toolcrib takes."""

import json
import re
from pathlib import Path

import pytest
import tomli
from jsonschema import Draft7Validator

from support.config_keys import every_key
from toolcrib._config.config import Config
from toolcrib._config.json_schema import json_schema
from toolcrib._config.keys import Table, Tables

ROOT = Path(__file__).parents[3]
SCHEMA = json_schema(["files"])
VALUES = [True, 0, -1, 7, 0.5, "", "word", "hidden", "writes", "10/minute", "3 per 5 s", [], ["a"]]
VALUES += [[1], {}, {"a": 1}, "0/minute", "1/0s"]
PLACES = [
    path for path, shape in every_key(lambda _: "any") if not isinstance(shape, Table | Tables)
]


def nested(path, value):
    return {path[0]: nested(path[1:], value)} if path else value


def test_the_command_prints_a_valid_schema_that_knows_the_installed_plugins(demo):
    done = demo.cli("schema")
    schema = json.loads(done.stdout)
    Draft7Validator.check_schema(schema)
    assert {"demo", "files"} <= set(schema["properties"]["plugins"]["properties"])
    assert "chatter" not in done.stderr  # nothing was imported


@pytest.mark.parametrize("path", [path for path in PLACES if path != ("extends",)], ids=".".join)
def test_it_agrees_with_the_reader_on_every_key(path):
    validator = Draft7Validator(SCHEMA)
    assert not validator.is_valid(nested((*path[:-1], path[-1] + "x"), True))
    taken = [v for v in VALUES if validator.is_valid(nested(path, v))]
    assert taken and taken == [v for v in VALUES if not Config(nested(path, v)).problems]


def test_every_example_in_the_manual_fits():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    blocks = [
        text for page in pages for text in re.findall(r"(?s)```toml.*?\n(.*?)```", page.read_text())
    ]
    files = [tomli.loads(text) for text in (*blocks, (ROOT / "tools.toml").read_text())]
    assert len(files) > 10
    for file in files:
        if "project" not in file:
            Draft7Validator(SCHEMA).validate(file)
