"""`toolcrib call`."""

from __future__ import annotations

import json
import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from toolcrib._base.features import feature_hooks, part
from toolcrib._base.text import escape_controls, listing, quote
from toolcrib._base.values import MAX_ARGUMENT_BYTES, NotJson, OverLimit, PlainCopier, parse_json
from toolcrib._cli import completion
from toolcrib._cli.session import Session, with_session
from toolcrib._cli.streams import say, write_json, write_text
from toolcrib._config.config import Config, newer_than

if TYPE_CHECKING:
    from toolcrib._base.caller import Caller
    from toolcrib._base.results import ToolResult
    from toolcrib._catalog.call import ToolCall
    from toolcrib._catalog.descriptor import ToolDescriptor
    from toolcrib._execute.executor import Executor


@click.command()
@click.argument("name", shell_complete=completion.callable_tools)
@click.argument("arguments", nargs=-1, metavar="[JSON | key=value...]")
@click.option("--auto-approve", is_flag=True, help="Do not ask.")
@click.option("--as-host", is_flag=True, help="Reach hidden tools too, and do not ask.")
@click.option("--dry-run", is_flag=True, help="Say whether it would run or ask, and do neither.")
@click.option("--caller", metavar="ID", help="Call as this caller.")
@click.option("--group", "groups", metavar="G", multiple=True, help="A group of the caller's.")
@click.option("--state", metavar="JSON", help="The call's state.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@with_session
def call(
    session: Session,
    name: str,
    arguments: tuple[str, ...],
    auto_approve: bool,
    as_host: bool,
    dry_run: bool,
    caller: str | None,
    groups: tuple[str, ...],
    state: str | None,
    as_json: bool,
) -> int:
    """Call a tool, as a model would.

    Give the arguments as one JSON object, as key=value pairs, or as - for JSON on standard input.
    """
    from toolcrib._execute.executor import Executor

    def approve(call: ToolCall) -> bool:
        if threading.current_thread() is not threading.main_thread():  # as for an inner call
            return ask(call)
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return ask(call)
        finally:
            signal.signal(signal.SIGINT, handler)

    can_ask = sys.stdin and sys.stdin.isatty() and arguments != ("-",)
    sent = _read_arguments(arguments)
    who, given_state = _read_caller(caller, groups), _read_state(state)
    catalog = session.catalog()
    executor = Executor(
        catalog,
        approve=approve if can_ask else None,
        auto_approve=auto_approve,
        ask=(lambda question: part("call.ask")(question)) if can_ask else None,
    )
    with executor:
        if (tool := catalog.get(name)) and tool.metadata.get("needs_sandbox"):
            _close_on_interrupt(executor)
        view = view_of_groups(session, executor, groups)
        result = view.for_caller(who).call(
            name,
            _typed(sent, tool) if tool and isinstance(sent, dict) else sent,
            state=given_state,
            as_host=as_host,
            on_progress=_show_progress,
            dry_run=dry_run,
        )
    if as_json:
        write_json(session.out, _as_json(result))
    elif result.success:
        write_text(session.out, result.content)
    else:
        say(result.content, wrap=False)
    if "approval_id" in result.metadata and result.error:
        say("The request ends with this command. Make the call through `toolcrib serve --http`.")
    elif result.error and result.error.kind == "approval_required":
        advice = "." if auto_approve or as_host else ": pass --auto-approve to run it."
        say(f"There is no terminal to ask at{advice}")
    if "result_id" in result.metadata and not any(e._origin.shared.store for e in catalog):
        say("With no store, the kept result ends with this command. --json shows the whole data.")
    if tool and name not in view.catalog:
        say(f"Under [serve.groups], no profile of {listing(groups)} has this tool.")
    elif result.error and result.error.kind == "unknown_tool":
        _say_where_to_look(session)
    return 0 if result.success else 1


def view_of_groups(session: Session, executor: Executor, groups: tuple[str, ...]) -> Executor:
    """What the server gives these groups. In a file that has none, they only matter to rules."""
    if not groups or session.on_defaults:
        return executor
    config = Config(session.source)
    for _, view_of in feature_hooks("view_of_groups", config.features):
        executor = view_of(config, executor, groups)
    return executor


def _close_on_interrupt(executor: Executor) -> None:
    """Ctrl-C ends a running command, whose output so far is the result. A second one aborts."""

    def close(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=executor.close, daemon=True).start()

    signal.signal(signal.SIGINT, close)


def _say_where_to_look(session: Session) -> None:
    """The result speaks to a model, to which a hidden tool must look like none."""
    lock = f", and {newer_than(session.lock)}" if session.has_lock else ""
    say(f"`toolcrib explain` says why a tool is not offered{lock}.")


def _read_arguments(words: tuple[str, ...]) -> Any:
    """Values stay text: the tool's schema decides whether `5` is a number."""
    if words == ("-",):
        if sys.stdin is None:
            raise click.UsageError("standard input is closed")
        return sys.stdin.buffer.read(MAX_ARGUMENT_BYTES + 1)
    if len(words) == 1 and (words[0].lstrip().startswith(("{", "[")) or words[0] in ("", "null")):
        return words[0]
    pairs = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key and equals):
            raise click.UsageError(f"{quote(word)} is neither a JSON object nor key=value")
        if key in pairs:
            raise click.UsageError(f"{quote(key)} is given twice; a list is written key='[1, 2]'")
        pairs[key] = value
    return pairs


