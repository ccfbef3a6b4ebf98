import json
import os
import subprocess
import sys

import pytest

import toolcrib


def test_list_as_json_has_the_descriptors_keys(demo):
    listed = json.loads(demo.cli("list", "--json", "--all").stdout)
    assert [each["name"] for each in listed] == ["echo", "odd", "leave", "debug"]
    assert listed[0]["params"][0] == {"name": "text", "description": "", "required": False}
    assert all(hasattr(toolcrib.ToolDescriptor, key) for key in listed[0])


def test_list_shows_visible_tools_and_can_keep_one_category(demo):
    lines = demo.cli("list", "--category", "general").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["odd", "leave"]
    done = demo.cli("list", "--category", "txet", "--json")
    assert done.stdout == "[]\n" and 'did you mean "text"' in done.stderr


def test_options_go_before_or_after_the_command(demo):
    (demo.folder / "tools.toml").rename("other.toml")
    config, profile = ["--config", "other.toml"], ["--profile", "text"]
    for words in ([*config, "manifest", *profile], [*profile, "manifest", *config]):
        assert demo.cli(*words).stdout == "echo: Say it again.\n"


def test_the_views_go_on_without_a_file_and_say_so(demo):
    os.remove("tools.toml")
    done = demo.cli("manifest")
    assert (done.returncode, done.stdout) == (0, "echo: Say it again.\nodd\nleave\n")
    assert "no tools.toml" in done.stderr
    assert demo.cli("check").returncode == 2
    assert demo.cli("manifest", env={"TOOLCRIB_CONFIG": "tools.toml"}).returncode == 2


def test_check_warns_of_a_skipped_plugin_and_strict_fails(demo):
    demo.write("tools.toml", '[plugins.demo]\nonly = ["echo", "debug"]')
    demo.install("broken", "raise SystemExit(0)")
    done = demo.cli("check")
    assert done.stdout == "tools.toml: 2 tools (1 hidden) from 1 plugin, 1 warning\n"
    assert "toolcrib-broken" in done.stderr and "Traceback" not in done.stderr
    assert (done.returncode, demo.cli("check", "--strict").returncode) == (0, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "--config", "bad.toml"], "bad.toml:2"),
        (["list", "--config", "gone.toml"], "gone.toml"),
        (["list", "--config", "."], "not a file"),
        (["list", "--profile", "txet"], '"text"'),
        (["list", "--profile", ""], "empty"),
        (["call", "echo", "hello"], "key=value"),
        (["call", "echo", "text=a", "text=b"], "twice"),
        (["init"], "exists already"),
        (["init", "--config", "no/such.toml"], "cannot be written"),
    ],
)
def test_a_mistake_gets_a_message_and_exits_with_2(demo, words, message):
    demo.write("bad.toml", "[plugins.demo]\nvisible = false")
    done = demo.cli(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("redirection", [">&-", "1</dev/null"])
def test_output_that_cannot_be_written_gets_a_message(demo, redirection):
    command = ["sh", "-c", f'"$0" -m toolcrib manifest {redirection}', sys.executable]
    done = subprocess.run(command, env=demo.environment(), capture_output=True, text=True)
    assert done.returncode == 1 and "toolcrib: " in done.stderr and "Traceback" not in done.stderr


def test_init_turns_on_what_is_shipped_and_imports_no_other_plugin(project):
    for name, opt_in in (("auto", False), ("asked", True)):
        project.install(name, "open('imported', 'w').close()", opt_in=opt_in)
    assert project.cli("init").returncode == 0
    assert not os.path.exists("imported")
    lines = (project.folder / "tools.toml").read_text().splitlines()
    assert {"[plugins.system]", "# [plugins.auto]", "# [plugins.asked]"} <= set(lines)
    done = project.cli("call", "system_info", "section=os", "--auto-approve")
    assert list(json.loads(done.stdout)) == ["os"]
