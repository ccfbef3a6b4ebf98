"""Real wheels, installed into real new environments.

Import the `toolcrib_wheel` fixture into a test module, or into a `conftest.py`, to use it.
"""

import os
import shutil
import subprocess
import sys
from copy import copy
from pathlib import Path
from textwrap import dedent

import pytest
import tomli

REPOSITORY = Path(__file__).resolve().parents[2]
PROJECT = tomli.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
OLDEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")
_SHIPPED = ("pyproject.toml", "README.md", "LICENSE", "core", "plugins")
# Any of these would let a new environment see the checkout, or a scratch repository the real one.
_LEAKS = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "TOOLCRIB_CONFIG", "GIT_")
# With it, every command would compile anew all that it imports.
_SLOW = ("PYTHONDONTWRITEBYTECODE",)
_shared = {}


def run(*command, cwd, check=True):
    dropped = _LEAKS + _SLOW
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env={name: value for name, value in os.environ.items() if not name.startswith(dropped)},
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=280,
    )
    assert not (check and done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", "--quiet", *arguments, cwd=cwd)


def copy_tree(target):
    """The working files that a build needs. A build in the checkout would litter it."""
    target.mkdir(parents=True)
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in _SHIPPED:
        if (REPOSITORY / name).is_dir():
            shutil.copytree(REPOSITORY / name, target / name, ignore=litter)
        else:
            shutil.copy(REPOSITORY / name, target)
    return target


def build_wheel(source):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", "dist", cwd=source)
    (wheel,) = (source / "dist").glob("*.whl")
    return wheel


def plugin_wheel(folder, name, source, *, version="1.0", group="toolcrib"):
    """The wheel of `toolcrib-NAME`, whose one module is the plugin NAME."""
    home = folder / f"toolcrib-{name}"
    home.mkdir()
    (home / f"toolcrib_{name}.py").write_text(dedent(source), encoding="utf-8")
    (home / "pyproject.toml").write_text(
        dedent(f"""
            [build-system]
            requires = ["setuptools>=77"]
            build-backend = "setuptools.build_meta"
            [project]
            name = "toolcrib-{name}"
            version = "{version}"
            dependencies = ["toolcrib"]
            [project.entry-points."{group}"]
            {name} = "toolcrib_{name}"
        """)
    )
    return build_wheel(home)


class NewEnvironment:
    """A virtual environment with nothing but `requirements`, and an empty folder to work in."""

    def __init__(self, root, *requirements):
        self.venv = root / "venv"
        self.folder = root / "work"
        self.folder.mkdir(parents=True)
        uv("venv", "--python", self._interpreter(), self.venv, cwd=self.folder)
        self.install(*requirements)

    def _interpreter(self):
        return sys.executable

    def install(self, *requirements):
        pinned = ("--constraint", REPOSITORY / "requirements.lock")
        uv("pip", "install", "--python", self.venv, *pinned, *requirements, cwd=self.folder)

    def python(self, *arguments, check=True):
        return run(self.venv / "bin" / "python", *arguments, cwd=self.folder, check=check)

    def cli(self, *arguments, check=True):
        return run(self.venv / "bin" / "toolcrib", *arguments, cwd=self.folder, check=check)


class OldestEnvironment(NewEnvironment):
    """The oldest Python that toolcrib allows, with the oldest of each direct dependency."""

    def _interpreter(self):
        # uv looks on PATH and else downloads one, but it does not look among pyenv's.
        if shutil.which("pyenv"):
            found = run("pyenv", "prefix", OLDEST_PYTHON, cwd=self.folder, check=False)
            if found.returncode == 0:
                return Path(found.stdout.strip(), "bin", "python")
        return OLDEST_PYTHON

    def install(self, *requirements):
        oldest = ("--resolution", "lowest-direct", "--requirement", REPOSITORY / "pyproject.toml")
        uv("pip", "install", "--python", self.venv, *oldest, *requirements, cwd=self.folder)


def shared_environment(kind, tmp_path_factory, wheel):
    """One for each kind in a process, with no extras. A test must install nothing into it."""
    if kind not in _shared:
        _shared[kind] = kind(tmp_path_factory.mktemp(kind.__name__), wheel)
    environment = copy(_shared[kind])
    environment.folder = tmp_path_factory.mktemp("work")
    return environment


@pytest.fixture(scope="session")
def toolcrib_wheel(tmp_path_factory):
    """Built once in a process, however many modules import this fixture."""
    source = tmp_path_factory.getbasetemp() / "toolcrib-source"
    built = next(source.glob("dist/*.whl"), None)
    return built or build_wheel(source if source.exists() else copy_tree(source))
