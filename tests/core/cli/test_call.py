import json

import pytest

from support.terminal import at_a_terminal


@pytest.mark.parametrize("words", [['{"text": "5=", "times": 2}'], ["text=5=", "times=2"], ["-"]])
def test_only_the_answer_goes_to_standard_output(demo, words):
    done = demo.cli("call", "echo", *words, "--auto-approve", input='{"text": "5=5="}')
    assert (done.returncode, done.stdout) == (0, "5=5=\n")
    assert done.stderr.count("chatter") == 10


def test_json_has_the_results_keys_and_is_utf8_in_any_locale(demo):
    done = demo.cli("call", "odd", "--auto-approve", "--json", env={"PYTHONIOENCODING": "ascii"})
    assert json.loads(done.stdout) == {
        "content": "é\ufffd\0",
        "data": [1],
        "attachments": [{"media_type": "image/png", "data": "YWJj"}],
        "metadata": {"n": None},
        "error": None,
        "success": True,
        "is_error": False,
    }


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (["leave", "--auto-approve"], "failed"),
        (["debug", "--auto-approve"], "unknown_tool"),
        (["odd", "--auto-approve", "--profile", "text"], "unknown_tool"),
        (["echo", '{"text": '], "invalid_arguments"),
        (["echo"], "approval_required"),
    ],
)
def test_a_call_that_fails_exits_with_1(demo, words, kind):
    done = demo.cli("call", *words, "--json", input="y\n")
    assert (done.returncode, json.loads(done.stdout)["error"]["kind"]) == (1, kind)
    assert "Traceback" not in done.stderr
    assert ("--auto-approve" in done.stderr) == (kind == "approval_required")


def test_a_failure_is_no_data_and_verbose_shows_its_traceback(demo):
    done = demo.cli("--verbose", "call", "leave", "--auto-approve")
    assert done.stdout == "" and "Traceback" in done.stderr and '"leave" failed' in done.stderr


def test_the_host_reaches_a_hidden_tool(demo):
    assert demo.cli("call", "debug", "--as-host").stdout == "inside\n"


@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 0), (b"\n", 1), (b"\x04", 1)])
def test_it_asks_at_a_terminal_with_control_characters_spelt_out(demo, typed, code):
    status, screen = at_a_terminal(demo, typed, "call", "echo", "text=é\x1b[2K\r\x9b\u202e\x7f\n")
    question, _, answer = screen.partition("[y/N]")
    assert r'"text": "é\u001b[2K\r\u009b\u202e\u007f\n"' in question
    assert screen.replace("\n", "").isprintable()
    assert (status, "denied" in answer, "[2K" in answer) == (code, code == 1, code == 0)


def test_the_question_shows_pins_and_no_secret(demo):
    demo.write("tools.toml", '[plugins.demo.tools.echo]\npin = { text = "${SIGN}", times = 7 }')
    _, screen = at_a_terminal(demo, b"n\n", "call", "echo")
    assert '"text": "${SIGN}"' in screen and '"times": 7' in screen and "hunter2" not in screen


def test_list_is_a_table_at_a_terminal(demo):
    status, screen = at_a_terminal(demo, b"", "list")
    assert status == 0 and "summary" in screen and "Say it again." in screen
