import json
import os

import pytest

LINES = "".join(f"line {n}\n" for n in range(20))
EVERY_CALL = {
    "status": {},
    "stage": {"paths": ["."]},
    "unstage": {"paths": ["."]},
    "commit": {"message": "m"},
    "diff": {},
    "history": {},
}


def paths(entries):
    return [each["path"] for each in entries]


def test_declarations(repo):
    assert [each.name for each in repo.catalog] == [f"git_{name}" for name in EVERY_CALL]
    reading = [each.name for each in repo.catalog if each.read_only]
    assert reading == ["git_status", "git_diff", "git_history"]
    assert all(each.category == "git" and each.metadata["needs_sandbox"] for each in repo.catalog)


def test_from_no_commit_to_the_first(repo):
    repo.write({"a": "one\n", "d/b": "two\n"})
    status = repo.ok("status")
    assert status.content == "On branch main, with no commit yet.\nUntracked:\n  a\n  d/"
    assert repo.ok("history").data == {"commits": [], "more": False}
    assert "nothing is staged" in repo.refusal("commit", message="m")
    assert repo.ok("stage", paths=[str(repo.folder)]).data["staged"] == ["a", "d/b"]
    assert repo.ok("unstage", paths=["d/"]).data["unstaged"] == ["d/b"]
    assert "+one" in repo.ok("diff", staged=True).content
    made = repo.ok("commit", message="First\n\n# Why").data
    assert made["id"] == repo.git("rev-parse", "HEAD").strip()
    assert (made["subject"], made["body"], made["parents"]) == ("First", "# Why", [])
    assert repo.git("log", "--format=%an %ce") == "Tést User user@example.com\n"
    assert repo.git("ls-files") == "a\n"


def test_no_repository_even_below_one(repo):
    repo.write({"inner/a": ""})
    repo.serve(repo.folder / "inner")
    for name, arguments in EVERY_CALL.items():
        assert "not a git repository" in repo.refusal(name, **arguments)
    assert os.listdir(repo.folder) == ["a"]


def test_a_linked_worktree(repo):
    repo.commit({"a": "one\n"})
    repo.git("worktree", "add", "-b", "side", linked := repo.project.root / "linked")
    repo.serve(linked)
    repo.write({"a": "two\n"})
    assert "+two" in repo.ok("diff").content
    repo.ok("stage", paths=["a"])
    assert repo.ok("commit", message="Two").data["branch"] == "side"
    assert repo.ok("status").data["clean"]
    assert len(repo.ok("history", path="a").data["commits"]) == 2


@pytest.mark.parametrize(
    "name", ["--all", ":(top)x", ":!x", "*", " a 'b\" ", "é/ü", "a\nb\tc", "a\\b", "f" * 40]
)
def test_a_name_is_data(repo, name):
    repo.commit({name: "one\n", "x": "one\n"})
    repo.commit({"x": "two\n"})
    repo.write({name: "two\n", "x": "three\n"})
    assert paths(repo.ok("diff", paths=[name]).data["files"]) == [name]
    assert len(repo.ok("stage", paths=[name]).content.splitlines()) == 2
    assert repo.staged() == paths(repo.ok("status").data["staged"]) == [name]
    assert paths(repo.ok("history", path=name).data["commits"]) == [name]
    repo.git("add", "x")
    repo.ok("unstage", paths=[name])
    assert repo.staged() == ["x"]


def test_bytes_that_are_not_utf8(repo):
    repo.write({os.fsdecode(b"caf\xe9"): b"caf\xe9\n"})
    assert repo.ok("stage", paths=["."]).data["staged"] == ["caf\\xe9"]
    for result in (repo.ok("diff", staged=True), repo.ok("commit", message="m")):
        json.dumps([result.content, result.data], ensure_ascii=False).encode()


def test_a_message_is_data(repo):
    for message in ("--amend", ":/x", "$(touch made) 'é\""):
        repo.write({"a": message})
        repo.git("add", "a")
        assert repo.ok("commit", message=message).data["subject"] == message
    assert repo.git("rev-list", "--count", "HEAD") == "3\n"
    for message in (" \n", "a\0b"):
        assert "a message cannot" in repo.refusal("commit", message=message)


def test_a_revision_is_data(repo):
    repo.commit({"a": "one\n"}, "First")
    repo.commit({"a": "two\n"})
    assert "-one\n+two" in repo.ok("diff", revision="HEAD~1").content
    assert len(repo.ok("history", revision="HEAD~1").data["commits"]) == 1
    for revision in ("--output=made", "-p", ":/First", ":a", "HEAD:a", "^HEAD", "HEAD~..HEAD", ""):
        for name in ("diff", "history"):
            assert "names no commit" in repo.refusal(name, revision=revision)


