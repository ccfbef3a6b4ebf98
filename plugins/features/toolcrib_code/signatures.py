"""Tools as Python functions: the signatures that a model reads, and the stubs for its code."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

from toolcrib._base.text import escape_controls, listing, quote, well_formed
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._schema.refs import expand, free_name
from toolcrib._schema.walk import Schema, SchemaError
from toolcrib_code.annotations import (
    PRELUDE,
    CheckedResults,
    Outline,
    TypedDicts,
    annotation,
    function_names,
    keyword_names,
    literals,
)
from toolcrib_code.source import Usage
from toolcrib_shapes.hints import unpack
from toolcrib_shapes.view import SchemaView

# How many members of objects one signature spells out.
_ARGUMENT_MEMBERS = 100
_RESULT_MEMBERS = 70
_NOTED = ("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum")
_NOTED_TOO = ("exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems")


class Signature(NamedTuple):
    name: str
    description: str
    parameters: dict[str, str]  # the name that the tool takes, by Python keyword
    is_open: bool  # it takes other keywords too, under their own names
    arguments: SchemaView
    result: SchemaView
    is_hint: bool  # the result is only documented to have that shape


def signature_of(tool: ToolDescriptor, name: str) -> Signature:
    """The tool as the function `name`."""
    arguments = _shape(tool.parameters)
    is_described = arguments.said("properties") or arguments.said("additionalProperties")
    is_open = arguments.others is not None or not is_described
    declared, hint, rules = tool.output_schema, tool._declared.result_hint, tool._rules
    if declared is None and hint and rules.output_schema and rules.select is None:
        result = SchemaView.of(unpack(hint) or {})
    else:
        result = _shape(declared or {})
    keywords = keyword_names(arguments.properties)
    return Signature(name, tool.description, keywords, is_open, arguments, result, declared is None)


def _shape(schema: Schema) -> SchemaView:
    try:
        return SchemaView.of(expand(schema))
    except SchemaError:
        return SchemaView.of({})


def shown(signatures: Iterable[Signature]) -> str:
    """The functions with their docstrings, after the types that they use."""
    every = list(signatures)
    types = TypedDicts([each.name for each in every])
    noted: set[str] = set()
    functions = []
    for each in every:
        outline = Outline(types, _ARGUMENT_MEMBERS)
        shapes = {word: each.arguments.properties[name] for word, name in each.parameters.items()}
        kinds = {word: outline.of(shape, word) for word, shape in shapes.items()}
        result = Outline(types, _RESULT_MEMBERS).of(each.result, f"{each.name} result")
        shapes |= {place: shape for place, shape in outline.spelt.items() if place not in noted}
        noted.update(outline.spelt)
        notes = [f"{place}: {note}" for place, shape in shapes.items() if (note := _note(shape))]
        body = _docstring([*each.description.strip().splitlines(), *notes])
        functions.append(f"{_header(each, kinds, result)}\n    {body}")
    return "\n\n".join(filter(None, ["\n".join(types.lines), *functions]))


def stubs(signatures: Iterable[Signature], code: str = "") -> str:
    """The functions for checking `code`, with types only where a mismatch is surely a mistake.

    A parameter takes anything if the code computes its value. What the checker infers for such a
    value is often too wide: `str` for a choice, or `int | str` for a member of a dict.
    """
    every, usage = list(signatures), Usage(code)
    types = TypedDicts([each.name for each in every])
    results = CheckedResults([each.result for each in every], usage, types)
    functions = []
    for each in every:
        kinds = dict.fromkeys(each.parameters, "Any")
        for word, name in each.parameters.items():
            if usage.computes(each.name, word):
                continue
            kinds[word] = annotation(each.arguments.properties[name], lambda *_: "dict[Any, Any]")
            if name not in each.arguments.required:
                kinds[word] += " | None"  # a call takes it for an argument that is left out
        result = results.of(each.result, f"{each.name} result", each.is_hint)
        functions.append(f"{_header(each, kinds, result)} ...")
    return "\n".join([PRELUDE, *types.lines, *functions, ""])


def _header(signature: Signature, kinds: dict[str, str], result: str) -> str:
    parts = ["*"] if kinds else []
    for word, name in signature.parameters.items():
        default = "" if name in signature.arguments.required else " = ..."
        parts.append(f"{word}: {kinds[word]}{default}")
    if signature.is_open:
        parts.append(f"**{free_name('kwargs', kinds)}: Any")
    return f"async def {signature.name}({', '.join(parts)}) -> {result}:"


def _note(shape: SchemaView) -> str:
    """A parameter's description, and what its annotation does not say."""
    facts = [
        f"{keyword} {quote(values[0])}"
        for keyword in (*_NOTED, *_NOTED_TOO)
        if (values := shape.said(keyword)) and values[0] is not None
    ]
    for prefix, part in (("one of", shape), ("each one of", shape.element)):
        kinds = [(kind, values) for kind, values in part.kinds.items() if kind != "null"]
        if unlisted := next((v for kind, v in kinds if v and not literals(kind, v)), None):
            facts.append(f"{prefix} {listing(unlisted)}")
    descriptions = shape.said("description") or shape.element.said("description") or [""]
    words = str(descriptions[0]).split()
    return " ".join([*words, f"({'; '.join(facts)})"] if facts else words)


def _docstring(lines: list[str]) -> str:
    text = "\n    ".join(line for line in lines if line.strip()).replace("\\", "\\\\")
    text = escape_controls(well_formed(text), keep="\n\t").replace('"""', '""\\"')
    return f'"""{text}{" " * text.endswith(chr(34))}"""' if text else "..."


class Functions:
    """A signature is made when it is first needed, so a run costs the same in any catalogue."""

    def __init__(self, catalog: ToolCatalog) -> None:
        self.catalog = catalog
        self.signature = cache(lambda function: signature_of(self._tools[function], function))

    @cached_property
    def _tools(self) -> dict[str, ToolDescriptor]:
        visible = {each.name: each for each in self.catalog.visible_descriptors()}
        return {function: visible[name] for function, name in function_names(visible).items()}

    @cached_property
    def _by_tool(self) -> dict[str, str]:
        return {tool.name: function for function, tool in self._tools.items()}

    def tool(self, function: str) -> ToolDescriptor | None:
        return self._tools.get(function)

    def named_in(self, code: str) -> list[Signature]:
        words = dict.fromkeys(re.findall(r"\w+", code))
        return [self.signature(each) for each in words if each in self._tools]

    def search(self, query: str, limit: int) -> list[Signature]:
        """A function's own name finds it, also where its tool has another."""
        query = tool.name if (tool := self.tool(query.strip())) else query
        found = self.catalog.search(query, limit)
        return [self.signature(self._by_tool[each.name]) for each in found]
