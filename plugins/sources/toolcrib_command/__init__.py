"""The `command` plugin: programs as tools, each described by a table and run in the sandbox."""

import json
import os
import re
from typing import Any, NoReturn

from toolcrib import Context, ToolError, ToolResult, hookimpl, tool
from toolcrib.sandbox import Completed
from toolcrib_command.filling import fill
from toolcrib_command.settings import Command, Settings
from toolcrib_command.template import object_schema

_KEPT = 4 << 20  # bytes of each output
_QUOTED = 4_000  # characters of an output in a failure
_NOT_STARTED = re.compile(rb"bwrap: execvp .*: (.*)\n")
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class _Tools(list[Any]):
    toolcrib_warnings: list[str]


@hookimpl
def toolcrib_tools(settings: Settings) -> list[Any]:
    tools = _Tools(_as_tool(name, command) for name, command in settings.tools.items())
    tools.toolcrib_warnings = [
        f'tool "{name}" cannot run, because "{command.argv[0]}" is not an executable file'
        for name, command in settings.tools.items()
        if os.path.isabs(command.program)
        and not (os.path.isfile(command.program) and os.access(command.program, os.X_OK))
    ]
    return tools


def _as_tool(name: str, command: Command) -> Any:
    def run(arguments: dict[str, Any], ctx: Context) -> ToolResult:
        words, text = fill(command.line, command.params, arguments)
        done = ctx.sandbox.run([command.program, *words], input=text, keep=_KEPT)
        return _result_of(done, command)

    return tool(
        run,
        name=name,
        description=command.description,
        category="command",
        read_only=command.read_only,
        metadata={"needs_sandbox": True},
        parameters=object_schema(command.params),
        raw=True,
        # The program stays as it was written, so that the lock holds in any folder.
        fingerprint=command.model_dump(
            include={"argv", "stdin", "output", "ok_exit_codes"}, exclude_defaults=True
        ),
    )


def _result_of(done: Completed, command: Command) -> ToolResult:
    """Raises `ToolError` unless the command ended well, with the output that its table names."""
    if done.stopped:
        raise _failure(f"the command was stopped: {done.stopped}", _said(done), done)
    # This comes first, because the sandbox then exits with 1, which the table may take for success.
    if done.exit_code and not done.stdout and (found := _NOT_STARTED.fullmatch(done.stderr)):
        raise ToolError(
            f'the program "{command.argv[0]}" cannot be started ({_as_text(found[1])}); the '
            "operator must install it, or add its folder to readable under [sandbox]",
            kind="unavailable",
        )
    if done.exit_code not in command.ok_exit_codes:
        raise _failure(f"the command exited with code {done.exit_code}", _said(done), done)
    text = _as_text(done.stdout)
    if command.output == "text":
        return ToolResult(text, text)
    if len(done.stdout) > _KEPT:
        reason = f"the command ran, but its JSON is over the limit of {_KEPT >> 20} MiB"
        raise _failure(f"{reason}; ask for less", "", done)
    try:
        data = json.loads(text, parse_constant=_refuse) if text.strip() else None
    except (ValueError, RecursionError) as error:
        several = str(error).startswith("Extra data")
        cause = "is more than one JSON value" if several else "is not JSON"
        raise _failure(f"the command ran, but its output {cause}", _excerpt(text), done) from None
    return ToolResult(text, data)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _as_text(output: bytes) -> str:
    """The output, or a line that describes it if it is binary."""
    text = output.decode(errors="replace")
    nuls, undecoded = text.count("\0"), text.count("\ufffd") - output.count("\ufffd".encode())
    was_cut = len(output) > _KEPT
    if (nuls and undecoded and not was_cut) or nuls + undecoded > max(len(text) / 3, 1):
        size = f"more than {_KEPT:,}" if was_cut else f"{len(output):,}"
        return f"[{size} bytes of binary output, which cannot be shown as text]"
    return text


def _said(done: Completed) -> str:
    """Standard error, or else standard output, where some programs report their failures."""
    return _excerpt(_as_text(done.stderr)) or _excerpt(_as_text(done.stdout))


def _excerpt(text: str) -> str:
    """The start and the end, where causes stand, without colours and redrawn lines."""
    lines = _COLOURS.sub("", text).split("\n")
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).strip()
    if len(text) <= _QUOTED:
        return text
    head, tail = text[: _QUOTED // 4], text[-_QUOTED * 3 // 4 :]
    return f"{head}\n[... {len(text) - _QUOTED:,} characters cut ...]\n{tail}"


def _failure(reason: str, quoted: str, done: Completed) -> ToolError:
    text = f"{reason}\n{quoted}" if quoted else reason
    data = {"exit_code": done.exit_code}
    return ToolError(text, kind="timeout" if done.timed_out else "failed", data=data)
