"""The command line on a real terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import suppress


def open_terminal(columns=80):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    return ours, theirs


def at_a_terminal(project, typed, *words):
    """The exit code and the screen. `typed` answers a question."""
    ours, theirs = open_terminal()
    with subprocess.Popen(
        [sys.executable, "-m", "toolcrib", *words],
        env=project.environment(PYTHONIOENCODING="utf-8", SIGN="hunter2", COLUMNS=""),
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            while more := os.read(ours, 4096):
                screen += more
                if screen.endswith(b"[y/N] "):
                    os.write(ours, typed)
    os.close(ours)
    return process.returncode, screen.decode().replace("\r\n", "\n")
