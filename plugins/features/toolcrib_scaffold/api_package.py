"""`new --openapi`: the files and the words of a package that offers one API."""

from __future__ import annotations

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolcrib._base.errors import CompileError
from toolcrib._base.text import counted, escape_controls
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._execute.executor import Executor
from toolcrib_openapi.loading import local_files
from toolcrib_openapi.urls import is_url
from toolcrib_scaffold.api_table import Api, toml_text
from toolcrib_testing.plugin import tool_faults

_URL_FIELD = "    base_url: str  # the document names no server\n"
_SAMPLES = {"string": "x", "integer": 1, "number": 1, "boolean": True, "array": []}


class ApiPackage:
    """`data` is the document's files, `words` fill the templates, and `notes` are printed."""

    def __init__(self, source: str, name: str) -> None:
        if is_url(source):
            raise CompileError(
                "--openapi takes a file, which the package carries; download it first"
            )
        api = Api(source)
        files = local_files(source)
        top = os.path.commonpath([each.parent for each in files])
        places = [each.relative_to(top).as_posix() for each in files]
        places[0] = re.sub(r"(^|/)\.+", r"\1", places[0])  # a build would skip a hidden file
        self.data = {place: file.read_bytes() for place, file in zip(places, files, strict=True)}
        self._check_the_copy(source, api)
        settings, _ = api.settings(name)
        # The checks of `assert_conforms` that only a change to the document would satisfy.
        skipped = sorted({check for check, _ in tool_faults(api.assembly, api.catalog)})
        call = _sample_call(api)
        title = api.outline.title or name
        self.has_call = call is not None
        tool, arguments = call or ("", {})
        self.words = {
            "description": toml_text(f"Tools for language models: {title}"),
            "title": re.sub(r"[\\`*_\[\]<>&#|~$!]", r"\\\g<0>", title),
            "document": _python(places[0]),
            "count": str(len(api.tools)),
            "tools": counted(len(api.tools), "tool"),
            "base_url": _URL_FIELD * api.outline.needs_url,
            "table": "\n".join([*settings, *api.hints(), ""]),
            "auth": _auth_text(api),
            "prefix": name.lower().replace("-", "_"),
            "skip": _python(skipped),
            "tool": _python(tool),
            "arguments": _python(arguments),
        }
        self.notes = ["It carries:" + "".join(f"\n  {escape_controls(each)}" for each in places)]
        self.notes += (f"warning: {each}" for each in api.warnings)
        if skipped:
            self.notes.append(
                f"Its tests skip the checks that the document fails: {', '.join(skipped)}. "
                "Mend the document, and then empty SKIP."
            )

    def _check_the_copy(self, source: str, api: Api) -> None:
        """The files must give the same tools where nothing else is in reach."""
        if len(self.data) == 1:
            return
        home = os.getcwd()
        with TemporaryDirectory() as folder:
            for place, content in self.data.items():
                Path(folder, place).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, place).write_bytes(content)
            os.chdir(folder)
            try:
                copied = [(x.name, x.parameters) for x in Api(next(iter(self.data))).tools]
            except CompileError:
                copied = []
            finally:
                os.chdir(home)
        if copied != [(x.name, x.parameters) for x in api.tools]:
            raise CompileError(
                f"{source} gives other tools once its files are copied\n"
                "  make each $ref a relative path that passes through no symbolic link"
            )


def _auth_text(api: Api) -> str:
    if not api.outline.schemes:
        return "The API has no scheme for `auth`. Send any credential with `settings.headers`."
    return (
        "Each `settings.auth` line is a security scheme of the API. Set the variables of\n"
        "those that you use. A scheme whose variable is not set is left out of the request."
    )


def _sample_call(api: Api) -> tuple[str, Any] | None:
    """A tool and valid arguments for it, which a dry run finds without sending anything."""

    def effort(tool: ToolDescriptor) -> tuple[int, bool]:
        return len(tool.parameters.get("required", ())), not tool.read_only

    with Executor(api.catalog, auto_approve=True) as executor:
        for tool in sorted(api.tools, key=effort):
            arguments = _sample(tool.parameters)
            if executor.call(tool.name, arguments, dry_run=True).success:
                return tool.name, arguments
    return None


def _sample(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return "x"
    if schema.get("enum"):
        return schema["enum"][0]
    if schema.get("type") == "object":
        fields = schema.get("properties", {})
        return {name: _sample(fields.get(name)) for name in schema.get("required", ())}
    return _SAMPLES.get(str(schema.get("type")), "x")


def _python(value: Any) -> str:
    """A literal, with the double quotes that formatters prefer."""
    text = repr(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')
