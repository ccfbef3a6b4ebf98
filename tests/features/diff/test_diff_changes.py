"""`diff` gives each change its direction, or flags it, and shows no secret."""

import json
import shutil

import pytest

from support.project import WEATHER, tools_named
from support.repository import differences, kinds, lock

TOP = "catalog.discover = false\nplugins.weather.required = true\n"
TOOL = "plugins.weather.tools.forecast."
OPPOSITE = {"looser": "tighter", "tighter": "looser", "unclear": "unclear", "words": "words"}


def keep_as_base(project):
    shutil.copy("tools.toml", "base.toml")
    shutil.copy("tools.lock", "base.lock")


def both_ways(project, rows, prefix=""):
    """Each row has a key, its two values, its kind, and perhaps the key that reports it."""
    project.install("weather", WEATHER)
    project.write("tools.toml", TOP)
    lock(project)
    keep_as_base(project)
    for file, place in (("base.toml", 1), ("tools.toml", 2)):
        lines = (f"{prefix}{row[0]} = {row[place]}\n" for row in rows if row[place] is not None)
        project.write(file, TOP + "".join(lines))
    expected = {(row[4] if row[4:] else row[0], row[3]) for row in rows if row[3]}
    back = differences(project, "--config", "base.toml", "tools.toml")
    assert kinds(differences(project, "base.toml")) == expected
    assert kinds(back) == {(key, OPPOSITE[kind]) for key, kind in expected}


def test_the_keys_of_a_tool(project):
    rows = [
        ("approval", '"always"', '"writes"', "looser"),
        ("timeout", 5, None, "looser"),
        ("max_output", None, 10, "tighter"),
        ("rate_limit", '"10/minute"', '"20/minute"', "looser"),
        ("caller_rate_limit", '"60/minute"', '"1/second"', "unclear"),
        ("max_concurrent", 2, 1, "tighter"),
        ("cache", None, 60, "looser"),
        ("retries", 1, 2, "looser"),
        ("idempotent", None, "true", "looser"),
        ("select", '"@"', '"to_string(@)"', "unclear"),
        ("redact", '["a", "b"]', '["a"]', "looser"),
        ("redact_secrets", "true", None, "looser"),
        ("mask_errors", None, "true", "tighter"),
        ("audit_arguments", "true", "false", "looser"),
        ("always_in_view", None, "true", "unclear"),
        ("output_schema", None, "false", "unclear"),
        ("visibility", '"hidden"', None, "looser"),
        ("ignore_warnings", None, '["stale-lock"]', "looser"),
        ("pin.days", 1, None, "looser"),
        ("pin.city", '"a"', '"b"', "unclear"),
        ("name", None, '"outlook"', "words"),
        ("description", None, '"Other words."', "words"),
    ]
    both_ways(project, rows, TOOL)


def test_narrowings(project):
    rows = [
        ("params.days.maximum", 5, 9, "looser"),
        ("params.days.minimum", 1, 2, "tighter"),
        ("params.days.enum", "[2, 3]", "[2, 3, 4]", "looser"),
        ("params.days.default", None, 2, "unclear"),
        ("params.days.name", None, '"span"', "words"),
        ("params.days.description", '"Few."', '"Many."', "words"),
        ("params.city.pattern", '"^a"', '"^b"', "unclear"),
        ("params.city.max_length", 9, None, "looser"),
        ("params.city.within", '["/srv/a"]', '["/srv"]', "looser"),
    ]
    both_ways(project, rows, TOOL)


def test_a_filled_parameter_and_a_selection(project):
    rows = [
        ("params.city.from", '"caller.id"', None, "looser"),
        ("select", '"@"', None, "looser"),
        ("read_only", "false", None, "looser"),
    ]
    both_ways(project, rows, TOOL)


