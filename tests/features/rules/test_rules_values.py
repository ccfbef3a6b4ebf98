"""What a condition judges: real defaults, converted values, mixed types and patterns."""

import asyncio
import random
import threading
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath as Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from cel_expr_python import cel
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, StringConstraints

import toolcrib
from toolcrib import Caller, Executor, tool

NONE = object()
ID = "aaaaaaaa-0000-0000-0000-000000000000"
Lower = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)]
PROD = Field(default_factory=lambda: ["prod"])


class Soft(BaseModel):
    kind: Literal["soft"] = "soft"
    force: bool = False


class Hard(BaseModel):
    kind: Literal["hard"] = "hard"
    force: bool = True


class Push(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="allow")
    force_push: bool = Field(False, alias="forcePush", exclude=True)


@dataclass
class Options:
    envs: list[str] = field(default_factory=lambda: ["prod"])


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


def executor(when, handler):
    rules = {"a": {"when": when, "action": "deny"}}
    file = {"catalog": {"discover": False, "approval": "never"}, "rules": rules}
    return Executor(toolcrib.compile(file, tools=[handler]))


def taking(hint, default=NONE):
    def run(x):
        """Run."""

    run.__annotations__ = {"x": hint}
    run.__defaults__ = None if default is NONE else (default,)
    return run


def verdict(executor, value=NONE):
    result = executor.call("run", {} if value is NONE else {"x": value})
    assert result.success or result.error.kind == "denied", result.content
    return "ran" if result.success else "undecided" if "not judge" in result.content else "denied"


@pytest.mark.parametrize(
    "hint, default, when, passes, denied",
    [
        (Path, Path("/etc"), "has(args.x) && args.x == '/etc'", "/tmp", NONE),
        (Path, Path("/tmp"), "args.x == '/etc'", NONE, "/etc/"),
        (float, float("inf"), "has(args.x) && args.x > 9", 1, NONE),
        (list[str], PROD, "has(args.x) && 'prod' in args.x", [], NONE),
        (list[str] | None, PROD, "has(args.x) && 'prod' in args.x", None, NONE),
        (Options, NONE, "has(args.x.envs) && 'prod' in args.x.envs", {"envs": []}, {}),
        (Options, Options(), "'prod' in args.x.envs", {"envs": []}, NONE),
        (Soft | Hard, NONE, "args.x.force", {"kind": "soft"}, {"kind": "hard"}),
        (str, object(), "has(args.x)", NONE, "a"),
        (UUID, NONE, f"args.x == '{ID}'", ID.replace("a", "b"), ID.upper()),
        (HttpUrl, NONE, "args.x.startsWith('https://a.')", "https://b.org", "HTTPS://A.org"),
        (Lower, NONE, "args.x == 'prod'", "dev", " PROD"),
        (Lower, NONE, "args.x == 'PROD'", "prod", "PROD"),
        (set[Lower], NONE, "'prod' in args.x", ["dev"], ["a", "PROD"]),
        (dict[Lower, int], NONE, "has(args.x.prod)", {"a": 1}, {"PROD": 1}),
        (Push, NONE, "args.x.forcePush", {}, {"force_push": True}),
        (Decimal, Decimal(5), "args.x >= 100", NONE, 100.5),
        (date, NONE, "args.x < '2025-01-01'", "2025-01-02", "2024-01-01"),
        (
            datetime,
            NONE,
            "timestamp(args.x) - timestamp(0) < duration('1h')",
            "2025-01-01T00:00:00+01:00",
            "1970-01-01T00:00:00Z",
        ),
        (timedelta, NONE, "args.x == 'PT1H'", "PT2H", "PT60M"),
        (Colour, Colour.RED, "args.x == 'red'", "blue", NONE),
        (SecretStr, NONE, "args.x != 'right'", "right", "wrong"),
        (str | None, "a", "has(args.x) && args.x.contains('a')", None, NONE),
        (int | Literal["auto"], NONE, "args.x == 'auto' || args.x > 9", 1, "auto"),
    ],
)
def test_a_condition_judges_what_the_handler_gets(hint, default, when, passes, denied):
    judge = executor(when, taking(hint, default))
    assert (verdict(judge, passes), verdict(judge, denied)) == ("ran", "denied")