def test_a_bad_path_changes_nothing(repo):
    repo.write({"a": "", ".gitignore": "*.log\n", "x.log": ""})
    (repo.folder / "out").symlink_to(repo.project.site)
    for path in ("../x", "..", "/etc/passwd", "out/x", f"{repo.folder}-other/x"):
        assert "outside the workspace" in repo.refusal("stage", paths=["a", path])
        assert "outside the workspace" in repo.refusal("history", path=path)
    for path, why in {"b": "no file", "x.log": "ignored", "": "empty", "a\0": "NUL"}.items():
        assert why in repo.refusal("stage", paths=["a", path])
    assert "no file" in repo.refusal("unstage", paths=["b"])
    assert repo.staged() == []
    assert repo.ok("stage", paths=["out"]).data["staged"] == ["out"]


def test_files_and_folders_that_swap_places(repo):
    repo.commit({"a": "1", "b/c": "2", "d/e": "3", "gone": "4"})
    repo.git("rm", "-rq", ".")
    repo.git("reset", "-q")
    repo.write({"a/x": "5", "b": "6"})
    (repo.folder / "d").symlink_to("a")
    repo.ok("stage", paths=["."])
    assert repo.git("ls-files").split() == ["a/x", "b", "d"]


def test_renames(repo):
    repo.commit({"old": LINES}, "Add")
    repo.commit({"other": ""}, "Other")
    (repo.folder / "old").rename(repo.folder / "new")
    repo.ok("stage", paths=["old", "new"])
    assert "renamed: old -> new" in repo.ok("status").content
    assert repo.ok("diff", staged=True).data["files"][0]["old_path"] == "old"
    assert repo.ok("unstage", paths=["new"]).data["unstaged"] == ["new", "old"]
    repo.commit({}, "Move")
    commits = repo.ok("history", path="new").data["commits"]
    assert [(each["subject"], each["path"]) for each in commits] == [
        ("Move", "new"),
        ("Add", "old"),
    ]
    assert repo.ok("history", path="new", skip=1).data["commits"] == commits[1:]
    page = repo.ok("history", limit=1, skip=1).data
    assert (page["commits"][0]["subject"], page["more"]) == ("Other", True)


def test_a_conflict(repo):
    repo.commit({"a": "base\n"})
    repo.git("switch", "-qc", "side")
    repo.commit({"a": "theirs\n"})
    repo.git("switch", "-q", "main")
    repo.git("branch", "-qu", "side")
    repo.commit({"a": "ours\n"})
    repo.git("merge", "side", check=False)
    repo.ok("unstage", paths=["."])
    status = repo.ok("status")
    assert "1 ahead of side and 1 behind.\nConflicts:\n  both modified: a" in status.content
    diff = repo.ok("diff")
    assert "+<<<<<<<" in diff.content
    assert [(each["path"], each["added"]) for each in diff.data["files"]] == [("a", 4)]
    assert "conflicts" in repo.refusal("commit", message="Merge")
    repo.write({"a": "ours\n"})
    repo.ok("stage", paths=["a"])
    assert len(repo.ok("commit", message="Merge").data["parents"]) == 2


def test_binary_files_and_huge_diffs(repo):
    repo.write({"big": LINES * 20_000, "binary": b"\0\xff" * 9})
    repo.write({f"many/{n}": "" for n in range(1001)})
    assert repo.ok("stage", paths=["."]).data["count"] == 1003
    assert "... and 3 more" in repo.ok("status").content
    diff = repo.ok("diff", staged=True, paths=["big", "binary"])
    assert diff.data["truncated"]
    assert len(diff.content) < 50_000
    assert diff.content.endswith("big (+400000 -0)\n  binary (binary)")


def test_identity(repo, monkeypatch):
    repo.write({"a": ""})
    repo.git("add", "a")
    (repo.home / ".gitconfig").write_text("")
    assert "git config --global user.name" in repo.refusal("commit", message="m")
    (repo.home / ".gitconfig").write_text('[includeIf "gitdir:repository/"]\npath = more\n')
    (repo.home / "more").write_text("[user]\nname = Included\nemail = global@example.com\n")
    repo.git("config", "user.email", "local@example.com")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Variable")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "@1000000000 +0000")
    repo.ok("commit", message="m")
    assert repo.git("log", "--format=%an %at %cn %ce").split() == (
        ["Variable", "1000000000", "Included", "local@example.com"]
    )


@pytest.mark.parametrize("file", [".config/git/ignore", "named"])
def test_the_users_ignore_file_and_line_ends(repo, file):
    (repo.home / ".config/git").mkdir(parents=True)
    (repo.home / file).write_text("*.swp\n")
    if file == "named":
        repo.git("config", "--global", "core.excludesFile", "~/named")
    repo.git("config", "--global", "core.autocrlf", "input")
    repo.write({"a": "one\r\n", "a.swp": ""})
    assert repo.ok("stage", paths=["."]).data["staged"] == ["a"]
    assert repo.git("show", ":a") == "one\n"
