import gzip
import json
import tracemalloc
from datetime import datetime, timedelta, timezone

import pytest

from support.project import WEATHER
from support.terminal import at_a_terminal
from toolcrib import Caller, Executor
from toolcrib_review.usage import Usage

RULES = """
[catalog]
discover = false
approval = "never"
audit_log = "audit.jsonl"
[plugins.weather]
module = "./weather.py"
tools.debug_dump.visibility = "hidden"
[profiles.alarm]
tools = ["alerts"]
"""
FIRST_RELEASE = (
    '{"time": "2026-01-01T00:00:00.000+00:00", "tool": "forecast", "success": true, '
    '"output_len": 6, "duration_ms": 0.25, "error_kind": null, "approval": "not_needed", '
    '"plugin": "weather", "id": "c1", "as_host": false}\n'
)


def line(**changes):
    return json.dumps(json.loads(FIRST_RELEASE) | changes) + "\n"


@pytest.fixture
def logged(project):
    project.write("weather.py", WEATHER)
    project.write("tools.toml", RULES)
    return project


def summed(project, *words, **options):
    done = project.cli("usage", "--json", *words, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def counts(rows):
    return {row["name"]: (row["calls"], row["errors"]) for row in rows}


def test_it_sums_up_what_an_executor_wrote(logged):
    with Executor(logged.compile(RULES)) as executor:
        ana = executor.for_caller(Caller("ana"))
        ana.call("forecast", {"city": "Oslo"})
        ana.call("forecast", {})
        for number in range(3):
            executor.call(f"invented_{number}")
        executor.subset([]).call("alerts")
    found = summed(logged)
    assert list(found) == ["tools", "callers", "unused", "first_call", "skipped_lines"]
    refused, invented = (2, {"invalid_arguments": 1}), (4, {"unknown_tool": 4})
    assert counts(found["tools"]) == {"forecast": refused, None: invented}
    assert counts(found["callers"]) == {"ana": refused, None: invented}
    assert found["unused"] == ["alerts"]
    rows = [each.split("\t") for each in logged.cli("usage").stdout.splitlines()]
    assert rows[0][:3] + rows[0][6:] == ["tool", "forecast", "2", "invalid_arguments=1"]
    assert rows[-1] == ["unused", "alerts", "0", "", "", "", ""]


def test_files_compressed_files_and_standard_input_add_up_and_bad_lines_are_counted(logged):
    ran = "".join(line(duration_ms=n, time="2026-01-02T01:00:00+01:00") for n in range(1, 100))
    (logged.folder / "old.gz").write_bytes(gzip.compress(ran.encode()))
    bad = [
        FIRST_RELEASE[:50] + "\n",
        "Serving 2 tools\n",
        "[]\n",
        "[" * 100_000 + "\n",
        *(line(duration_ms=each) for each in (float("nan"), "1", 10**400)),
        *(line(time=each) for each in (1, "soon", "0001-01-01T00:00:00+09:00")),
        line(caller=["a"]),
        line(tool=None),
    ]
    (logged.folder / "mixed").write_bytes("".join(bad).encode() + b"\xff\n\n")
    refusals = line(error_kind="denied", duration_ms=0) * 50
    found = summed(logged, "old.gz", "mixed", "-", input=FIRST_RELEASE + refusals)
    assert found["tools"] == [
        {
            "name": "forecast",
            "calls": 150,
            "errors": {"denied": 50},
            "median_ms": 49,
            "p95_ms": 94,
            "last_call": "2026-01-02T00:00:00+00:00",
        }
    ]
    assert found["first_call"] == "2026-01-01T00:00:00+00:00"
    assert found["skipped_lines"] == len(bad) + 1


def test_since_and_a_profile_narrow_it(logged):
    lately = (datetime.now(timezone.utc) - timedelta(hours=2)).isoformat()
    old = line(tool="alerts", caller="bo", time="2020-01-01T12:00:00+00:00")
    logged.write("audit.jsonl", old + line(time=lately, caller="ana"))
    for since in ("3h", "2020-01-02"):
        assert summed(logged, "--since", since)["unused"] == ["alerts"]
    found = summed(logged, "--profile", "alarm")
    assert (list(counts(found["callers"])), found["unused"]) == (["bo"], [])


def test_a_log_needs_no_catalogue(project):
    found = summed(project, "-", input=FIRST_RELEASE)
    assert (len(found["tools"]), found["unused"]) == (1, None)


def test_a_terminal_gets_no_control_character_from_the_log(logged):
    logged.write("audit.jsonl", line(caller="\x1b]0;x\x07\ud800", error_kind="\x1b]0;x\x07"))
    code, screen = at_a_terminal(logged, b"", "usage")
    assert code == 0 and "\x1b]" not in screen and "\\u001b]0;x" in screen
    assert "Nobody called 1 tool: alerts" in screen


@pytest.mark.parametrize(
    ("setting", "words", "message"),
    [
        ("", [], 'set audit_log = "audit.jsonl"'),
        ('audit_log = "-"', [], "name the files"),
        ('audit_log = "none"', [], "does not exist"),
        ("", ["weather.py"], "no line of weather.py"),
        ("", ["cut.gz"], "cut.gz cannot be read"),
        ("", ["--since", "yesterday"], "--since takes"),
    ],
)
def test_what_cannot_be_read_is_an_error(logged, setting, words, message):
    logged.write("tools.toml", RULES.replace('audit_log = "audit.jsonl"', setting))
    (logged.folder / "cut.gz").write_bytes(gzip.compress(FIRST_RELEASE.encode())[:-20])
    done = logged.cli("usage", *words)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_memory_does_not_grow_with_the_log(project):
    lines = (line(duration_ms=n / 7) + line(tool=f"x{n}", plugin=None) for n in range(3000))
    path = project.write("log", "".join(lines))
    tracemalloc.start()
    try:
        usage = Usage().read([str(path)])
        assert tracemalloc.get_traced_memory()[1] < 500_000 < path.stat().st_size / 2
    finally:
        tracemalloc.stop()
    assert [each.calls for each in usage.tools] == [3000, 3000]


def test_callers_past_ten_thousand_share_a_row(project):
    path = project.write("log", "".join(line(caller=f"user{n}") for n in range(10_005)))
    busiest, *rest = Usage().read([str(path)]).callers
    assert (busiest.name, busiest.calls, len(rest)) == ("(others)", 5, 10_000)


def test_the_report_shows_usage_as_text_and_leaves_the_log_alone(logged):
    assert "Usage" not in logged.cli("report", "-o", "-").stdout
    log = logged.write("audit.jsonl", line(caller="<img src=x>") + line(tool="<b>"))
    page = logged.cli("report", "-o", "-").stdout
    section = page.partition('<section id="usage">')[2].partition("</section>")[0]
    assert "&lt;img src=x&gt;" in section and "<img" not in section and "<b>" not in section
    unused = section.partition("Tools that nobody calls")[2]
    assert "alerts" in unused and "forecast" not in unused and "debug_dump" not in unused
    assert logged.cli("report", "-o", "audit.jsonl").returncode == 2
    assert log.read_text().startswith("{")
    log.write_text("not a log\n")
    assert "The audit log cannot be read" in logged.cli("report", "-o", "-").stdout
