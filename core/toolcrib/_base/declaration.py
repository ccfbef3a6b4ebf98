"""What an author declared about one tool: data alone, with no code in it."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from toolcrib._base.frozen import EMPTY, FrozenJson

DEFAULT_CATEGORY = "general"

Visibility = Literal["visible", "hidden"]


class Declaration(NamedTuple):
    name: str
    description: str = ""
    category: str = DEFAULT_CATEGORY
    hidden: bool = False
    read_only: bool = False
    parameters: FrozenJson = EMPTY
    output_schema: FrozenJson | None = None
    metadata: FrozenJson = EMPTY
    # Why the tool cannot be offered. It fails a compile only if the operator keeps the tool.
    error: str | None = None
    # What decides its effect without being in its schema. Only the lock shows it.
    fingerprint: FrozenJson | None = None
    deprecated: str | None = None  # the author's advice, which may be empty
    former_names: tuple[str, ...] = ()
    examples: FrozenJson | None = None  # a list of arguments
    result_hint: str | None = None  # packed by `_schema.hints`
    icons: FrozenJson | None = None  # a list, as MCP has it
    sends_to: tuple[str, ...] = ()  # the parameters that say where something goes
    destructive: bool | None = None


class Traits(NamedTuple):
    """How a field of a `Declaration` is stored, redacted, compared and shown."""

    stored_as: type  # in the lock
    redacted_as: Literal["text", "texts", "json", "parameters", "schema", "items", "hint", None]
    # Whether a change is drift. "if locked": not while the lock lacks the field.
    drifts: Literal["always", "if locked", "never"] = "always"
    # What `diff` calls a change. `explain` shows such a field too. None: they show its effect.
    change: Literal["words", "unclear", None] = None
    is_required: bool = False  # the lock holds it even at its default


# In the lock's order. No model reads former names or a result hint, so these do not drift.
FIELDS = {
    "name": Traits(str, "text", is_required=True),
    "description": Traits(str, "text", is_required=True),
    "category": Traits(str, "text"),
    "hidden": Traits(bool, None),
    "read_only": Traits(bool, None),
    "sends_to": Traits(list, "texts"),
    "destructive": Traits(bool, None),
    "metadata": Traits(dict, "json"),
    "deprecated": Traits(str, "text", "if locked", "words"),
    "former_names": Traits(list, "texts", "never", "unclear"),
    "parameters": Traits(dict, "parameters", is_required=True),
    "output_schema": Traits(dict, "schema"),
    "fingerprint": Traits(object, "json", "if locked", "unclear"),
    "examples": Traits(list, "items", "if locked", "words"),
    "result_hint": Traits(str, "hint", "never"),
    "icons": Traits(list, "items", "if locked", "words"),
}
_READERS: dict[str, Callable[[Any], Any]] = {
    name: tuple if each.redacted_as == "texts" else FrozenJson
    for name, each in FIELDS.items()
    if each.stored_as not in (str, bool)
}


def as_json(declared: Declaration, names: Iterable[str] = FIELDS) -> dict[str, Any]:
    """Its fields as plain data, without those that are at their default."""
    stored = {}
    for name in names:
        value = getattr(declared, name)
        if FIELDS[name].is_required or value != Declaration._field_defaults[name]:
            plain = list(value) if type(value) is tuple else value
            stored[name] = plain.thaw() if isinstance(plain, FrozenJson) else plain
    return stored


def from_json(stored: dict[str, Any]) -> Declaration:
    fields = dict(stored)
    for key in filter(_READERS.__contains__, stored):
        fields[key] = _READERS[key](stored[key])
    return Declaration(**fields)
