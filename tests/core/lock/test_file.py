import json
import os
import shutil
import signal

import pytest

import toolcrib

LOCAL = '''
from datetime import datetime
from pathlib import Path
from pydantic import BaseModel
from toolcrib import tool

class Node(BaseModel):
    children: list["Node"] = []
    kinds: set[str] = {"b", "a", "c"}

@tool
def plant(tree: Node, where: Path = Path(__file__).parent, tags: frozenset[str] = frozenset("xyz")):
    """Plant\\u202e a tree, with æ and 树."""

@tool
def sow(
    beds: dict[str, set[str]] = {"k": {"a", "b", "c", "d"}},
    out: str = str(Path(__file__).parent / "out"),
    at: datetime = datetime.now(),
): ...

@tool
def broken(callback: Node.__init__): ...
'''
LOCAL_TOML = '[plugins.app]\nmodule = "./app.py"\ntools.broken.enabled = false'


def refusal():
    with pytest.raises(toolcrib.CompileError) as caught:
        toolcrib.load()
    return str(caught.value)


def test_the_same_inputs_give_the_same_bytes_anywhere_and_no_path(site):
    site.write("app.py", LOCAL)
    first = site.lock(LOCAL_TOML, env={"PYTHONHASHSEED": "1"}).read_bytes()
    site.folder = shutil.copytree(site.folder, site.root / "elsewhere")
    (site.folder / "tools.lock").unlink()
    assert site.lock(env={"PYTHONHASHSEED": "2"}).read_bytes() == first
    assert str(site.root).encode() not in first


def test_a_reviewer_sees_every_character(site):
    site.write("app.py", LOCAL)
    assert "Plant\\u202e a tree, with æ and 树." in site.lock(LOCAL_TOML).read_text("utf-8")
    assert toolcrib.load() == toolcrib.compile()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lock_checked_out_on_windows_just_works(site, encoding):
    lock = site.lock()
    lock.write_bytes(lock.read_text().replace("\n", "\r\n").encode(encoding))
    assert toolcrib.load() == toolcrib.compile()
    assert site.cli("lock", "--check").returncode == 0


def test_a_lock_cut_at_any_point_says_so(site):
    lock = site.lock()
    whole = lock.read_text().rstrip()
    for end in range(1, len(whole), 7):
        lock.write_text(whole[:end])
        assert "cut short" in refusal()


def test_merge_markers_are_named_and_lock_mends_them(site):
    lock = site.lock()
    whole = lock.read_text()
    lock.write_text(whole.replace('  "discover"', '<<<<<<< HEAD\n=======\n>>>>>>> b\n  "discover"'))
    assert "tools.lock:3: it holds merge markers" in refusal()
    assert site.cli("list").returncode == 2
    assert site.cli("lock", "--check").returncode == 1
    assert site.lock().read_text() == whole


def test_a_newer_lock_is_named_and_never_written_over(site):
    lock = site.lock()
    lock.write_text('{"version": 2, "other": []}')
    assert "newer toolcrib" in refusal()
    assert site.cli("lock").returncode == 2
    assert lock.read_text() == '{"version": 2, "other": []}'


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"read_only": true', '"hiden": true', 'unknown "hiden"'),
        ('"read_only": true', '"read_only": "no"', 'wrong "read_only"'),
        ('"default": 3', '"default": NaN', "NaN"),
        ('"properties": {}', '"properties": 1', "no schema"),
        ('"version": 1', '"version": "1"', "no format version"),
        ("The time.", "\\ud800", "surrogates"),
        pytest.param('"default": 3', f'"default": {"[" * 600}{"]" * 600}', "too deep", id="deep"),
    ],
)
def test_damage_is_named(site, old, new, cause):
    lock = site.lock()
    lock.write_text(lock.read_text().replace(old, new, 1))
    assert cause in refusal()


def test_a_schema_damaged_deep_inside_is_named_by_export_and_does_not_run(site):
    lock = site.lock()
    lock.write_text(lock.read_text().replace('"default": 3', '"anyOf": 3'))
    with pytest.raises(toolcrib.CompileError, match='"forecast"'):
        toolcrib.load().export("openai", strict=True)
    result = toolcrib.Executor(toolcrib.load()).call("forecast", {"city": "x"}, approved=True)
    assert result.error.kind == "drifted"


