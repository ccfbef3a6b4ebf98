"""A mask's bare name hides more than its path does."""

import shutil

from support.repository import differences, kinds, lock

TOP = "catalog.discover = false\n[plugins.files]\n[sandbox]\n"


def test_narrowing_a_name_to_one_path_is_looser(project):
    project.write("tools.toml", f'{TOP}masked = ["a.db", "./a.db"]')
    lock(project)
    shutil.copy("tools.toml", "base.toml")
    shutil.copy("tools.lock", "base.lock")
    project.write("tools.toml", f'{TOP}masked = ["./a.db"]')
    assert kinds(differences(project, "base.toml")) == {("sandbox.masked", "looser")}
