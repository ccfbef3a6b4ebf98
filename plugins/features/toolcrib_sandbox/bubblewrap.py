"""Linux: namespaces through bubblewrap, and a seccomp filter.

Bubblewrap reads the whole mount table again for each mount, and takes only 9,000 arguments. So a
long list of masks is mounted by a program of our own, after bubblewrap and before the command.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import re
import resource
import select
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache, partial
from socket import AF_INET, AF_INET6, AF_NETLINK, SOCK_DGRAM, SOCK_RAW
from typing import IO, cast

from toolcrib._base.values import MIB
from toolcrib_sandbox.child import Child, Command, pipe, popen
from toolcrib_sandbox.keys import Confinement
from toolcrib_sandbox.mounts import Mounts
from toolcrib_sandbox.policy import FEWER_MASKS, Layout, unavailable

_MOUNTER = os.path.join(os.path.dirname(__file__), "mounter.py")
# If the host is killed, `read` fails and the command never begins. The folder is entered only
# afterwards, since one that was entered before would lie beneath the masks.
_WAIT = 'echo && read _ <"$1" && cd "$2" && unset OLDPWD && shift 2 && exec "$@"'
PROGRAM = "bwrap"
OR_ELSE = "or set unconfined = true under [sandbox], to run with no sandbox"
MISSING = f"bubblewrap is not installed. Install it (apt install bubblewrap), {OR_ELSE}"
# Each option only uncovers the next refusal, so all three are always named.
_CONTAINER = (
    "start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    "--security-opt systempaths=unconfined (for Podman, the last is unmask=ALL)"
)
_UBUNTU = (
    "on Ubuntu 24.04 or later, load an AppArmor profile that gives bwrap the userns permission, "
    "or run sysctl kernel.apparmor_restrict_unprivileged_userns=0 on the host"
)
_ADVICE = {
    "Failed to make / slave|pivot_root": (
        f"AppArmor or seccomp forbids it to mount. In a container, {_CONTAINER}"
    ),
    "Failed to mount tmpfs|Can't mount devpts.*denied": (
        "SELinux or AppArmor forbids it to mount. In a container, add --security-opt "
        f"label=disable for SELinux, and {_CONTAINER}"
    ),
    "Can't mount proc|open /proc/sys/user/|sysctl user.max_user": (
        f"Parts of /proc are hidden or read-only, as they are in a container; {_CONTAINER}"
    ),
    "mount-max": "Raise the sysctl fs.mount-max",
    r"max_\*_namespaces": (
        "Allow unprivileged user namespaces: raise the sysctl user.max_user_namespaces"
    ),
    "namespace|[ug]id map|setgroups|loopback|not permitted": (
        f"Allow unprivileged user namespaces: {_UBUNTU}; on older Debian, run sysctl "
        f"kernel.unprivileged_userns_clone=1. In a container, also {_CONTAINER}"
    ),
    "Unknown option": "Install a newer bubblewrap",
    "Exceeded maximum number of arguments": (
        "Too many paths are protected, such as repositories in the workspace. Choose a smaller "
        "workspace, or name the folder that holds them in masked"
    ),
}
# The system calls that namespaces alone leave dangerous.
_REFUSED = (
    *("io_uring_setup", "io_uring_enter", "io_uring_register"),  # it opens sockets unfiltered
    *("keyctl", "add_key", "request_key"),  # the user's keyrings are in no namespace
    *("bpf", "perf_event_open", "userfaultfd", "open_by_handle_at"),
)


@cache
def _features(program: str) -> str:
    return subprocess.run([program, "--help"], env={}, capture_output=True, text=True).stdout


def start(program: str, command: Command, layout: Layout, rules: Confinement) -> Child:
    try:
        seccomp = compiled_filter()
    except (ImportError, RuntimeError, OSError):
        reason = f"libseccomp is not installed. Install it (apt install libseccomp2), {OR_ELSE}"
        raise unavailable(reason) from None
    features = _features(program)
    with ExitStack() as held, ExitStack() as ours, ExitStack() as gate:
        mounts = Mounts(layout, rules.max_memory_mb * MIB, features, held)
        with ExitStack() as theirs:
            with ExitStack() as written:
                filter_in, filter_out = pipe(theirs, written)
                os.write(filter_out, seccomp)  # it is far smaller than the smallest pipe
            status_in, status_out = pipe(held, theirs)
            wait_in, wait_out = pipe(theirs, gate)
            descriptors = [filter_in, status_out, wait_in, *mounts.descriptors]
            if late := LateMasks(mounts.late, ours, theirs) if mounts.late else None:
                command = late.waiting(command)
                descriptors.append(late.descriptor)
            argv = [
                *(program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
                *["--disable-userns"] * ("--disable-userns" in features),
                *["--share-net"] * rules.network,
                *("--die-with-parent", "--new-session", "--chdir", command.cwd, *mounts.arguments),
                *("--seccomp", filter_in, "--json-status-fd", status_out, "--block-fd", wait_in),
                *(("--sync-fd", late.descriptor) if late else ()),
                *("--", *command.argv),
            ]
            # Bubblewrap gets the clean environment too, or `/proc/1/environ` would show the host's.
            started = popen(command._replace(argv=list(map(str, argv)), cwd="/"), descriptors)
        child = _Namespace(started, rules, held.pop_all(), status_in)
        try:
            first = child.take_hold()
            # Bubblewrap waits for this. Closing is not enough: a fork may hold the pipe too.
            with suppress(BrokenPipeError):
                os.write(wait_out, b"\n")
            gate.close()
            if late:
                late.mount(first, cast(IO[bytes], started.stdout))
        except BaseException:
            child.finish()
            with started:  # closes its pipes
                raise
        return child


class _Namespace(Child):
    """When the first process of a PID namespace ends, the kernel ends all the others."""

    def __init__(
        self, started: subprocess.Popen[bytes], rules: Confinement, held: ExitStack, status: int
    ) -> None:
        super().__init__(started, rules, held)
        self._status = status
        self._reported = b""
        self._first = 0
        # Readable once the process has ended. Unlike an id, it cannot come to mean another.
        self._handle: int | None = None

    def take_hold(self) -> int:
        """Set the limits of the sandbox's first process, and give its id."""
        while b"\n" not in self._reported and (more := os.read(self._status, 4096)):
            self._reported += more
        if found := re.search(rb'"child-pid": (\d+)', self._reported):
            self._first = int(found[1])
            with suppress(ProcessLookupError):  # it has failed already, and will say why
                self._handle = _system_call("pidfd_open", self._first, 0)
                self._held.callback(os.close, self._handle)
                for which, most in _limits(self.rules):
                    hard = resource.getrlimit(which)[1]
                    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
                    resource.prlimit(self._first, which, (most, most))
        return self._first

    def kill(self) -> None:
        if self._handle is None:
            self.popen.kill()
        else:
            with suppress(ProcessLookupError):
                _system_call("pidfd_send_signal", self._handle, signal.SIGKILL, 0, 0)

    def ends_within(self, seconds: float) -> bool:
        self.popen.wait()  # it holds the pipes until it ends, and they have closed
        return True

    def finish(self) -> int:
        self.kill()
        if self._handle is not None:
            waiting = select.poll()
            waiting.register(self._handle)
            waiting.poll(10_000)
        self.popen.wait()
        os.set_blocking(self._status, False)
        with suppress(BlockingIOError):
            self._reported += os.read(self._status, 4096)
        self._handle = None
        return super().finish()

    def start_failure(self, stderr: str) -> str | None:
        if b"exit-code" in self._reported or stderr.startswith("bwrap: execvp"):
            return None
        return explain_failure(stderr)

    def usage(self) -> tuple[int, int]:
        tasks = memory = 0
        with suppress(OSError), ExitStack() as held:
            # The path is followed once, as it leads elsewhere each time bubblewrap changes root.
            inside = os.open(f"/proc/{self._first}/root/proc", os.O_RDONLY)
            held.callback(os.close, inside)
            if os.fstat(inside).st_dev == os.stat("/proc").st_dev:
                return 0, 0  # these are still the host's processes
            opener = partial(os.open, dir_fd=inside)
            for name in filter(str.isdigit, os.listdir(inside)):
                with suppress(OSError), open(f"{name}/status", "rb", opener=opener) as file:
                    found = dict(re.findall(rb"(?m)^(Threads|Rss\w+):\s+(\d+)", file.read()))
                    tasks += int(found.get(b"Threads", 1))
                    memory += 1024 * sum(int(found.get(k, 0)) for k in (b"RssAnon", b"RssShmem"))
        return tasks, memory


