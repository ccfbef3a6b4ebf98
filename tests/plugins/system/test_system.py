import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import toolcrib

SECTIONS = ["os", "cpu", "memory", "disk", "uptime"]


@pytest.fixture
def system(project):
    def call(name, arguments=None, settings=""):
        catalog = project.compile(f"[plugins.system.settings]\n{settings}")
        with toolcrib.Executor(catalog, auto_approve=True) as executor:
            return executor.call(name, arguments)

    return call


@pytest.fixture
def server(monkeypatch):
    """Takes alerts at any path but /down."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            made.received.append((self.path, json.loads(body)))
            self.send_response(500 if self.path.startswith("/down") else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as made:
        made.received, made.url = [], f"json://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


def logged(path="alerts.log"):
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file.read().splitlines()]


def test_it_is_off_until_it_is_named(project):
    assert "notify" not in project.compile()
    facts = [(t.name, t.category, t.read_only) for t in project.compile("[plugins.system]")]
    assert facts == [("system_info", "system", True), ("notify", "notify", False)]


def test_system_info(system):
    every = system("system_info").data
    assert list(every) == SECTIONS
    assert 0 < every["memory"]["available_bytes"] <= every["memory"]["total_bytes"]
    for section in SECTIONS:
        assert list(system("system_info", {"section": section}).data) == [section]
    assert system("system_info", {"section": "gpu"}).error.kind == "invalid_arguments"


def test_each_alert_is_one_line_of_a_private_log(system):
    message = 'é\n{"urgency": "critical"}\u2028\x1b[2K'
    assert system("notify", {"message": message}).success
    assert system("notify", {"message": "b", "urgency": "low", "recipient": "one"}).success
    for bad in ({"message": ""}, {"message": "c", "urgency": "now"}):
        assert system("notify", bad).error.kind == "invalid_arguments"
    entries = [(each["message"], each["urgency"], each["recipient"]) for each in logged()]
    assert entries == [(message, "normal", None), ("b", "low", "one")]
    assert os.stat("alerts.log").st_mode & 0o077 == 0


def test_the_log_is_relative_to_the_file(project):
    file = project.write("conf/tools.toml", '[plugins.system]\nsettings.alerts_log = "logs/a"')
    toolcrib.Executor(toolcrib.compile(file)).call("notify", {"message": "a"}, approved=True)
    assert len(logged("conf/logs/a")) == 1


def test_a_link_in_place_of_the_log_is_not_followed(system, project):
    other = project.write("other", "kept")
    os.symlink(other, "alerts.log")
    assert "not written" in system("notify", {"message": "a"}).error.reason
    assert other.read_text() == "kept"


@pytest.mark.parametrize(
    ("urgency", "kind"),
    [("low", "info"), ("normal", "info"), ("high", "warning"), ("critical", "failure")],
)
def test_an_alert_is_delivered_and_logged(system, server, urgency, kind):
    result = system(
        "notify", {"message": "blå <b>", "urgency": urgency}, f'urls = ["{server.url}"]'
    )
    assert result.success and "1 of 1" in result.content
    [(_, sent)] = server.received
    assert (sent["message"], sent["type"], sent["title"]) == ("blå <b>", kind, f"[{urgency}] alert")
    assert len(logged()) == 1


def test_a_failed_delivery_is_a_failure_and_shows_no_url(system, server):
    urls = f'urls = ["{server.url}/down/hunter2", "{server.url}/up"]'
    result = system("notify", {"message": "a"}, urls)
    assert result.error.kind == "failed" and "1 of 2" in result.content
    assert "hunter2" not in repr(result)
    assert (len(server.received), len(logged())) == (2, 1)


def test_an_alert_goes_out_even_if_it_cannot_be_logged(system, server):
    os.mkdir("alerts.log")
    result = system("notify", {"message": "a"}, f'urls = ["{server.url}"]')
    assert result.is_error and "1 of 1" in result.content and len(server.received) == 1


def test_a_recipient_is_a_name_from_the_settings_and_never_a_url(system, server):
    settings = f'urls = ["{server.url}/all"]\nrecipients.one = ["{server.url}/one"]'
    assert system("notify", {"message": "a", "recipient": "one"}, settings).success
    refused = system("notify", {"message": "a", "recipient": f"{server.url}/own"}, settings)
    assert refused.is_error and "one of: one" in refused.content
    assert [path for path, _ in server.received] == ["/one"]


def test_a_url_that_apprise_does_not_know_fails_the_compile(project):
    [problem] = project.problems('[plugins.system]\nsettings.urls = ["nosuch://hunter2"]')
    assert "urls[0]" in problem and "hunter2" not in problem


def test_a_missing_extra_is_named(project):
    project.write("tools.toml", '[plugins.system]\nsettings.urls = ["json://127.0.0.1"]')
    done = project.python(
        "-c", "import sys, toolcrib; sys.modules['apprise'] = None; toolcrib.compile()"
    )
    assert "toolcrib[notify]" in done.stderr
