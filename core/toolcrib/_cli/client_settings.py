"""`init --from`: an MCP client's JSON settings as tables, with variables for its secrets."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from toolcrib._base.errors import CompileError
from toolcrib._base.files import read_text
from toolcrib._base.text import escape_controls, quote, well_formed
from toolcrib._base.values import MIB
from toolcrib._cli.secret_parts import SCHEME, names_secret, secret_parts
from toolcrib._config.layer import toml_key
from toolcrib._schema.refs import free_name

_HARMLESS = re.compile(
    r"(?i)|true|false|yes|no|on|off|\d{1,6}|debug|info|warn(ing)?|error|production|development"
    r"|utf-8|application/json|(~|\.{0,2}|[a-z]:)[/\\][\w ./\\:@-]*"
)
_PLACEHOLDER = re.compile(r"\$\{(?:(?:env|input):)?([\w.-]+)(:-[^}]*)?\}")
_CARRIED = {"command", "args", "env", "cwd", "url", "serverUrl", "httpUrl", "headers"}


class Servers:
    """`tables` is the TOML, and `notes` what the operator must still do."""

    def __init__(self, file: str, taken: Iterable[str]) -> None:
        self._taken = {"host", *taken}
        self._folder = os.path.dirname(os.path.abspath(file))
        self._variables: dict[str, tuple[str | None, str]] = {}  # each with its value and its place
        self._server = ""
        self.notes: list[str] = []
        self.tables = [self._table(file, *each) for each in _read(file).items()]
        if self._variables:
            lines = (f"\n  {name}: {place}" for name, (_, place) in self._variables.items())
            self.notes.append(f"Set these variables, to the values in {file}:{''.join(lines)}")
        if self.tables:
            self.notes.append(
                "Secrets in commands, arguments and URLs are found by guess: "
                "read the new file before you commit it."
            )

    def _table(self, file: str, given: str, server: Any) -> str:
        self._server = given
        if problem := _problem(server):
            raise CompileError(f"{file}: server {quote(given)} {problem}")
        name = free_name(f"{given}_mcp" if given in self._taken else given, self._taken)
        self._taken.add(name)
        lines = [f"[{toml_key(('plugins', well_formed(name)))}]", 'use = "mcp"']
        if server.get("type") == "sse":
            self.notes.append(
                f"Server {quote(given)} is off: its transport, SSE, is not supported."
            )
        if (
            server.get("disabled") is True
            or server.get("enabled") is False
            or server.get("type") == "sse"
        ):
            lines.append("enabled = false")
        if others := server.keys() - _CARRIED - {"type", "disabled", "enabled"}:
            self.notes.append(
                f"Server {quote(given)}: not carried over: {', '.join(sorted(others))}"
            )
        lines += (
            f"settings.{key} = {_toml(value)}" for key, value in self._settings(server).items()
        )
        return "\n".join(lines) + "\n"

    def _settings(self, server: dict[str, Any]) -> dict[str, Any]:
        if not server.get("command"):
            url = server.get("url") or server.get("serverUrl") or server["httpUrl"]
            headers = {k: self._header(k, str(v)) for k, v in (server.get("headers") or {}).items()}
            return {
                "url": self._argument(url, "", "url"),
                **({"headers": headers} if headers else {}),
            }
        words = [_text(each) for each in server.get("args") or ()]
        found = {
            "command": self._argument(server["command"], "", "command"),
            "args": [
                self._argument(w, b, "args") for b, w in zip(["", *words], words, strict=False)
            ],
            "env": {
                k: self._value(k, k, _text(v), "env") for k, v in (server.get("env") or {}).items()
            },
            "cwd": self._kept(str(server.get("cwd") or "")),
        }
        return {key: value for key, value in found.items() if value}

    def _header(self, name: str, value: str) -> str:
        scheme = SCHEME.match(value)
        start, judged = (scheme.end(), "token") if scheme else (0, name)
        stem = f"{self._server}_{judged}"
        return value[:start] + self._value(judged, stem, value[start:], f"header {name}")

    def _value(self, name: str, stem: str, value: str, where: str) -> str:
        """A value in `env` or `headers` is a secret unless it is plainly none."""
        if names_secret(name):
            return self._secret(stem, value, where)
        if _HARMLESS.fullmatch(_PLACEHOLDER.sub("", value)):
            return self._argument(value, "", where)  # what starts as a path may be a command
        return self._variable(stem, value, where)

    def _secret(self, stem: str, value: str, where: str) -> str:
        defaults = "".join(each[2:] for _, each in _PLACEHOLDER.findall(value))
        is_elsewhere = _PLACEHOLDER.search(value) and not defaults
        if not value or (is_elsewhere and _HARMLESS.fullmatch(_PLACEHOLDER.sub("", value))):
            return self._kept(value)
        return self._variable(stem, value, where)

    def _argument(self, text: str, before: str, where: str) -> str:
        pieces, done = [], 0
        for start, end, name, is_variable in secret_parts(text, before):
            for each in _PLACEHOLDER.finditer(text):  # half a placeholder would mean nothing
                if each.start() < end and start < each.end():
                    start, end = min(start, each.start()), max(end, each.end())
            if end <= done:
                continue
            stem, value = f"{self._server}_{name}", text[max(start, done) : end]
            pieces.append(self._kept(text[done:start]))
            pieces.append(
                self._value(name, stem, value, where)
                if is_variable
                else self._secret(stem, value, where)
            )
            done = end
        return "".join(pieces) + self._kept(text[done:])

    def _kept(self, text: str) -> str:
        """The text as it is, with the client's own placeholders in toolcrib's spelling."""

        def translate(found: re.Match[str]) -> str:
            if found[1] is None:
                return "$${"
            if found[1] == "workspaceFolder":
                return re.sub(r"[/\\]\.(vscode|cursor)$", "", self._folder)
            name = (
                "HOME" if found[1] == "userHome" else re.sub(r"\W", "_", found[1], flags=re.ASCII)
            )
            if found[0].startswith("${input:"):
                return self._variable(name, None, "the client asked for it")
            return f"${{{name}{found[2] or ''}}}"

        return re.sub(rf"{_PLACEHOLDER.pattern}|\$\{{", translate, text)

    def _variable(self, stem: str, value: str | None, where: str) -> str:
        def spelt(text: str) -> str:
            return re.sub(r"^(?=\d|$)", "MCP_", re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_"))

        name = spelt(stem)
        # Two servers may give one name different values, and PATH is the host's own.
        if self._variables.get(name, (value,))[0] != value or name in ("PATH", "HOME"):
            name = free_name(spelt(f"{self._server}_{name}"), self._variables)
        self._variables.setdefault(name, (value, f"server {quote(self._server)}, {where}"))
        return f"${{{name}}}"


def _read(file: str) -> dict[str, Any]:
    import json5

    try:
        data = json5.loads(read_text(file, file, 16 * MIB))
    except CompileError:
        raise
    except (ValueError, RecursionError) as error:
        raise CompileError(
            f"{file}: not valid JSON: {str(error).replace('<string>:', 'line ')}"
        ) from None
    for holder in (data, data.get("mcp")) if isinstance(data, dict) else ():
        for key in ("mcpServers", "servers"):
            if isinstance(holder, dict) and isinstance(holder.get(key), dict):
                return dict(holder[key])
    raise CompileError(f'{file}: it has no "mcpServers" object, and no "servers"')


def _problem(server: Any) -> str | None:
    if not isinstance(server, dict):
        return "is not a JSON object"
    for key in _CARRIED & server.keys():
        kind = {"args": list, "env": dict, "headers": dict}.get(key, str)
        if server[key] is not None and not isinstance(server[key], kind):
            return f"has a {quote(key)} of the wrong type"
    named = any(server.get(key) for key in ("command", "url", "serverUrl", "httpUrl"))
    return None if named else 'has neither "command" nor "url"'


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else quote(value, MIB)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_key((k,))} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return quote(value, 16 * MIB).replace("\x7f", escape_controls("\x7f"))