def _limits(rules: Confinement) -> list[tuple[int, int]]:
    """These stop one process at once. The totals, and root's processes, need `usage` as well."""
    limits = [(resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, rules.max_memory_mb * MIB)]
    # Before Linux 5.14 this one counts all of the user's processes, also those outside.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14):
        limits.append((resource.RLIMIT_NPROC, rules.max_processes))
    return limits


def explain_failure(stderr: str) -> str:
    """Bubblewrap's own words, and advice where their cause is known."""
    said = f"the sandbox did not start ({stderr.strip()[-300:]})"
    advice = next((text for sign, text in _ADVICE.items() if re.search(sign, stderr)), None)
    return f"{said}. {advice}; {OR_ELSE}" if advice else said


def _system_call(name: str, *arguments: int) -> int:
    """A Python that was built for an old system, such as conda-forge's, lacks `os.pidfd_open`."""
    from pyseccomp import Arch, resolve_syscall

    number = resolve_syscall(Arch.NATIVE, name)
    result: int = _libc().syscall(*map(ctypes.c_long, (number, *arguments)))
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


@cache
def compiled_filter() -> bytes:
    """Raises `RuntimeError` or `OSError` where libseccomp is missing."""
    import pyseccomp as seccomp

    rules, refuse = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.ERRNO(errno.EPERM)
    for name in _REFUSED:
        rules.add_rule(refuse, name)
    # A Unix socket is reached by its path, even on a read-only mount.
    for family in set(range(AF_NETLINK)) - {AF_INET, AF_INET6}:
        rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.EQ, family))
    rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.GT, AF_NETLINK))
    # Event loops need a connected pair. One for datagrams could send to any path.
    for kind in (SOCK_DGRAM, SOCK_RAW):
        rules.add_rule(refuse, "socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, 0xF, kind))
    reader, writer = os.pipe()
    with open(reader, "rb") as exported:
        with open(writer, "wb") as file:
            rules.export_bpf(file)
        return exported.read()


class LateMasks:
    """`theirs` must close once bubblewrap has started, and `ours` after `mount`."""

    def __init__(self, mounts: list[tuple[str, str]], ours: ExitStack, theirs: ExitStack) -> None:
        self._mounts = mounts
        # As `--sync-fd`, this stays with bubblewrap's first process, and no command inherits it.
        self.descriptor, self._begin = pipe(theirs, ours)

    def waiting(self, command: Command) -> Command:
        """The command, held back until `mount` has succeeded."""
        begin = f"/proc/1/fd/{self.descriptor}"
        argv = ["/bin/sh", "-c", _WAIT, "sh", begin, command.cwd, *command.argv]
        return command._replace(argv=argv, cwd="/")

    def mount(self, pid: int, stdout: IO[bytes]) -> None:
        """Mount them in the sandbox that holds this process, and let its command begin."""
        if not stdout.read(1):
            return  # bubblewrap has failed, and will say why
        # Latin-1 carries the bytes of a name, whatever the other program's locale is.
        mounts = [(kind, os.fsencode(path).decode("latin-1")) for kind, path in self._mounts]
        done = subprocess.run(
            [sys.executable, "-I", "-S", _MOUNTER, str(pid)],
            input=json.dumps(mounts).encode(),
            capture_output=True,
            cwd="/",
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise unavailable(f"the masks could not be mounted ({cause}). {FEWER_MASKS}")
        with suppress(BrokenPipeError):
            os.write(self._begin, b"\n")
