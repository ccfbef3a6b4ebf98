import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from support.wheels import REPOSITORY, toolcrib_wheel, uv  # noqa: F401

HERE = Path(__file__).parent
NOBODY = 65534


class User(NamedTuple):
    python: str
    uid: int | None = None  # None is whoever runs the tests


@contextmanager
def scratch_folder():
    """Only its owner may enter pytest's own."""
    with tempfile.TemporaryDirectory(prefix="toolcrib-test-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder).resolve()


@pytest.fixture(scope="session")
def python_for_anyone(toolcrib_wheel):  # noqa: F811
    """The tests' own Python may lie in root's home."""
    with scratch_folder() as folder:
        uv("venv", "--python", "/usr/bin/python3", "venv", cwd=folder)
        options = ("--link-mode", "copy", "--constraint", REPOSITORY / "requirements.lock")
        options += ("--compile-bytecode",)
        uv("pip", "install", "--python", "venv", *options, f"{toolcrib_wheel}[shell]", cwd=folder)
        yield str(folder / "venv/bin/python")


@pytest.fixture(scope="module", params=["root", "ordinary"])
def user(request):
    if os.geteuid() != 0:
        if request.param == "root":
            pytest.skip("the tests are not run as root")
    elif request.param == "ordinary":
        return User(request.getfixturevalue("python_for_anyone"), NOBODY)
    return User(sys.executable)


class Host:
    """A host in a process of its own. Its user owns every file, so only the sandbox can refuse."""

    secret = "known-to-the-host-alone"

    def __init__(self, root, user, surface, confined):
        self.root, self.user, self.surface, self.confined = root, user, surface, confined
        self.workspace, self.home = root / "project", root / "home"
        for name in ("project/.env", "project/notes.txt", "home/.ssh/id_rsa", "other/notes.txt"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text("as it was")
        shutil.copy(HERE / "probe.py", self.workspace)
        shutil.copy(HERE / "host.py", root)
        self.configure("tools.toml", 120)
        self.own(root, *root.rglob("*"))
        ids = {"user": user.uid, "group": user.uid, "extra_groups": []} if user.uid else {}
        self.process = subprocess.Popen(
            [user.python, "-I", "-B", root / "host.py"],
            cwd=self.workspace,
            env={"PATH": os.environ["PATH"], "HOME": str(self.home), "HOST_SECRET": self.secret},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **ids,
        )

    def own(self, *paths):
        for path in paths if self.user.uid else ():
            os.chown(path, self.user.uid, self.user.uid)

    def configure(self, name, seconds):
        if self.surface == "shell":
            text = f"[sandbox]\nunconfined = {json.dumps(not self.confined)}\n[plugins.shell]\n"
        else:
            text = f'[plugins.probe]\nmodule = "probe.py"\nisolate = {json.dumps(self.confined)}\n'
            text += f"[plugins.probe.tools.attempt]\ntimeout = {seconds}\n"
        (self.workspace / name).write_text(text)
        return name

    def send(self, action, *arguments, seconds=None):
        file = self.configure(f"{seconds}.toml", seconds) if seconds else "tools.toml"
        if self.surface == "shell":
            words = [self.user.python, "probe.py", json.dumps([action, arguments], default=str)]
            call = "shell", {"command": shlex.join(words), "timeout": int((seconds or 120) * 1000)}
        else:
            call = "attempt", {"action": action, "arguments": arguments}
        print(json.dumps([file, *call], default=str), file=self.process.stdin, flush=True)

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def attempt(self, action, *arguments):
        self.send(action, *arguments)
        result = self.receive()
        assert result["kind"] is None, result
        return json.loads(result["data"]["stdout"] if self.surface == "shell" else result["data"])


@pytest.fixture(scope="module", params=["shell", "plugin"])
def surface(request):
    return request.param


@pytest.fixture(scope="module", params=[True, False], ids=["confined", "sandbox_off"])
def confined(request):
    return request.param


def running_host(*settings):
    with scratch_folder() as root:
        made = Host(root, *settings)
        with made.process:
            try:
                yield made
            finally:
                made.process.kill()


@pytest.fixture(scope="module")
def host(user, surface, confined):
    yield from running_host(user, surface, confined)


@pytest.fixture
def host_to_kill(user, surface, confined):
    yield from running_host(user, surface, confined)