def test_conditions(project):
    def rule(action="deny", **keys):
        more = "".join(f', {key} = "{value}"' for key, value in keys.items())
        return f'{{ tools = ["forecast"], action = "{action}"{more} }}'

    long, longer = "args.days > 5", "args.days > 9"
    rows = [
        ("rules.gone", rule(when="args.days == 1"), None, "looser"),
        ("rules.edited", rule(when=long), rule(when=longer), "unclear", "rules.edited.when"),
        ("rules.partly", rule("ask"), rule("ask", when=long), "looser", "rules.partly.when"),
        ("rules.softer", rule(when=long), rule("ask", when=long), "looser", "rules.softer.action"),
        ("rules.said", rule(message="No."), rule(message="Never."), "words", "rules.said.message"),
    ]
    both_ways(project, rows)


def test_a_fact_that_a_condition_reads(project):
    rule = """{ tools = ["forecast"], action = "deny", when = "tool.category > 'p'" }"""
    rows = [
        ("rules.bar", rule, rule, "unclear", "rules.bar.tool"),
        (f"{TOOL}category", None, '"other"', "words", "category"),
    ]
    both_ways(project, rows)


def test_isolation_and_its_network(project):
    project.install("weather", WEATHER)
    project.write("tools.toml", TOP + "plugins.weather.isolate = true")
    lock(project)
    keep_as_base(project)
    project.write("tools.toml", TOP)
    lock(project)
    keys = ("plugins.weather.isolate", "plugins.weather.network")
    assert kinds(differences(project, "base.toml")) == {(key, "looser") for key in keys}


def test_the_keys_around_the_tools(project):
    rows = [
        ("catalog.audit_log", '"audit.jsonl"', None, "looser"),
        ("catalog.env_file", '"a.env"', '"b.env"', "unclear"),
        ("catalog.search_model", None, '"./model"', "unclear"),
        ("catalog.ignore_warnings", None, '["stale-lock"]', "looser"),
        ("sandbox.workspace", None, '"work"', "unclear"),
        ("sandbox.network", None, "true", "looser"),
        ("sandbox.unconfined", "true", None, "tighter"),
        ("sandbox.writable", None, '["/srv"]', "looser"),
        ("sandbox.readable", '["a", "b"]', '["./b", "a/"]', None),
        ("sandbox.masked", '["*.db"]', None, "looser"),
        ("sandbox.pass_env", '["A", "B"]', '["A"]', "tighter"),
        ("sandbox.blocked_commands", '["git push"]', '["git pull"]', "unclear"),
        ("sandbox.max_seconds", None, "inf", "looser"),
        ("sandbox.max_memory_mb", None, 100, "tighter"),
        ("serve.allowed_hosts", None, '["tools.example"]', "looser"),
        ("serve.tokens.a.token", '"${A}"', '"${B}"', "unclear"),
        ("serve.tokens.b.token", None, '"${C}"', "looser", "serve.tokens.b"),
    ]
    both_ways(project, rows)


def test_the_same_effect_in_other_lines_is_no_difference(project):
    rows = [
        ("catalog.timeout", 5, None, None),
        ("plugins.weather.timeout", None, 5.0, None),
        ("plugins.weather.rate_limit", '"1/min"', '"1/minute"', None),
        ("plugins.weather.redact", '["a", "b"]', '["b", "a"]', None),
    ]
    both_ways(project, rows)


def test_lines_for_the_tools_of_the_host_are_compared_as_written(project):
    rows = [
        ("plugins.host.approval", '"always"', '"never"', "unclear"),
        ("plugins.host.tools.pay.pin.key", '"a"', None, "unclear"),
    ]
    both_ways(project, rows)


def test_a_lower_rate_with_bigger_bursts_is_not_called_tighter(project):
    project.install("weather", WEATHER)
    project.write("tools.toml", TOP + 'catalog.rate_limit = "10/minute"')
    lock(project)
    keep_as_base(project)
    project.write("tools.toml", TOP + 'catalog.rate_limit = "500/hour"')
    assert kinds(differences(project, "base.toml")) == {("rate_limit", "unclear")}


