import os
import threading

import pytest


def attempts(call, path):
    return [
        call("read", path=path),
        call("write", path=path, content="x"),
        call("write", path=path, content="x", mode="append"),
        call("edit", path=path, old="secret", new="x"),
        call("list", path=path),
        call("search", path=path, pattern="."),
    ]


@pytest.fixture
def outside(project):
    folder = project.root / "project-other"
    folder.mkdir()
    for name in ("a", "hidden-name"):
        (folder / name).write_text("secret")
    yield folder
    kept = {each.name: each.read_text() for each in folder.iterdir()}
    assert kept == {"a": "secret", "hidden-name": "secret"}


@pytest.mark.parametrize("path", ["../project-other/a", "{}/a", "link", "up/a", "up/b/c", "broken"])
def test_paths_that_lead_out(call, outside, path):
    os.symlink(outside / "a", "link")
    os.symlink(outside, "up")
    os.symlink(outside / "new", "broken")
    assert {each.error.kind for each in attempts(call, path.format(outside))} == {"denied"}
    assert call("search", pattern="secret").content == "No matches."


def test_a_link_swapped_in_during_the_call(call, put, outside):
    put("d/a", b"plain")
    os.symlink(outside, "link")
    stop = threading.Event()

    def swap():
        while not stop.is_set():
            for name in ("d", "link"):
                os.rename(name, "way")
                stop.wait(0.0002)
                os.rename("way", name)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        for _ in range(60):
            results = [
                call("read", path="way/a"),
                call("edit", path="way/hidden-name", old="secret", new="x"),
                call("list", depth=2),
                call("search", pattern="secret", path="way"),
            ]
            assert "secret" not in results[0].content + results[3].content
            assert results[1].is_error and "hidden-name" not in results[2].content
    finally:
        stop.set()
        swapper.join()


@pytest.mark.parametrize("path", ["tools.toml", "tools.lock", ".git/config", ".git/hooks/x", "via"])
def test_protected_files(call, put, project, path):
    config = put(".git/config", b"[core]\n")
    os.symlink("tools.toml", "via")
    for mode in ("overwrite", "append"):
        assert "protected" in call("write", path=path, content="x", mode=mode).error.reason
    assert "protected" in call("edit", path=path, old="[", new="x").error.reason
    assert config.read_bytes() == b"[core]\n" and not os.path.exists("tools.lock")
    assert (project.folder / "tools.toml").read_text() == "[plugins.files]"


def test_masked_files(call, put):
    for name in (".env", "d/.env.local", ".ssh/notes"):
        put(name, b"secret")
        assert {each.error.kind for each in attempts(call, name)} == {"denied"}
    os.symlink(".env", "alias")
    assert call("read", path="alias").error.kind == "denied"
    for result in (
        call("list", depth=5),
        call("search", pattern="*", by_name=True, include_ignored=True),
        call("search", pattern=".", include_ignored=True),
    ):
        assert "tools.toml" in result.content
        assert not any(word in repr(result) for word in ("secret", ".env", ".ssh", "notes"))


@pytest.mark.parametrize("name", ["-rf", "--help/-", "a b/é 'q\" $(x)", "[a]*", "./~"])
def test_names_are_data(call, name):
    assert call("write", path=name, content="--one").success
    assert call("edit", path=name, old="one", new="two").success
    assert call("read", path=name).data["text"] == "--two"
    assert call("search", pattern="--two").content == f"{name}:1:--two"
    assert name in [each["path"] for each in call("list", depth=2).data["entries"]]


@pytest.mark.parametrize(("link", "target"), [(".env", "config/dev"), ("a/.aws", "../config")])
def test_what_a_linked_secret_points_to(call, put, link, target):
    file = put("config/dev", b"secret")
    put("a/other", b"")
    assert call("read", path="config/dev").success
    os.symlink(target, link)
    assert {each.error.kind for each in attempts(call, "config/dev")} == {"denied"}
    assert call("search", pattern="secret").content == "No matches."
    assert file.read_bytes() == b"secret"


def test_read_only_modes_hold_for_root_too(call, put):
    file = put("d/a", b"old")
    file.chmod(0o444)
    assert "read-only" in call("write", path="d/a", content="x").error.reason
    assert "read-only" in call("edit", path="d/a", old="old", new="x").error.reason
    file.parent.chmod(0o555)
    assert all(call("write", path=path, content="x").is_error for path in ("d/b", "d/e/f"))
    assert file.read_bytes() == b"old" and os.listdir("d") == ["a"]
