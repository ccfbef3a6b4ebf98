"""Real wheels, installed into real new environments.

Import the `toolcrib_wheel` fixture into a test module, or into a `conftest.py`, to use it.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
_SHIPPED = ("pyproject.toml", "README.md", "LICENSE", "core", "plugins")
# Any of these would let a new environment see the checkout, or a scratch repository the real one.
_LEAKS = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "TOOLCRIB_CONFIG", "GIT_")


def run(*command, cwd, check=True):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env={name: value for name, value in os.environ.items() if not name.startswith(_LEAKS)},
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
        uv("venv", "--python", sys.executable, self.venv, cwd=self.folder)
        self.install(*requirements)

    def install(self, *requirements):
        pinned = ("--constraint", REPOSITORY / "requirements.lock")
        uv("pip", "install", "--python", self.venv, *pinned, *requirements, cwd=self.folder)

    def python(self, *arguments, check=True):
        return run(self.venv / "bin" / "python", *arguments, cwd=self.folder, check=check)

    def cli(self, *arguments, check=True):
        return run(self.venv / "bin" / "toolcrib", *arguments, cwd=self.folder, check=check)


@pytest.fixture(scope="session")
def toolcrib_wheel(tmp_path_factory):
    """Built once in a process, however many modules import this fixture."""
    source = tmp_path_factory.getbasetemp() / "toolcrib-source"
    built = next(source.glob("dist/*.whl"), None)
    return built or build_wheel(source if source.exists() else copy_tree(source))
