"""`shell`."""

from typing import Annotated

from pydantic import Field

from toolcrib import Context, ToolError, ToolResult, tool
from toolcrib.sandbox import Completed, Sandbox
from toolcrib_shell.hints import hint

# The kernel takes 128 KiB for one argument. A longer script goes in by standard input, which
# bash reads to its end before the script starts.
_LONGEST_ARGUMENT = 100_000
_FROM_INPUT = 'eval -- "$(cat)" </dev/null'

# The executor keeps the head and the tail of long content. Standard error must not fill that tail,
# or the end of standard output, where a summary stands, is lost.
_STDERR_BESIDE_STDOUT = 16_000


@tool(category="shell", metadata={"needs_sandbox": True})
def shell(
    ctx: Context,
    command: Annotated[str, Field(min_length=1)],
    timeout: Annotated[int, Field(gt=0, le=2**31 - 1)] = 120_000,
    cwd: str | None = None,
) -> ToolResult:
    """Run a bash command in the workspace, and return its output.

    Each call is a new shell with empty standard input. Background processes end with it.
    It runs in a sandbox: write only in the workspace, or in /tmp, which is emptied each call.
    .git is read-only, so use the git tools. The network is off unless the operator turns it on.

    Args:
        command: A command line, or a script of several lines.
        timeout: Milliseconds, after which the command is ended.
        cwd: A folder in the workspace to start in.
    """
    # Imported here, so that the plugin can load and say that the extra is missing.
    from toolcrib_shell.blocked import refuse_blocked

    script = _encoded(command)
    sandbox = ctx.sandbox
    refuse_blocked(command, sandbox.blocked_commands)
    line, input = (_FROM_INPUT, script) if len(script) > _LONGEST_ARGUMENT else (command, None)
    argv = ["bash", "-c", "--", line]
    return _result(sandbox.run(argv, cwd=cwd, input=input, timeout=timeout / 1000), sandbox, cwd)


def _encoded(command: str) -> bytes:
    if "\0" in command:
        raise ToolError("a command cannot hold a NUL character", kind="invalid_arguments")
    try:
        return command.encode()
    except UnicodeEncodeError:
        raise ToolError("the command is not valid Unicode", kind="invalid_arguments") from None


def _result(done: Completed, sandbox: Sandbox, cwd: str | None) -> ToolResult:
    stdout, stderr = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    data = {
        "exit_code": done.exit_code,
        "stdout": stdout,
        "stderr": stderr,
        "timed_out": done.timed_out,
    }
    shown = _cut(stderr, _STDERR_BESIDE_STDOUT) if stdout else stderr
    output = _lines(stdout, shown and f"[stderr]\n{shown}")
    if done.stopped:
        reason = _lines(f"the command was stopped: {done.stopped}", output)
        raise ToolError(reason, kind="timeout" if done.timed_out else "failed", data=data)
    if done.exit_code:
        output = _lines(output, hint(sandbox, stderr, cwd))
        raise ToolError(_lines(f"the command exited with code {done.exit_code}", output), data=data)
    return ToolResult(output or "(no output)", data)


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[... the middle is cut ...]\n{text[-most // 2 :]}"


def _lines(first: str, second: str) -> str:
    return first.removesuffix("\n") + "\n" + second if first and second else first + second
