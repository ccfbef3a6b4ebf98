import os
import subprocess
from contextlib import ExitStack

import pytest

import toolcrib


class Repository:
    """A repository as the user handles it, and the tools as a model calls them."""

    def __init__(self, project, home, stack):
        self.project, self.home, self._stack = project, home, stack
        self.folder = project.root / "repository"
        self.folder.mkdir()
        self.git("init", "-q", "-b", "main")
        self.serve(self.folder)

    def serve(self, folder, more=""):
        self.folder = folder
        self.catalog = self.project.compile(
            f'[catalog]\ndiscover = false\n[plugins.git]\n[sandbox]\nworkspace = "{folder}"\n{more}'
        )
        executor = toolcrib.Executor(self.catalog, auto_approve=True)
        self._executor = self._stack.enter_context(executor)

    def git(self, *words, check=True):
        done = subprocess.run(["git", *words], cwd=self.folder, capture_output=True, check=check)
        return os.fsdecode(done.stdout)

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def staged(self):
        return self.git("diff", "--cached", "--name-only", "--no-renames", "-z").split("\0")[:-1]

    def call(self, name, /, **arguments):
        return self._executor.call(f"git_{name}", arguments)

    def ok(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert result.success, result.content
        return result

    def refusal(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert result.is_error, result.content
        return result.content


@pytest.fixture
def repo(project, monkeypatch):
    for name in [each for each in os.environ if each.startswith(("GIT_", "XDG_", "EMAIL"))]:
        monkeypatch.delenv(name)
    home = project.root / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Tést User\nemail = user@example.com\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with ExitStack() as stack:
        yield Repository(project, home, stack)