def test_a_default_that_cannot_be_known_denies():
    assert verdict(executor("has(args.x) && args.x == 1", taking(Any, threading.Lock()))) == (
        "undecided"
    )
    union = {"anyOf": [Soft.model_json_schema(), Hard.model_json_schema()]}
    schema = {"type": "object", "properties": {"x": union}}
    raw = tool(lambda arguments, ctx: "", name="run", parameters=schema, raw=True)
    judge = executor("has(args.x.force) && args.x.force", raw)
    verdicts = [verdict(judge, each) for each in ({"kind": "soft"}, {"kind": "hard"}, {})]
    assert verdicts == ["ran", "denied", "undecided"]


def test_a_default_that_the_schema_lacks_is_known_unless_the_plugin_is_isolated(project):
    source = "def rm(path: pathlib.Path = pathlib.Path.home()): 'Remove.'"
    project.write("files.py", f"import pathlib, toolcrib\n@toolcrib.tool\n{source}")
    rule = "[rules.a]\naction = 'deny'\nwhen = \"args.path == '/'\""
    head = "catalog.discover = false\nplugins.f.module = 'files.py'\n"
    project.write("tools.toml", head + rule)
    done = project.cli("check")
    assert done.returncode == 0 and "unguarded" not in done.stdout + done.stderr
    guarded = rule.replace("args.path", "has(args.path) && args.path")
    with Executor(project.compile(f"{head}plugins.f.isolate = true\n{guarded}")) as isolated:
        assert "cannot tell the default" in isolated.call("rm").content


@pytest.mark.parametrize(
    "when, claim, expected",
    [
        ("caller.claims.a == '7'", 7, "undecided"),
        ("caller.claims.a != false", "no", "undecided"),
        ("caller.claims.a == args.x", 5, "undecided"),
        ("args.x in caller.claims.a", [5, "6"], "undecided"),
        ("caller.claims.a == [true]", ["true"], "undecided"),
        ("{'k': [1].exists(n, n == caller.claims.a)}.k", True, "undecided"),
        ("args.x in caller.claims.a", [5, "5"], "denied"),
        ("args.x in caller.claims.a", {"5": 1}, "denied"),
        ("caller.claims.a == 7", 7.0, "denied"),
        ("caller.claims.a != 7", None, "denied"),
        ("caller.claims.a in ['7']", None, "ran"),
        ("type(caller.claims.a) == string && caller.claims.a == '7'", 7, "ran"),
    ],
)
def test_values_of_different_types_are_not_just_unequal(when, claim, expected):
    judge = executor(when, taking(Any)).for_caller(Caller("kim", claims={"a": claim}))
    assert verdict(judge, "5") == expected


def test_patterns_mean_what_they_do_in_re2():
    written = r"""a k i I \d \D \w \W \s \S \b \B ^ $ \A \z . \pL \PL \p{Greek} \p{^Lu} [a-k] [^a]
        [\W1] [^\D1] []a] [a-] [[:alpha:]] [[:^space:]] [[:punct:]] \x41 \x{e9} \101 \n \. \Q.*\E
        (?i) (?m) (?s) (?-i) (?i:k) (a|$) (?P<n>(?i)a|k) | * +? ? {2} {,2} {e} é"""
    atoms = written.split()
    letters, chance = "aAkK\u212aiI\u0131\u01301٣é\u03b1 \n\v.*-]_{", random.Random(1)
    variables = dict.fromkeys("tp", cel.Type.STRING)
    re2 = cel.NewEnv(variables=variables).compile("t.matches(p)")
    for _ in range(150):
        pattern = "".join(chance.choices(atoms, k=chance.randint(1, 3)))
        if not isinstance(re2.eval(data={"t": "", "p": pattern}).value(), bool):
            continue
        judge = executor(f"args.x.matches(r'{pattern}')", taking(str))
        for _ in range(8):
            text = "".join(chance.choices(letters, k=chance.randint(0, 3)))
            expected = re2.eval(data={"t": text, "p": pattern}).value()
            assert verdict(judge, text) == ("denied" if expected else "ran"), (pattern, text)


def test_a_large_pattern_is_compiled_once_for_all_items():
    when = r"args.x.exists(a, !a.matches(r'^[\pL\pN]{1,64}@example\.com$'))"
    assert verdict(executor(when, taking(list[str])), ["é@example.com"] * 5000) == "ran"


def test_nested_repeats_are_matched_and_long_text_leaves_the_event_loop_free():
    judge = executor("args.x.matches('^(a|aa)+$')", taking(str))

    async def main():
        slow = asyncio.create_task(judge.acall("run", {"x": "a" * 200_000}))
        await asyncio.sleep(0)
        assert not slow.done()
        assert (await judge.acall("run", {"x": "a" * 80 + "b"})).success
        return await slow

    assert "does not allow this call" in asyncio.run(main()).content
