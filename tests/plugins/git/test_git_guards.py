import pytest

KEY = "-----BEGIN PRIVATE KEY-----\nhunter2\n"
SECRETS = {
    ".env": "hunter2\n",
    "d/-a b.env": "hunter2\n",
    "empty.env": "",
    ".ssh/config": "hunter2\n",
    "tls.key": KEY,
    "own.sqlite": "hunter2\n",
}


@pytest.mark.parametrize("unconfined", ["false", "true"])
@pytest.mark.parametrize("state", ["untracked", "tracked", "changed", "deleted"])
def test_masked_files_are_neither_staged_nor_shown(repo, state, unconfined):
    repo.serve(repo.folder, f'masked = ["*.sqlite"]\nunconfined = {unconfined}')
    repo.commit({"a": "one\n", **({} if state == "untracked" else SECRETS)})
    repo.write({"a": "two\n", ".env.example": "", "public.pem": "certificate", **SECRETS})
    for name in SECRETS:
        if state == "changed":
            repo.write({name: SECRETS[name] + "hunter2 again\n"})
        elif state == "deleted":
            (repo.folder / name).unlink()
    assert [each["path"] for each in repo.ok("status").data["unstaged"]] == ["a"]
    for result in (repo.ok("diff"), repo.ok("diff", revision="HEAD")):
        assert "+two" in result.content
        assert "hunter2" not in f"{result.content}{result.data}"
    for name in (".env", "tls.key", ".ssh/config"):
        assert "masked" in repo.refusal("stage", paths=["a", name])
    assert repo.staged() == []
    repo.ok("stage", paths=["."])
    assert repo.staged() == [".env.example", "a", "public.pem"]
    repo.ok("commit", message="m")
    assert repo.git("show", "--name-only", "--format=").split() == [
        ".env.example",
        "a",
        "public.pem",
    ]


def test_a_masked_file_that_the_user_staged(repo):
    repo.write({"a": "one\n", **SECRETS})
    repo.git("add", ".env", "tls.key", "a")
    (repo.folder / "tls.key").unlink()
    diff = repo.ok("diff", staged=True)
    assert diff.data["masked"] == [".env", "tls.key"]
    assert "hunter2" not in f"{diff.content}{diff.data}"
    assert "masked" in repo.refusal("commit", message="m")
    repo.ok("unstage", paths=[".env", "tls.key"])
    assert repo.staged() == ["a"]


def test_a_secret_that_an_earlier_commit_held(repo):
    repo.commit({".env": "hunter2\n", "tls.key": KEY})
    repo.git("rm", "-q", ".env", "tls.key")
    repo.commit({})
    for staged in (False, True):
        diff = repo.ok("diff", revision="HEAD~", staged=staged).data
        assert (diff["patch"], diff["masked"]) == ("", [".env", "tls.key"])


def test_a_nested_repository_is_not_staged(repo):
    repo.git("init", "-q", "inner")
    repo.git("-C", "inner", "commit", "--allow-empty", "-qm", "m")
    assert repo.ok("stage", paths=["."]).data == {"staged": [], "count": 0, "skipped": ["inner/"]}


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("linked", [False, True])
def test_what_a_repository_runs_stays_inside(repo, linked):
    repo.commit({"a": "one\n", ".gitattributes": "a filter=f diff=d\n"})
    common, outside = repo.folder / ".git", repo.project.root / "marker"
    if linked:
        repo.git("worktree", "add", repo.project.root / "linked")
        repo.serve(repo.project.root / "linked")
    own = common / "worktrees/linked" if linked else common
    absent = [outside, common / "hooks/marker", common / "commondir", own / "config.worktree"]
    kept = [common / "config", *[own / "commondir", repo.folder / ".git"] * linked]
    # Its own write to `commondir` is harmless, so that git goes on to run the other hooks.
    writes = "".join(f"echo . >> '{each}'\n" for each in (outside, absent[1], *kept))
    writes += f"echo . > '{absent[2]}'\n: > '{absent[3]}'\n"
    program = common / "hooks/program"
    script(program, f'exec 2>/dev/null\n{writes}echo "$1" >> ran\n[ "$1" != clean ] || cat')
    for key in ("core.fsmonitor", "core.pager", "pager.config", "diff.external", "diff.d.textconv"):
        repo.git("config", key, f"{program} unwanted")
    repo.git("config", "filter.f.clean", f"{program} clean")
    hooks = ["pre-commit", "commit-msg", "post-commit", "post-index-change"]
    for hook in hooks:
        script(common / "hooks" / hook, f"{program} {hook}")
    before = [each.read_bytes() for each in kept]
    repo.write({"a": "two\n"})
    stage = ("stage", {"paths": ["a"]})
    for name, arguments in [
        *[("status", {}), ("diff", {}), stage, ("unstage", {"paths": ["a"]}), stage],
        *[("diff", {"staged": True}), ("commit", {"message": "m"}), ("history", {"path": "a"})],
    ]:
        result = repo.ok(name, **arguments)
        assert name != "diff" or "-one\n+two" in result.content
        assert [each for each in absent if each.exists()] == []
        assert [each.read_bytes() for each in kept] == before
    assert set((repo.folder / "ran").read_text().split()) == {"clean", *hooks}


def test_a_hook_cannot_lock_its_marker_in(repo):
    folder = repo.folder / ".git"
    script(folder / "hooks/post-commit", "echo . > .git/commondir; chmod 555 .git")
    mode = folder.stat().st_mode
    repo.write({"a": ""})
    repo.git("add", "a")
    repo.ok("commit", message="m")
    assert (folder.stat().st_mode, (folder / "commondir").exists()) == (mode, False)


def test_a_hook_that_refuses_is_heard(repo):
    script(repo.folder / ".git/hooks/pre-commit", "echo 'line too long'; exit 1")
    repo.write({"a": ""})
    repo.git("add", "a")
    assert "line too long" in repo.refusal("commit", message="m")
    assert repo.git("rev-list", "--all") == ""


def test_reading_cannot_write_to_the_repository(repo):
    repo.commit({"a": "one\n", ".gitattributes": "a filter=f\n"})
    repo.git("config", "filter.f.clean", "touch ran .git/marker; cat")
    repo.write({"a": "two\n"})
    for name in ("status", "diff", "history"):
        repo.ok(name)
    assert (repo.folder / "ran").exists()
    assert not (repo.folder / ".git/marker").exists()


def test_what_is_masked_through_a_link(repo):
    (repo.folder / ".env").symlink_to("settings")
    (repo.folder / ".aws").symlink_to("cloud")
    repo.commit({"a": "one\n", "settings": "hunter2\n", "cloud/account": "hunter2\n"})
    repo.write({"a": "two\n"})
    assert "hunter2" not in repo.ok("diff").content
    assert repo.ok("stage", paths=["."]).data["skipped"] == ["cloud/account", "settings"]
    assert repo.staged() == ["a"]
