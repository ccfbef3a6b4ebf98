"""`diff` reads both sides from files and from git, and runs nothing."""

import shutil

import pytest

from support.project import WEATHER
from support.repository import commit, differences, git, kinds, lock

FILE = "[catalog]\ndiscover = false\n[plugins.weather]\n"
LOOSER = {("approval", "looser")}


@pytest.fixture
def weather(project):
    project.install("weather", WEATHER)
    project.write("tools.toml", FILE)
    lock(project)
    return project


def failure(project, *arguments):
    done = project.cli("diff", *arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def test_the_repository_cannot_make_git_run_anything(weather):
    weather.write(".gitattributes", "* filter=own diff=own\n")
    commit(weather.folder)
    mark = weather.root / "ran"
    for key in ("filter.own.clean", "filter.own.smudge", "diff.own.textconv", "core.fsmonitor"):
        git(weather.folder, "config", key, f"touch {mark}; cat")
    git(weather.folder, "config", "pager.cat-file", f"touch {mark}")
    weather.write("tools.toml", FILE + 'approval = "never"')
    assert kinds(differences(weather)) == LOOSER
    assert "is no commit" in failure(weather, ":tools.lock")
    assert "is no commit" in failure(weather, "--", f"--output={mark}")
    assert not mark.exists()


def test_a_partial_clone_fetches_nothing(weather):
    commit(weather.folder)
    weather.write("tools.toml", FILE + "timeout = 5")
    commit(weather.folder)
    git(weather.folder, "config", "uploadpack.allowFilter", "true")
    git(weather.root, "clone", "--filter=blob:none", weather.folder.as_uri(), "clone")
    mark = weather.root / "ran"
    git(weather.root / "clone", "config", "remote.origin.uploadpack", f"touch {mark}; false")
    assert "HEAD~1" in failure(weather, "--config", "../clone/tools.toml", "HEAD~1")
    assert not mark.exists()


def test_what_a_file_extends_is_read_at_the_revision(weather):
    weather.write("../shared/real.toml", FILE)
    (weather.root / "shared/base.toml").symlink_to("real.toml")
    weather.write("../shared/old.toml", "[sandbox]\nworkspace = 'gone'\n")
    weather.write("tools.toml", 'extends = ["../shared/base.toml", "../shared/old.toml"]')
    commit(weather.root)
    assert weather.cli("diff").stdout == "Nothing differs from HEAD.\n"
    (weather.root / "shared/old.toml").unlink()
    weather.write("../shared/real.toml", FILE + 'approval = "never"')
    weather.write(
        "tools.toml", 'extends = "../shared/base.toml"\nsandbox.workspace = "../shared/gone"'
    )
    assert kinds(differences(weather)) == LOOSER


def test_a_file_in_a_submodule_is_read_at_its_commit(weather):
    module = weather.write("team/base.toml", FILE).parent
    commit(module)
    weather.write("tools.toml", 'extends = "team/base.toml"')
    commit(weather.folder)
    weather.write("team/base.toml", FILE + 'approval = "never"')
    commit(module)
    assert kinds(differences(weather)) == LOOSER


def test_a_file_outside_the_repository_is_said_to_be_unseen(weather):
    weather.write("../base.toml", FILE)
    weather.write("tools.toml", 'extends = "../base.toml"')
    commit(weather.folder)
    done = weather.cli("diff")
    assert (done.returncode, "../base.toml is outside the repository" in done.stderr) == (0, True)


def test_a_file_that_the_base_lacks_is_all_new(weather):
    git(weather.folder, "init")
    git(weather.folder, "commit", "--allow-empty", "-m", "Nothing")
    (gain,) = differences(weather)["access"]
    assert (gain["after"], sorted(gain["tools"])) == ("asks", ["alerts", "debug_dump", "forecast"])


def test_a_file_cannot_stand_in_for_a_revision(weather):
    commit(weather.folder)
    weather.write("tools.toml", FILE + 'approval = "never"')
    shutil.copy("tools.toml", "HEAD")
    shutil.copy("tools.lock", "HEAD.lock")
    assert kinds(differences(weather, "HEAD")) == LOOSER


def test_errors_name_the_side_and_the_fix(weather):
    assert "cannot read the revision" in failure(weather)
    assert "other.toml: no such file" in failure(weather, "other.toml")
    assert "not both" in failure(weather, "--json", "--markdown")
    (weather.folder / "tools.lock").unlink()
    commit(weather.folder)
    assert failure(weather).startswith("tools.lock: no such file")
    lock(weather)
    assert failure(weather).startswith("at HEAD: tools.lock: no such file")
    assert '"nowhere" is no commit' in failure(weather, "nowhere")
    weather.write("tools.toml", FILE + "isolate = true")
    assert "tools.toml:3" in (said := failure(weather)) and "toolcrib lock" in said


def test_a_revision_may_be_a_search_or_a_tag(weather):
    commit(weather.folder)
    git(weather.folder, "tag", "--annotate", "v1", "-m", "One")
    weather.write("tools.toml", FILE + 'approval = "never"')
    for name in (":/A change", "v1"):
        assert kinds(differences(weather, name)) == LOOSER
    assert "is no commit" in failure(weather, ":/no such words")
