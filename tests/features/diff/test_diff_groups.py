"""What `diff`, `explain`, `check` and the report say of groups and approvers."""

import json
import shutil

import pytest

from support.project import WEATHER
from support.repository import differences, kinds, lock

TEAM = """
catalog.approval = "always"
profiles.look.tools = ["forecast"]
profiles.act.tools = ["alerts", "debug_dump"]
rules.big = { tools = ["alerts"], action = "ask", approvers = ["finance"] }
[serve]
groups.staff = { profiles = ["look"] }
tokens.bot = { token = "${BOT}", groups = ["staff"], state = { key = "secret-one" } }
tokens.boss = { token = "${BOSS}", groups = ["finance"] }
"""
OIDC = 'oidc = { issuer = "https://sso.example", audience = "tools" }\n'
AUTO = TEAM.replace('["look"] }', '["look", "act"], auto_approve = true }')


@pytest.fixture
def changed(project):
    project.install("weather", WEATHER)
    project.write("tools.toml", TEAM)
    lock(project)
    shutil.copy("tools.lock", "base.lock")

    def changed(new, *options, old=TEAM):
        project.write("base.toml", old)
        project.write("tools.toml", new)
        return differences(project, "base.toml", *options)

    return changed


def test_groups_gain_tools_and_auto_approve_never_waives_approvers(changed):
    found = changed(AUTO)
    moves = {
        (e["audience"], e["name"], e["before"], e["after"], *e["tools"]) for e in found["access"]
    }
    each = [("asks", "open", "forecast"), (None, "open", "debug_dump"), (None, "asks", "alerts")]
    assert moves == {
        (*who, *move) for who in [("group", "staff"), ("token", "bot")] for move in each
    }
    keys = ("profiles", "auto_approve")
    assert kinds(found) == {(f"serve.groups.staff.{key}", "looser") for key in keys}
    narrowed = changed(AUTO, "--profile", "look")["access"]
    assert [(e["name"], e["tools"]) for e in narrowed] == [
        (n, ["forecast"]) for n in ("staff", "bot")
    ]

    found = changed(AUTO.replace(', approvers = ["finance"]', ""), old=AUTO)
    assert kinds(found) == {("rules.big.approvers", "looser")}
    assert {(e["after"], *e["tools"]) for e in found["access"]} == {("open", "alerts")}


def test_each_key_has_a_direction_and_no_secret_is_shown(changed):
    new = TEAM.replace('["finance"]', '["finance", "staff"]').replace("secret-one", "secret-two")
    new += OIDC + 'url = "https://tools.example/mcp"\nnotify = ["json://localhost/secret-path"]\n'
    new += 'state_from_headers = { auth = "X-Auth" }\n'
    found = changed(new)
    looser = ("rules.big.approvers", "serve.oidc", "serve.tokens.boss.groups")
    unclear = ("url", "notify", "state_from_headers.auth", "tokens.bot.state.key")
    others = {(f"serve.{key}", "unclear") for key in unclear}
    assert kinds(found) == {(key, "looser") for key in looser} | others
    assert "secret-" not in json.dumps(found)
    assert kinds(changed(TEAM, old=new)) == {(key, "tighter") for key in looser} | others
    found = changed(TEAM + OIDC.replace("sso.", "other."), old=TEAM + OIDC)
    assert kinds(found) == {("serve.oidc.issuer", "unclear")}


def test_explain_and_the_report_show_groups_and_approvers(project):
    project.install("weather", WEATHER)
    project.write("tools.toml", AUTO)
    said = " ".join(project.cli("explain", "alerts").stdout.split())
    assert 'somebody else in "finance" must approve' in said
    assert 'rules.big.approvers ["finance"]' in said
    assert "serve.groups.staff in" in said and "serve.groups.staff.auto_approve true" in said
    assert project.cli("report").returncode == 0
    page = (project.folder / "tools.html").read_text("utf-8")
    assert "approvers: finance" in page and "<code>staff</code>" in page
    assert "no profile" not in page and "secret-one" not in page


def test_check_warns_of_approvers_that_nobody_can_be(project):
    project.install("weather", WEATHER)
    text = TEAM.replace('approvers = ["finance"]', 'approvers = ["finance", "finanse", "legal"]')
    for more, count in (("", 2), (OIDC, 1)):
        project.write("tools.toml", text + more)
        done = project.cli("check")
        said = done.stdout + done.stderr
        assert said.count("[unknown-approvers]") == count and 'did you mean "finance"?' in said
        assert ('"legal", and no caller of `serve` can be in that group' in said) == (not more)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('serve.issuer = "a"', "it belongs in [serve.oidc]"),
        ('serve.oidc.aud = "a"', 'did you mean "audience"?'),
        ('serve.groups.a.profile = "a"', 'did you mean "profiles"?'),
        ('serve.groups.a.members = ["a"]', "a group lists no members"),
        ("serve.auto_approve = true", "it belongs in [serve.groups.NAME]"),
        ('catalog.notify = ["a"]', "it belongs in [serve]"),
        ('catalog.approvers = ["a"]', "[rules.NAME]"),
    ],
)
def test_a_misplaced_key_gets_advice(project, line, advice):
    assert advice in "\n".join(project.problems(line))
