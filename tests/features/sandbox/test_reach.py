"""What a command can read, write, see of the environment and connect to."""

import os
import socket
import sys

import pytest

from toolcrib import ToolError
from toolcrib_sandbox.host import private_system_files

KEY = "-----BEGIN PRIVATE KEY-----\nhidden"
SECRETS = [".env", ".env.local", "deep/er/prod.env", ".envrc", ".netrc", ".ssh/config"]
SECRETS += [".aws/credentials", "id_ed25519", "tls.pem", "tls.key", "node_modules/x/.env"]


@pytest.mark.parametrize("root", [".", "../written", "../read"])
def test_secrets_are_masked_wherever_a_command_can_reach(project, shell, root):
    for name in SECRETS:
        project.write(f"{root}/{name}", KEY)
    for name in (".env.example", "certificate.pem"):
        project.write(f"{root}/{name}", "open\n")
    sh = shell('writable = ["../written"]\nreadable = ["../read"]')
    assert sh(f"grep -rh -e hidden -e open {root}").stdout == b"open\nopen\n"


def test_a_secret_cannot_be_moved_linked_or_overwritten(project, shell):
    secret = project.write("a/.env", "hidden")
    sh = shell()
    sh("mv a/.env one; ln a/.env two; ln -s a/.env three; echo x > a/.env; mv a b")
    assert sh("cat one two three b/.env").stdout == b""
    assert secret.read_text() == "hidden"


def test_a_secret_that_is_added_between_commands(project, shell):
    project.write("a/b/notes", "")
    project.write("a/tls.pem", "as yet a certificate")
    sh = shell()
    sh("sleep 2.1")  # only the listing of a folder that has settled is remembered
    sh("true")
    project.write("a/b/.env", "hidden")
    project.write("a/tls.pem", KEY)
    assert sh("cat a/b/.env a/tls.pem").stdout == b""


def test_what_a_linked_secret_points_to(project, shell):
    project.write("values", "hidden")
    (project.folder / ".env").symlink_to("values")
    assert shell()("cat .env values").stdout == b""


def test_the_operator_masks_paths_patterns_and_the_env_file(project, shell):
    for name in ("private/a", "one.txt", "deep/x.sqlite", "values"):
        project.write(name, "A=hidden")
    masked = 'masked = ["private", "one.txt", "*.sqlite", "absent/file"]'
    sh = shell(masked, top='[catalog]\nenv_file = "values"')
    assert sh("grep -r hidden .; echo ran").stdout == b"ran\n"
    assert not (project.folder / "absent").exists()


def test_readable_unmasks_only_the_very_path(project, shell):
    project.write(".env", "open")
    project.write("a/.env", "hidden")
    assert shell('readable = [".env", "a"]')("cat .env a/.env").stdout == b"open"


def test_further_paths_and_nothing_beside_them(project, shell):
    for name in ("written", "read", "project-other"):
        project.write(f"../{name}/file", name)
    sh = shell('writable = ["../written"]\nreadable = ["../read"]')
    assert sh("cat ../*/file").stdout == b"readwritten"
    script = "for f in ../written ../read ..; do touch $f/new && echo $f; done"
    assert sh(script).stdout == b"../written\n"
    assert sh("for f in / /usr /etc /dev; do [ -w $f ] && echo $f; done").stdout == b""


def test_a_home_is_masked_even_inside_what_is_granted(project, shell, monkeypatch):
    monkeypatch.setenv("HOME", str(project.write("../home/diary", "hidden").parent))
    assert shell('writable = [".."]')("cat ../home/diary; echo ran").stdout == b"ran\n"


def test_what_only_its_owner_may_read_in_etc(project, shell):
    private = project.write("etc/deep/shadow", "")
    private.chmod(0o600)
    project.write("etc/hosts", "").chmod(0o644)
    assert list(private_system_files(str(project.folder / "etc"))) == [str(private)]
    assert shell()("[ -s /etc/passwd ] && ! [ -s /etc/shadow -a -r /etc/shadow ]").exit_code == 0


def test_the_file_methods_do_not_reach_the_system(sandbox):
    with pytest.raises(ToolError, match="outside the workspace"):
        sandbox().resolve("/usr/bin/env")


def test_tmp_is_home_and_new_for_each_command(project, shell):
    sh, name = shell(), f"toolcrib-test-{os.urandom(8).hex()}"
    assert sh(f"touch ~/{name} && ls /tmp/{name}").exit_code == 0
    assert sh(f"ls /tmp/{name}").exit_code != 0
    assert not os.path.exists(f"/tmp/{name}")


def test_only_listed_variables_pass(sandbox, monkeypatch):
    for name in ("LC_PAPER", "TZ", "LANGUAGE", "ONE", "APP_MODE", "ONE_MORE", "API_KEY"):
        monkeypatch.setenv(name, "C")
    done = sandbox('pass_env = ["ONE", "APP_*"]').run(["env"], env={"GIVEN": "1"})
    names = {line.partition("=")[0] for line in done.stdout.decode().splitlines()}
    usual = {name for name in os.environ if name.startswith("LC_")}
    usual |= {"PATH", "HOME", "LANG", "TERM", "PWD", "TZ", "LANGUAGE"}
    assert names == usual | {"ONE", "APP_MODE", "GIVEN"}


def test_network_shares_loopback_but_no_unix_socket(sandbox):
    box = sandbox("network = true")

    def connect(family, address):
        code = f"from socket import *; socket({family}).connect({address!r})"
        return box.run([sys.executable, "-c", code])

    with socket.create_server(("127.0.0.1", 0)) as server:
        assert connect("AF_INET", server.getsockname()).exit_code == 0
    for address in ("socket", f"\0toolcrib-test-{os.urandom(8).hex()}"):
        with socket.create_server(address, family=socket.AF_UNIX):
            assert b"PermissionError" in connect("AF_UNIX", address).stderr


def test_neither_io_uring_nor_a_new_namespace_gets_round_the_filter(sandbox):
    code = "from ctypes import *; c = CDLL(None, use_errno=True); c.syscall(425, 0, 0)\n"
    code += "print(get_errno(), c.unshare(0x10000000))"
    assert sandbox().run([sys.executable, "-c", code]).stdout.split() == [b"1", b"-1"]


def test_an_event_loop_runs(sandbox):
    code = "import asyncio; asyncio.run(asyncio.sleep(0))"
    assert sandbox().run([sys.executable, "-c", code]).exit_code == 0


def test_a_command_has_no_capability_and_no_descriptor_of_the_host(project, shell):
    project.write("a/.env", "")
    sh = shell()
    assert int(sh("grep CapEff /proc/self/status").stdout.split()[1], 16) == 0
    assert sh("ls /proc/$$/fd").stdout.split() == [b"0", b"1", b"2"]
