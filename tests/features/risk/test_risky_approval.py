import asyncio
import pickle

import pytest

import toolcrib
from toolcrib._config.config import Config
from toolcrib_review.diff.comparison import compare
from toolcrib_review.diff.side import read_side
from toolcrib_review.explanation import find, rows
from toolcrib_review.report import page
from toolcrib_review.review import Review

PLUGIN = """
from toolcrib import tool
@tool({})
def send(to: str | list | None = None, body: object = "", cc: str = ""): return "sent"
@tool(read_only=True, {})
def fetch(url: str): return "fetched"
@tool(destructive=True)
def wipe(): return "wiped"
@tool
def save(): return "saved"
"""
HEAD = """\
[catalog]
discover = false
approval = "risky"
trusted_destinations = ["*@acme.example"]
[plugins.mine]
trusted_destinations = ["docs.acme.example"]
"""
BOB, EVE = "bob@acme.example", "eve@evil.example"
TO, URL = 'sends_to=["to"]', 'sends_to=["url"]'


@pytest.fixture(autouse=True)
def mine(project):
    project.install("mine", PLUGIN.format(TO, URL))


def question(catalog, name, **arguments):
    """None if the call ran unasked, and otherwise why the approver was asked."""
    asked = []

    def approve(call):
        asked.append(call.reason or "")
        return True

    caller = toolcrib.Caller(EVE)
    with toolcrib.Executor(catalog, approve=approve) as executor:
        result = asyncio.run(executor.for_caller(caller).acall(name, arguments))
    assert result.error is None, result.content
    return asked[0] if asked else None


def lock(project, more=""):
    project.write("tools.toml", HEAD + more)
    assert project.cli("lock").returncode == 0


def test_only_what_is_risky_asks(project):
    catalog = pickle.loads(pickle.dumps(project.compile(HEAD)))
    assert question(catalog, "send", to=[BOB], body="https://docs.acme.example/a") is None
    assert question(catalog, "send") is None
    assert question(catalog, "fetch", url="https://docs.acme.example") is None
    assert question(catalog, "send", to=[BOB, EVE]) == (
        f'the destination "{EVE}" in "to" is not trusted'
    )
    assert "evil.example" in question(catalog, "fetch", url="https://evil.example")
    assert question(catalog, "wipe") == question(catalog, "save") == ""


@pytest.mark.parametrize(
    "body",
    [[{"a": ["www.evil.example"]}], {"www.evil.example": 1}, "a " * 9999 + "www.evil.example"],
    ids=["nested", "key", "large"],
)
def test_a_link_anywhere_in_another_argument_asks(project, body):
    said = question(project.compile(HEAD), "send", to=BOB, body=body)
    assert said == 'the link to "www.evil.example" in "body" is not trusted'


def test_only_a_tools_own_table_takes_back_its_authors_warning(project):
    wide = project.compile(HEAD + 'destructive = false\ntools."*".sends_to = ["cc"]')
    assert question(wide, "save") is None
    assert question(wide, "wipe") == ""
    assert question(wide, "send", to=EVE)
    assert question(wide, "send", cc=EVE)
    own = project.compile(HEAD + 'tools.wipe.destructive = false\ntools.send.sends_to = ["cc"]')
    assert question(own, "wipe") is question(own, "send", to=EVE) is None


def test_a_destination_is_judged_however_it_comes(project):
    def catalog(line):
        return project.compile(f"{HEAD}tools.send.{line}")

    assert '"who"' in question(catalog('params.to.name = "who"'), "send", who=EVE)
    assert EVE in question(catalog(f'params.to.default = "{EVE}"'), "send")
    assert question(catalog(f'pin.to = "{BOB}"'), "send") is None
    for line in (f'pin.to = "{EVE}"', 'params.to.from = "caller.id"'):
        assert EVE not in question(catalog(line), "send")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ('tools.send.sends_to = ["too"]', 'did you mean "to"?'),
        ('tools."*".sends_to = ["nowhere"]', 'no parameter of a tool matching "*"'),
        ('tools.send = { sends_to = ["who"], params.to.name = "who" }', 'declared name, "to"'),
        ('tools.send.trusted_destinations = ["https://a.example/b"]', 'write "a.example"'),
        ('tools.send.trusted_destinations = ["*acme.example"]', "anybody can register"),
        ('tools.send.trusted_destinations = ["@bob", "@a.example"]', 'write "*@a.example"'),
        ('tools.send.trusted_destinations = [".a.example"]', 'write "*.a.example"'),
    ],
)
def test_a_mistake_has_its_line(project, lines, said):
    [problem] = project.problems(HEAD + lines)
    assert "tools.toml:7" in problem
    assert said in problem


def test_an_author_cannot_name_what_is_no_parameter(project):
    project.install("mine", PLUGIN.format('sends_to=["too"]', URL))
    assert 'sends_to names "too"' in project.problems(HEAD)[0]


def test_a_second_file_only_adds_questions(project):
    first = project.compile(HEAD)
    looser = 'approval = "risky"\ntrusted_destinations = ["*@evil.example"]\ndestructive = false'
    for said in (looser, 'approval = "writes"', 'approval = "never"'):
        again = project.compile(f"catalog.discover = false\n[plugins.host]\n{said}", tools=first)
        assert question(again, "send", to=EVE)
        assert question(again, "fetch", url="https://evil.example")
        assert question(again, "save") == ""


def test_a_new_warning_holds_at_once_and_a_withdrawn_one_is_drift(project):
    def upgraded(*options):
        project.install("mine", PLUGIN.format(*options))
        project.forget_imports()
        return toolcrib.load()

    project.install("mine", PLUGIN.format(TO, ""))
    lock(project)
    catalog = upgraded(f"{TO}, destructive=True", URL)
    assert question(catalog, "fetch", url="https://evil.example")
    assert question(catalog, "send", to=BOB) == "the tool is destructive"
    for looser in ("", f"{TO}, destructive=False"):
        with toolcrib.Executor(upgraded(looser, "")) as executor:
            assert executor.call("send", {"to": BOB}).error.kind == "drifted"


def test_a_new_warning_makes_the_lock_stale_only_where_it_counts(project):
    project.install("mine", PLUGIN.format(TO, ""))
    lock(project)
    project.install("mine", PLUGIN.format(TO, URL))
    assert project.cli("lock", "--check").returncode == 1
    project.write("tools.toml", "catalog.discover = false\n[plugins.mine]")
    assert project.cli("lock", "--check").returncode == 0


def test_the_reviews_know_the_keys(project):
    more = """tools.save.destructive = false
tools.send.sends_to = ["cc"]
tools.fetch.trusted_destinations = ["news.example"]
[profiles.mail]
tools = ["send"]
[serve.groups.bots]
profiles = ["mail"]
auto_approve = true
"""
    lock(project)
    old = read_side("tools.toml")
    project.write("tools.toml", HEAD + more)
    changes = compare(old, read_side("tools.toml"), None).changes
    assert {(each.key, *each.tools) for each in changes if each.kind == "looser"} >= {
        ("destructive", "save"),
        ("sends_to", "send"),
        ("trusted_destinations", "fetch"),
    }
    review = Review(Config("tools.toml"), None, locked=True)
    explained = [tuple(row) for row in rows(review.config, find(review, "send")[0])]
    assert ("sends_to", '["cc"]', "tools.toml:8") in explained
    sending = page(review).partition("Sent outside")[2].split("<tr>")
    assert any("profile mail" in row and "*@acme.example, docs." in row for row in sending)
    assert any("group bots" in row and "anywhere" in row for row in sending)
