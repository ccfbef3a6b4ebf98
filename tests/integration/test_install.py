"""Installed outside the checkout, with no extras."""

import json
import zipfile

from support import wheels

toolcrib_wheel = wheels.toolcrib_wheel


def check_first_steps(new):
    assert str(new.venv) in new.python("-c", "import toolcrib; print(toolcrib.__file__)").stdout
    assert new.python("-c", "import apprise", check=False).returncode == 1
    new.cli("init")
    assert "system_info" in new.cli("list").stdout
    assert "memory" in new.cli("call", "system_info", "--auto-approve").stdout.lower()
    assert json.loads(new.cli("call", "system_info", "--auto-approve", "--json").stdout)["data"]


def test_from_the_wheel(tmp_path, toolcrib_wheel):
    check_first_steps(wheels.NewEnvironment(tmp_path, toolcrib_wheel))


def test_from_a_git_url(tmp_path):
    source = wheels.copy_tree(tmp_path / "repository")
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "--message", "All")):
        wheels.run(*git, *command, cwd=source)
    check_first_steps(wheels.NewEnvironment(tmp_path, f"toolcrib @ git+{source.as_uri()}"))


def test_the_wheel_holds_only_its_own_packages_each_typed(toolcrib_wheel):
    with zipfile.ZipFile(toolcrib_wheel) as wheel:
        files = wheel.namelist()
    packages = {name.partition("/")[0] for name in files if ".dist-info/" not in name}
    assert {"toolcrib", "toolcrib_system"} <= packages
    assert all(each.startswith("toolcrib") and f"{each}/py.typed" in files for each in packages)