def _typed(pairs: dict[str, str], tool: ToolDescriptor) -> dict[str, Any]:
    """The pairs, with JSON read where a parameter takes both text and other values.

    The executor reads it only where text does not fit, so `false` would reach the tool as a word.
    """
    from toolcrib._schema.validator import Validator
    from toolcrib._schema.walk import UNIONS, SchemaError

    typed: dict[str, Any] = dict(pairs)
    with suppress(SchemaError):  # the call reports it
        validator = Validator(tool.parameters)
        root = validator.root
        parts = [*(branch for keyword in UNIONS for branch in root.get(keyword, ())), root]
        named = {key: node for each in parts for key, node in validator.properties(each).items()}
        for key, text in pairs.items():
            node = named[key] if key in named else validator.member_schemas(root, key)[0]
            types = set(validator.types(node))
            if not types or ("string" in types and types - {"string", "null"}):
                with suppress(NotJson, OverLimit):
                    if validator.accepts(node, value := PlainCopier().copy(parse_json(text))):
                        typed[key] = value
    return typed


def _read_caller(id: str | None, groups: tuple[str, ...]) -> Caller | None:
    from toolcrib._base.caller import Caller

    if id == "" or (groups and id is None):
        raise click.UsageError("a caller needs an id: pass --caller ID")
    return None if id is None else Caller(id, groups)


def _read_state(text: str | None) -> Any:
    try:
        return None if text is None else PlainCopier().copy(parse_json(text))
    except (NotJson, OverLimit) as error:
        raise click.UsageError(f"--state takes JSON: {error}") from None


def ask(call: ToolCall) -> bool:
    """Shows all that will run, with nothing that a terminal would obey or hide."""
    arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False)
    plugin = quote(call.descriptor.plugin)
    say(f"{call.name} (plugin {plugin}) will run with:\n{arguments}", wrap=False)
    if call.reason:
        say(f"Why you are asked: {call.reason}", wrap=False)
    print("Run it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _show_progress(done: float, total: float | None, message: str | None) -> None:
    if sys.stderr.isatty():
        amount = f"{done:g}" if total is None else f"{done:g}/{total:g}"
        say(f"[{amount}] {escape_controls(message or '')}")


def _as_json(result: ToolResult) -> dict[str, Any]:
    from base64 import b64encode

    from toolcrib._base.results import RELAYED, File

    return {
        "content": result.content,
        "data": result.data,
        "attachments": [
            {"media_type": each.media_type, "data": b64encode(each.data).decode()}
            | ({"name": each.name} if isinstance(each, File) else {})
            for each in result.attachments
        ],
        "metadata": {key: value for key, value in result.metadata.items() if key != RELAYED},
        "error": result.error and vars(result.error),
        "success": result.success,
        "is_error": result.is_error,
    }
