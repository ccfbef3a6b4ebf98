"""One declaration is all that a feature's key needs to be shown, and a feature may be absent."""

import json
import re
import shutil

import pytest

from support.project import WEATHER

KEYS = """
from toolcrib._config.record import Key, Record, Table
from toolcrib._config.rules import Rule, lowest
from toolcrib._config.values import count, secret, words

class Account(Record, title="[plugins.PLUGIN.account]"):
    tries = Key(count, 1, "Tries.", compare="ceiling")
    password = Key(secret, "", "A password.", compare="unclear")

class Trials(Record, title="[trials]"):
    rounds = Key(count, 1, "Rounds.", compare="ceiling")

depth = Key(count, 1, "Depth.", compare="ceiling").named("depth")
patience = Rule(count, None, "Patience.", stricter=lowest()).named("patience")
hosts = Key(words, (), "Hosts.", compare="allowing", outermost="plugin").named("hosts")
bans = Key(words, (), "Bans.", compare="barring", outermost="catalog", adds_up=True).named("bans")
account = Table(Account, "An account.").named("account")
trials = Table(Trials, "Trials.").named("trials")
"""
LISTED = (
    *("catalog.depth", "plugins.depth", "serve.depth", "serve.oidc.depth", "rules.depth"),
    *("tools.patience", "tools.hosts", "tools.bans", "plugins.account", "trials"),
)
WITH_THE_FEATURE = f"""
from toolcrib._built_in import FEATURES
FEATURES["acme"] = {{"keys": {{each: "keys:" + each.split(".")[-1] for each in {LISTED}}}}}
"""
REVIEW_ALONE = """
import sys
from toolcrib._built_in import FEATURES

class Absent:
    def find_spec(name, *_):
        if name in FEATURES.keys() - {"toolcrib_review"}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
"""
MAIN = "import runpy; runpy.run_module('toolcrib', run_name='__main__')"
BASE = """
serve.oidc.issuer = "https://sso.example"
serve.oidc.audience = "tools"
rules.r.tools = ["forecast"]
rules.r.action = "ask"
"""
# As it is written, as `explain` and `report` name it, as `diff` does, a value, and a looser one.
CASES = [
    ("catalog.depth", "catalog.depth", "catalog.depth", 7001, 7002),
    ("plugins.weather.depth", "depth", "plugins.weather.depth", 7003, 7004),
    ("serve.depth", "serve.depth", "serve.depth", 7005, 7006),
    ("serve.oidc.depth", "serve.oidc.depth", "serve.oidc.depth", 7007, 7008),
    ("rules.r.depth", "rules.r.depth", "rules.r.depth", 7009, 7010),
    ("catalog.patience", "patience", "patience", 7011, 7012),
    ("plugins.weather.hosts", "hosts", "hosts", ["h1"], ["h1", "h2"]),
    ("catalog.bans", "bans", "catalog.bans", ["b1", "b2"], ["b1"]),
    ("plugins.weather.tools.forecast.bans", "bans", "bans", ["b3", "b4"], ["b3"]),
    ("plugins.weather.account.tries", "account.tries", "plugins.weather.account.tries", 7013, 7014),
    ("trials.rounds", "trials.rounds", "trials.rounds", 7015, 7016),
]


def run(project, prelude, *arguments):
    done = project.python("-c", f"{prelude}\n{MAIN}", *arguments)
    assert done.stdout or done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def test_a_new_key_is_shown_by_its_declaration_and_a_secret_is_not(project):
    project.install("weather", WEATHER)
    project.write("features/acme/keys.py", KEYS)
    prelude = f"import sys; sys.path.append('features')\n{WITH_THE_FEATURE}"
    for file, column in (("base.toml", 3), ("tools.toml", 4)):
        lines = "".join(f"{case[0]} = {json.dumps(case[column])}\n" for case in CASES)
        project.write(file, f'{BASE}{lines}plugins.weather.account.password = "hunter{column}"')
    run(project, prelude, "lock")
    shutil.copy("tools.lock", "base.lock")

    explained = run(project, prelude, "explain", "forecast")
    compared = run(project, prelude, "diff", "base.toml", "--json")
    page = run(project, prelude, "report", "-o", "-")

    kinds = {each["key"]: each["kind"] for each in json.loads(compared)["changes"]}
    secret = {"plugins.weather.account.password": "unclear"}
    assert kinds == {case[2]: "looser" for case in CASES} | secret
    for _, name, _, _, value in CASES:
        shown = json.dumps(value)
        assert re.search(rf"(?m)^{name}\s+{re.escape(shown)}\s+tools.toml:\d+", explained)
        assert f"{name}</code>" in page and shown.replace('"', "&quot;") in page
    assert "account.password" in explained and "account.password" in page
    assert "hunter" not in explained + compared + page


@pytest.mark.parametrize("command", ["check", "explain forecast", "diff base.toml", "report -o -"])
def test_the_reviews_work_without_the_other_features(project, command):
    project.install("weather", WEATHER)
    project.write("base.toml", "catalog.timeout = 1")
    project.write("tools.toml", "catalog.timeout = 2")
    run(project, REVIEW_ALONE, "lock")
    shutil.copy("tools.lock", "base.lock")
    expected = "from 1 plugin" if command == "check" else "timeout"
    assert expected in run(project, REVIEW_ALONE, *command.split())
