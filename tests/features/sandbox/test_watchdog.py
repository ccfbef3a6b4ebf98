"""Only a command's own processes count towards its limits."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

# Bubblewrap has a root of its own and the host's /proc only for a moment. This makes it last.
WRAPPER = """#!/bin/bash
for word; do [ "$word" = --proc ] && words+=(--ro-bind /proc) || words+=("$word"); done
exec {} "${{words[@]}}"
"""


@pytest.fixture
def box(sandbox):
    """A sandbox whose limit is less than this process alone holds."""
    return lambda: sandbox("max_memory_mb = 16")


def test_commands_that_start_side_by_side_are_not_ended_for_the_hosts_memory(box):
    run = box().run
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: run(["true"]).stopped, range(32))) == {None}


def test_the_hosts_processes_are_never_counted(box, tmp_path_factory, monkeypatch):
    wrapper = tmp_path_factory.mktemp("bin") / "bwrap"
    wrapper.write_text(WRAPPER.format(shutil.which("bwrap")))
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    done = box().run(["sh", "-c", f"test -d /proc/{os.getpid()} && sleep 0.5"])
    assert (done.exit_code, done.stopped) == (0, None)
