"""Whoever can write a server's state can approve calls, so no model may."""

import pytest

import toolcrib


@pytest.mark.parametrize("exists", [True, False])
def test_the_state_folder_is_masked_in_the_workspace(project, shell, monkeypatch, exists):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.folder / "state"))
    if exists:
        project.write("state/toolcrib-state/a.db", "hidden")
    script = (
        "cat state/*/a.db; mv state moved; mkdir -p state/toolcrib-state;"
        "echo x > state/toolcrib-state/b.db; echo ran"
    )
    assert shell("")(script).stdout == b"ran\n"
    with toolcrib.Executor(project.compile("[plugins.files]"), auto_approve=True) as executor:
        written = {"path": "state/toolcrib-state/b.db", "content": "x"}
        assert executor.call("file_write", written).error.kind == "denied"
    kept = [each.name for each in (project.folder / "state/toolcrib-state").iterdir()]
    assert kept == (["a.db"] if exists else [])
