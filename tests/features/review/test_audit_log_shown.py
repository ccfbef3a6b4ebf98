"""What `usage` and `report` make of an audit log, and who can read that."""

import csv
import json
import os

import pytest

from support.project import WEATHER

TABLES = """
[catalog]
discover = false
audit_log = "logs/audit.jsonl"
[plugins.weather]
module = "weather.py"
"""
TIME = "2026-01-01T00:00:00.000+00:00"
CALL = {"time": TIME, "tool": "alerts", "plugin": "weather", "duration_ms": 1, "error_kind": None}
DECISION = {"time": TIME, "decision": "denied", "decided_by": "ana", "tool": "alerts"}


@pytest.fixture
def log(project):
    project.write("weather.py", WEATHER)
    project.write("tools.toml", TABLES)
    umask = os.umask(0o022)
    yield lambda *lines: project.write("logs/audit.jsonl", "\n".join(map(json.dumps, lines)))
    os.umask(umask)


@pytest.mark.parametrize(
    ("folder", "file", "page"),
    [(0o755, 0o600, 0o600), (0o755, 0o640, 0o600), (0o700, 0o644, 0o600), (0o755, 0o644, 0o644)],
)
def test_the_report_is_as_private_as_the_log(project, log, folder, file, page):
    path = log(CALL | {"caller": "kim"})
    path.chmod(file)
    path.parent.chmod(folder)
    project.write("old.html", "An earlier page, which every user can read.")
    for name in ("new.html", "old.html"):
        assert project.cli("report", "-o", name).returncode == 0
        assert (project.folder / name).stat().st_mode & 0o777 == page


def test_a_callers_id_stays_text_in_a_pipe(project, log):
    odd = ["=1+1", '"open', '"kim"', "@SUM(A1)", "+A1", "-A1", " =1"]
    log(*(CALL | {"caller": id} for id in (*odd, "kim", "-5")))
    rows = csv.reader(project.cli("usage").stdout.splitlines(), delimiter="\t")
    ids = {row[1] for row in rows if row[0] == "caller"}
    assert ids == {*(f"'{id}" for id in odd), "kim", "-5"}


def test_a_summary_stays_text_in_a_pipe(project, log):
    project.write("tools.toml", TABLES + 'tools.alerts.description = "=1+1"')
    for command in (["list"], ["explain", "alerts"]):
        rows = csv.reader(project.cli(*command).stdout.splitlines(), delimiter="\t")
        (cell,) = (cell for row in rows if len(row) > 1 for cell in row if "=1+1" in cell)
        assert cell.startswith("'")


@pytest.mark.parametrize("calls", [0, 1])
def test_a_decision_is_neither_a_call_nor_a_skipped_line(project, log, calls):
    log(DECISION, *[CALL] * calls)
    done = project.cli("usage", "--json")
    assert done.returncode == 0, done.stderr
    summed = json.loads(done.stdout)
    assert (sum(each["calls"] for each in summed["tools"]), summed["skipped_lines"]) == (calls, 0)