def test_plugins_hooks_schemas_and_the_last_token(project):
    hook = "from toolcrib import hookimpl\n@hookimpl\ndef toolcrib_before_call(call): pass\n"
    project.install("weather", WEATHER)
    project.install("policy", hook)
    project.write("tools.toml", TOP + 'plugins.policy = {}\nserve.tokens.a.token = "${A}"')
    lock(project)
    keep_as_base(project)
    project.install(
        "weather", WEATHER.replace("city: str, days: int = 3", "city='', days=None, raw=0")
    )
    project.write("tools.toml", TOP.replace("true", "false"))
    lock(project)
    assert kinds(differences(project, "base.toml")) >= {
        ("hooks", "looser"),
        ("plugins.policy.hooks", "looser"),
        ("plugins.weather.required", "looser"),
        ("serve.tokens", "looser"),
        ("parameters.required", "looser"),
        ("parameters.properties.raw", "looser"),
        ("parameters.properties.days.default", "unclear"),
    }


def test_no_secret_is_shown(project):
    template = """
        catalog = {{ discover = false, redact = ["{0}"] }}
        serve.tokens.a.token = "{0}-0123456789"
        [plugins.own]
        module = "own.py"
        settings.{1}
        [plugins.weather.tools.forecast]
        pin = {{ city = "${{CITY:-{0}}}", days = {2} }}
    """
    project.install("weather", WEATHER)
    project.write("own.py", OWN)
    project.write("tools.toml", template.format("hunter2", "key = 'hunter2'", 73737))
    lock(project)
    keep_as_base(project)
    project.write("tools.toml", template.format("hunter3", "key = 'hunter3'", 73738))
    lock(project)
    keys = {"redact", "serve.tokens.a.token", "plugins.own.settings.key", "pin.city", "pin.days"}
    found = differences(project, "base.toml")
    assert kinds(found) == {(key, "unclear") for key in keys}
    said = json.dumps(found) + project.cli("diff", "base.toml").stdout
    said += project.cli("diff", "base.toml", "--markdown").stdout
    project.write("tools.toml", template.format("hunter3", "key = 'hunter3'", "'hunter4'"))
    said += project.cli("diff", "base.toml").stderr
    assert "is wrong" in said and "hunter" not in said and "7373" not in said


OWN = """
    from pydantic import BaseModel
    from toolcrib import hookimpl

    class Settings(BaseModel):
        key: str

    @hookimpl
    def toolcrib_tools(settings: Settings):
        return []
"""


@pytest.mark.parametrize("count", [3, 300])
def test_a_change_to_many_tools_is_said_once(project, count):
    project.install("weather", tools_named(*(f"tool_{n}" for n in range(count))))
    project.write("tools.toml", TOP)
    lock(project)
    keep_as_base(project)
    project.write("tools.toml", TOP + "catalog.timeout = 5")
    assert len(project.cli("diff", "base.toml").stdout.splitlines()) == 4
    (change,) = differences(project, "base.toml")["changes"]
    assert len(change.pop("tools")) == count
    assert change == {"kind": "tighter", "key": "timeout", "before": None, "after": "5"}


@pytest.mark.parametrize(
    ("when", "change", "before", "after"),
    [
        (
            "tool.exists(k, tool[k] == 'forecast')",
            'name = "outlook"',
            'tool.name as "forecast"',
            'tool.name as "outlook"',
        ),
        (
            "has(args.days)",
            'params = { days.name = "city", city.name = "days" }',
            'args.days from the tool\'s own "days"',
            'args.days from the tool\'s own "city"',
        ),
    ],
)
def test_what_a_condition_reads_is_said_in_words(project, when, change, before, after):
    project.install("weather", WEATHER)
    top = f'{TOP}plugins.weather.only = ["forecast"]\n'
    top += f'rules.r = {{ action = "deny", when = "{when}" }}\n'
    project.write("tools.toml", top)
    lock(project)
    keep_as_base(project)
    project.write("tools.toml", top + TOOL + change)
    changes = differences(project, "base.toml")["changes"]
    said = [(e["kind"], e["before"], e["after"]) for e in changes if e["key"].startswith("rules")]
    assert said == [("unclear", f"its condition reads {before}", f"its condition reads {after}")]
