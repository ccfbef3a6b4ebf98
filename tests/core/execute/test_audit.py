import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcrib import Executor, tool

RULES = """
[catalog]
audit_log = "logs/audit.jsonl"
approval = "never"
[plugins.host.tools.shown]
audit_arguments = true
pin = { key = "${KEY}" }
"""
ran = []


def quiet(text: str):
    ran.append(text)
    return text


def shown(text: str, key: str):
    return text


@pytest.fixture
def audited(project, monkeypatch):
    monkeypatch.setenv("KEY", "pinned-secret")
    ran.clear()
    with Executor(project.compile(RULES, tools=[quiet, shown])) as executor:
        yield executor, project.folder / "logs" / "audit.jsonl"


def test_each_call_is_a_line_with_arguments_only_where_asked_for(audited, call):
    executor, log = audited
    call(executor, "quiet", {"text": "private"})
    call(executor, "shown", '{"text": "a\\nb"}', as_host=True)
    call(executor.subset([]), "quiet\n", {"text": "private"})
    first, second, third = map(json.loads, log.read_text().splitlines())
    assert (first["tool"], first["plugin"], first["success"]) == ("quiet", "host", True)
    assert (second["arguments"], second["as_host"]) == ({"text": "a\nb"}, True)
    assert third["error_kind"] == "unknown_tool"
    assert "private" not in log.read_text() and "pinned-secret" not in log.read_text()


def test_threads_lose_and_mix_no_line(audited):
    executor, log = audited
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: executor.call("shown", {"text": str(n) * 5000}), range(200)))
    texts = {json.loads(line)["arguments"]["text"] for line in log.read_text().splitlines()}
    assert texts == {str(n) * 5000 for n in range(200)}


def test_a_call_that_cannot_be_recorded_does_not_run(audited, call):
    executor, log = audited
    log.mkdir(parents=True)
    assert call(executor, "quiet", {"text": "x"}).error.kind == "unavailable"
    assert ran == []


@pytest.mark.parametrize(("key", "asked"), [('"*"', True), ("quiet", False)])
def test_a_tool_that_insists_on_approval_is_waived_only_by_name(project, key, asked):
    rules = f'[plugins.host.tools.{key}]\napproval = "never"'
    catalog = project.compile(rules, tools=[tool(quiet, metadata={"needs_approval": True})])
    assert Executor(catalog).call("quiet", {"text": "x"}).is_error == asked


def test_a_secret_is_hidden_in_the_first_call_from_a_lock_too(project, monkeypatch):
    monkeypatch.setenv("KEY", "pinned-secret")
    project.write("app.py", "import toolcrib\n@toolcrib.tool\ndef shown(text: dict, key: str): ...")
    project.write("tools.toml", RULES.replace("host", "app") + '[plugins.app]\nmodule = "./app.py"')
    assert project.cli("lock").returncode == 0
    assert project.cli("call", "shown", 'text={"a": "pinned-secret"}').returncode == 0
    assert project.cli("call", "shown", '{"text": {"pinned-secret": 1}}').returncode == 0
    assert (project.folder / "logs" / "audit.jsonl").read_text().count("${KEY}") == 2


def test_no_model_reaches_the_log_or_a_rotated_one(project):
    catalog = project.compile(RULES + "[plugins.files]")
    with Executor(catalog) as executor:
        for name in ("audit.jsonl", "audit.jsonl.1"):
            project.write(f"logs/{name}", "")
            assert executor.call("file_read", {"path": f"logs/{name}"}).error.kind == "denied"


def test_a_path_does_not_take_a_variable(project):
    (problem,) = project.problems('[catalog]\naudit_log = "${LOGS}/audit.jsonl"')
    assert "is not read" in problem


@pytest.mark.timeout(30)
def test_a_pipe_that_nobody_reads_does_not_hang_a_call(project):
    os.mkfifo("pipe")
    catalog = project.compile('catalog.audit_log = "pipe"', tools=[quiet])
    with Executor(catalog, auto_approve=True) as executor:
        assert executor.call("quiet", {"text": "a"}).error.kind == "unavailable"
        with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
            assert executor.call("quiet", {"text": "a"}).success
            assert json.loads(reader.readline())["tool"] == "quiet"
