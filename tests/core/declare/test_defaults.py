import enum
import json
import math
import threading
from collections import deque
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pytest
from pydantic import BaseModel, Field, SecretStr


class NotGiven: ...


@dataclass(frozen=True)
class Unset: ...


Missing = enum.Enum("Missing", "MISSING")


@pytest.mark.parametrize(
    ("hint", "default"),
    [
        (float, math.inf),
        (float, math.nan),
        (int, None),
        (int, object()),
        (int, ...),
        (int, Missing.MISSING),
        (float | NotGiven, NotGiven()),
        (Any, iter([1])),
        (Path, Path.cwd()),
        (SecretStr, SecretStr("key")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_default_with_no_json_form_is_left_out_and_still_applies(taking, hint, default):
    offered = taking(hint, default)
    assert "default" not in offered.properties["x"]
    assert "required" not in offered.schema
    assert offered.got() is default


def test_reading_a_default_does_not_use_it_up(taking):
    assert list(taking(Any, iter([1, 2])).got()) == [1, 2]


def test_a_frozen_sentinel_keeps_its_identity(taking):
    unset = Unset()
    assert taking(int, unset).got() is unset


def test_a_default_is_shown_as_json(taking):
    assert taking(date, date(2025, 1, 31)).properties["x"]["default"] == "2025-01-31"
    assert taking(set[str], set("cab")).properties["x"]["default"] == ["a", "b", "c"]


def test_a_models_defaults_are_json_and_the_same_on_any_machine(taking):
    class Options(BaseModel):
        limit: float = math.inf
        limits: list[float] = [math.inf]
        folder: Path = Path.cwd()

    schema = taking(Options, Options()).properties["x"]
    json.dumps(schema, allow_nan=False)
    assert "default" not in schema
    assert "default" not in schema["properties"]["folder"]


@pytest.mark.parametrize(
    ("default", "reach"),
    [
        ([], lambda x: x),
        (deque(), lambda x: x),
        ({"a": []}, lambda x: x["a"]),
        (([],), lambda x: x[0]),
        ([threading.Lock()], lambda x: x),
        (Field([]), lambda x: x),
        (Field(default_factory=list), lambda x: x),
    ],
)
def test_no_call_sees_anothers_list(taking, default, reach):
    offered = taking(Any, default)
    reach(offered.got()).append("mine")
    assert "mine" not in reach(offered.got())