@pytest.mark.parametrize("damage", ['"$ref": "#/gone"', '"properties": []', '"anyOf": [[]]'])
def test_a_damaged_schema_is_named_by_export_and_by_a_pin_and_respond_answers(site, damage):
    lock = site.lock()
    lock.write_text(lock.read_text().replace('"default": 3', damage))
    with pytest.raises(toolcrib.CompileError, match="`toolcrib lock`"):
        toolcrib.load().export("anthropic", strict=True)
    use = {"type": "tool_use", "id": "1", "name": "forecast", "input": {"city": "x"}}
    (answer,) = toolcrib.Executor(toolcrib.load()).respond("anthropic", [use])
    assert "has changed" in answer["content"][0]["content"]
    site.write("tools.toml", "plugins.weather.tools.forecast.pin.days = 1")
    assert refusal().startswith('tools.toml:1: tool "forecast": its schema ')
    assert refusal().endswith("run `toolcrib lock`")


@pytest.mark.parametrize("action", ["SIG_DFL", "SIG_IGN"], ids=["killed", "disk full"])
def test_a_write_that_ends_halfway_leaves_the_old_lock_whole(site, action):
    lock = site.lock()
    before = lock.read_bytes()
    site.upgrade("Issue a warning.", "Warn.")
    code = (
        "import resource, signal; from toolcrib._cli.main import main\n"
        f"signal.signal(signal.SIGXFSZ, signal.{action})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)); main(['lock'])"
    )
    done = site.python("-c", code)
    assert done.returncode == (-signal.SIGXFSZ if action == "SIG_DFL" else 2)
    assert lock.read_bytes() == before
    if action == "SIG_IGN":
        assert "cannot be written" in done.stderr
        assert sorted(os.listdir(site.folder)) == ["tools.lock", "tools.toml"]


def test_a_file_that_does_not_compile_writes_no_lock(site):
    site.write("tools.toml", "[plugins.weather.tools.forcast]")
    assert site.cli("lock").returncode == 2
    assert not (site.folder / "tools.lock").exists()


def test_an_optional_source_that_is_away_keeps_its_entries(site):
    lock = site.lock("[plugins.weather]\nrequired = false")
    before = lock.read_bytes()
    site.install("weather", "raise ConnectionError('down')")
    assert "is kept" in site.cli("lock").stderr
    assert lock.read_bytes() == before
    assert site.cli("lock", "--check").returncode == 0


def test_an_upgrade_that_breaks_an_optional_plugin_fails_the_check(site):
    site.lock()
    shutil.rmtree(next(site.site.glob("toolcrib_weather*")))
    site.install("weather", "raise ImportError", version="2.0")
    done = site.cli("lock", "--check")
    assert (done.returncode, "- forecast: removed" in done.stdout) == (1, True)


def test_an_optional_source_that_was_never_reached_is_a_problem_of_the_catalogue(site):
    site.install("weather", "raise ConnectionError('down')")
    lock = site.lock("[plugins.weather]\nrequired = false")
    assert json.loads(lock.read_text())["plugins"]["weather"]["state"] == "unavailable"
    assert '"weather"' in toolcrib.load().problems[0]
    site.write("tools.toml", "[plugins.weather]")
    assert "is required" in refusal()


def test_a_version_1_lock_opens_whole(project):
    """These two files are kept as they were released, and are never regenerated."""
    released = os.path.join(os.path.dirname(__file__), "version_1")
    catalog = toolcrib.load(os.path.join(released, "tools.toml"))
    assert [(each.name, each.visibility) for each in catalog] == [
        ("outlook", "visible"),
        ("app_reset", "hidden"),
    ]
    with toolcrib.Executor(catalog) as executor:
        assert executor.call("outlook", {"city": "Oslo"}).data == ["Oslo", 1, "metric"]
        assert executor.call("app_reset", as_host=True).success
