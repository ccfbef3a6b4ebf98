"""Warnings and notes about the tools of a catalogue. None of them is run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from toolcrib._base.collector import collector_paused
from toolcrib._base.features import built_in
from toolcrib._base.text import escape_controls, quote
from toolcrib._catalog.catalog import ToolCatalog
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._catalog.formats import NAMES, Note, notes_on
from toolcrib._config.layer import toml_key
from toolcrib_review import descriptions
from toolcrib_review.finding import Finding
from toolcrib_review.review import features_say

BYTES_PER_TOKEN = 4
# How many tools each MCP client takes, from all of its servers, before it refuses or warns.
_CLIENTS = {"Cursor": 80, "Windsurf": 100, "VS Code": 128}
_MOST_TOKENS = 32_000  # a quarter of a common context window
_NOTE_CODES: dict[str, str] = {"refused": "not-strict", "lost": "schema-changed"}


def tokens(tool: ToolDescriptor) -> tuple[int, int]:
    """For its name and description, and for its parameters as compact JSON."""
    return _tokens(f"{tool.name} {tool.description}"), _tokens(descriptions.schema_text(tool))


def _tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def findings(catalog: ToolCatalog, formats: Sequence[str] = NAMES) -> Iterator[Finding]:
    """Of the visible tools. The weightiest come last, where a long list ends on a terminal."""
    tools = catalog.visible_descriptors()
    named = {each.name: each for each in tools}
    with collector_paused():
        notes = provider_notes(tools, formats, strict=True)
    for note, providers in notes.items():
        if note.tool is not None:
            text = note_text(note, providers)
            yield Finding(_NOTE_CODES.get(note.kind), text, [named[note.tool]])
    yield from descriptions.near_identical(tools)
    for tool in filter(descriptions.is_empty, tools):
        yield Finding("empty-description", _undescribed(tool), [tool])
    for tool in tools:
        if (advice := tool._declared.deprecated) is not None:
            text = f"tool {quote(tool.name)} is deprecated" + (f": {advice}" if advice else "")
            yield Finding("deprecated", escape_controls(text), [tool])
    yield from descriptions.hidden_but_named(catalog)
    for tool in tools:
        for text in descriptions.invisible(tool):
            yield Finding("invisible-characters", text, [tool])
    yield from descriptions.invisible_in_instructions(catalog)
    yield from features_say("tool_warnings", catalog)  # of hidden tools too: the host calls them
    for note, providers in notes.items():
        if note.tool is None:
            yield Finding("too-many-tools", note_text(note, providers), tools)
    yield from _too_large(tools, "mcp" in formats)


def provider_notes(
    tools: Sequence[ToolDescriptor], formats: Sequence[str], strict: bool
) -> dict[Note, list[str]]:
    """Each note once, with the providers that it holds for."""
    found: dict[Note, dict[str, None]] = {}
    for name in formats:
        if name in NAMES and built_in("formats", name) is None:  # its feature is absent
            continue
        for note in notes_on(name, tools, strict):
            found.setdefault(note, {})[name] = None
    return {note: list(found[note]) for note in sorted(found, key=lambda note: note.tool or "")}


def note_text(note: Note, providers: Sequence[str]) -> str:
    return f"{note} ({', '.join(providers)})"


def _undescribed(tool: ToolDescriptor) -> str:
    table = toml_key(("plugins", tool.plugin, "tools", tool.declared_name))
    return f"tool {quote(tool.name)} has an empty description; give one in [{table}]"


def _too_large(tools: Sequence[ToolDescriptor], for_clients: bool) -> Iterator[Finding]:
    over = [f"{name} ({most})" for name, most in _CLIENTS.items() if len(tools) > most]
    if over and for_clients:
        text = (
            f"{len(tools):,} tools are more than these MCP clients take: {', '.join(over)}; "
            "serve a profile, or with --search"
        )
        yield Finding("too-many-tools", text, tools)
    cost = sum(sum(tokens(each)) for each in tools)
    if cost > _MOST_TOKENS:
        text = (
            f"the tools take about {round(cost, -3):,} tokens of every request; "
            "`toolcrib report` shows which cost most"
        )
        yield Finding("prompt-cost", text, tools)
