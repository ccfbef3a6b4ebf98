"""Faults in what a model is told of its tools."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from toolcrib._base.text import listing, quote
from toolcrib._base.values import KeyPath, path_text
from toolcrib._catalog.catalog import ToolCatalog, instructions_of
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib_review.finding import Finding
from toolcrib_review.invisible import invisible_in

_ALIKE = 0.85  # of two texts' words, the share that they have in common, in order
_LONGEST = 200  # words that are compared
_MOST_CANDIDATES = 10  # for each rare word, so that the cost stays in line with the size
_ARTICLES = frozenset({"a", "an", "the"})
# A word; or one character, from the scripts on that put no space between words.
_WORD = re.compile(r"[^\W_\u0e00-\U0010ffff]+|[^\W_]")
_CONTROL = re.compile(r"\\[ubfr]")  # as JSON writes any but a tab or a new line
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_TAGS = range(0xE0020, 0xE007F)  # each is an ASCII character that shows as nothing


def alike(texts: Sequence[str]) -> list[list[int]]:
    """Groups of two or more, by position. Each member is much like the first of its group.

    It does not compare each text with every other.
    """
    every = [_stems(text) for text in texts]
    frequency = Counter(word for words in every for word in set(words))
    rank = {word: (count, word) for word, count in frequency.items()}
    groups: dict[tuple[str, ...], list[int]] = {}  # by the words of the first
    leaders: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for position, words in enumerate(every):
        if not words:
            continue
        # Two texts that differ in few words must share one of their rarest.
        distinct = sorted(set(words), key=rank.__getitem__)
        rare = distinct[: int(len(words) * 2 * (1 - _ALIKE) / (2 - _ALIKE)) + 1]
        candidates = {each: None for word in rare for each in leaders[word][-_MOST_CANDIDATES:]}
        leader = words if words in groups else _first_alike(words, list(candidates))
        if leader not in groups:
            for word in rare:
                leaders[word].append(words)
        groups.setdefault(leader, []).append(position)
    return [group for group in groups.values() if len(group) > 1]


def _stems(text: str) -> tuple[str, ...]:
    """Without what tells no two tools apart: case, punctuation, articles and a final s."""
    words = _WORD.findall(text[: _LONGEST * 20].casefold())
    return tuple([word.removesuffix("s") for word in words if word not in _ARTICLES][:_LONGEST])


def _first_alike(words: tuple[str, ...], candidates: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The candidate that is like `words`, or else `words` itself."""
    own = set(words)
    for other in candidates:
        most = 2 * sum(map(own.__contains__, other)) / (len(words) + len(other))
        if most >= _ALIKE and SequenceMatcher(None, words, other, False).ratio() >= _ALIKE:
            return other
    return words


def is_empty(tool: ToolDescriptor) -> bool:
    return not re.search(r"\w", tool.description)


def near_identical(tools: Sequence[ToolDescriptor]) -> Iterator[Finding]:
    for group in alike([each.description for each in tools]):
        names = listing((tools[position].name for position in group), 5)
        first = quote(tools[group[0]].summary, 80)
        text = f"tools {names} have near-identical descriptions: {first}"
        yield Finding("similar-descriptions", text, [tools[position] for position in group])


def schema_text(tool: ToolDescriptor) -> str:
    """Its parameters as compact JSON."""
    if schema_text not in tool._memo:
        tool._memo[schema_text] = _compact(tool.parameters)
    return str(tool._memo[schema_text])


def invisible(tool: ToolDescriptor) -> Iterator[str]:
    """A model reads what a reviewer cannot see. Every text of the schema reaches it too."""
    places = [("its description", tool.description)]
    others = {"output schema": tool.output_schema, "annotations": tool.metadata.get("annotations")}
    texts = {"parameters": schema_text(tool)} | {k: _compact(v) for k, v in others.items() if v}
    for what, written in texts.items():
        if not (written.isascii() and written.isprintable()) or _CONTROL.search(written):
            places += (
                (f"its {what}, at {path_text(path)}", text)
                for path, text in _texts(json.loads(written), ())
                if invisible_in(text)
            )
    for place, text in places:
        if which := _invisible(text):
            yield f"tool {quote(tool.name)} has invisible characters in {place}: {which}"


def invisible_in_instructions(catalog: ToolCatalog) -> Iterator[Finding]:
    for plugin, text in instructions_of(catalog).items():
        if which := _invisible(text):
            said = f"plugin {quote(plugin)} has invisible characters in its instructions: {which}"
            yield Finding("invisible-characters", said, plugin=plugin)


def _invisible(text: str) -> str:
    """Says which invisible characters the text has. It is empty if there are none."""
    found = invisible_in(text)
    spelt = "".join(chr(ord(c) - 0xE0000) for c in found if ord(c) in _TAGS)
    return f"they spell {quote(spelt)}" if spelt else found and _names(found)


def _texts(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Keys too."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(key, (*path, key))
            yield from _texts(item, (*path, key))


def _names(characters: str) -> str:
    from unicodedata import name

    kinds = list(dict.fromkeys(characters))
    names = ", ".join(f"U+{ord(c):04X} {name(c, '').lower()}".rstrip() for c in kinds[:3])
    return names if len(kinds) <= 3 else f"{names} and {len(kinds) - 3} more"


def hidden_but_named(catalog: ToolCatalog) -> Iterator[Finding]:
    """Only names that are no ordinary word, or every "search" in a description would count."""
    hidden = {
        name: each
        for each in catalog
        if each.visibility == "hidden"
        for name in (each.name, each.declared_name)
        if not (name.isalpha() and name in (name.lower(), name.title()))
    }
    visible = catalog.visible_descriptors()
    for each in visible:
        hidden.pop(each.name, None)
    for each in visible if hidden else ():
        text = " ".join([each.description, *(param.description for param in each.params)])
        for name in sorted(hidden.keys() & _words(text) - {param.name for param in each.params}):
            said = f'the description of "{each.name}" names the hidden tool "{hidden[name].name}"'
            yield Finding("names-hidden-tool", said, [each, hidden[name]])
    for plugin, text in instructions_of(visible).items() if hidden else ():
        for name in sorted(hidden.keys() & _words(text)):
            said = f"the instructions of plugin {quote(plugin)} name the hidden tool "
            yield Finding("names-hidden-tool", said + quote(hidden[name].name), plugin=plugin)


def _words(text: str) -> set[str]:
    return {*re.findall(r"[\w-]+", text), *re.findall(r"[\w-]+(?:\.[\w-]+)*", text)}
