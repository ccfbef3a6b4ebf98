"""`pin` and `params`: checking them against a tool's schema, and the schema that is left."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import product, starmap
from typing import Any, NamedTuple

from toolcrib._base.environment import references
from toolcrib._base.errors import FAULTS, CompileError, ToolError, describe
from toolcrib._base.frozen import FrozenJson
from toolcrib._base.text import listing, nearest, quote
from toolcrib._base.values import KeyPath, OverLimit, path_text
from toolcrib._compile.narrowings import Said, narrow_schema
from toolcrib._compile.selection import Selected
from toolcrib._config.config import RELOCK, Config
from toolcrib._config.layer import toml_key
from toolcrib._config.rules import Narrowing, Rules
from toolcrib._schema.arguments import Convert, check_pins
from toolcrib._schema.edit import edited, parameter_schemas, renamed
from toolcrib._schema.limits import Limit, with_folders
from toolcrib._schema.refs import is_expanded, thaw_expanded
from toolcrib._schema.validator import is_sound
from toolcrib._schema.walk import Schema, SchemaError

# With no other keyword at its root, what a schema says of one parameter bears on no other.
_FLAT = {"type", "properties", "required", "additionalProperties", "title", "description"}
_NO_WORDS = {"description": ""}
# The last word of a name that is usual for a path.
_PATH = re.compile(
    r"(?:\b|[_-]|(?<=[a-z])(?=[A-Z]))(?i:(?P<file>file(?:name)?)|(?:file)?path|dir|director(?:y|ie)"
    r"|folder|cwd|source|src|destination|dest|dst)s?$"
)


def curate_parameters(
    config: Config, tool: Selected, converter: Callable[[], Convert] | None, earlier: Rules
) -> tuple[FrozenJson, Rules]:
    """The schema that a model sees, and the tool's rules with its pins and narrowings.

    With no `converter` the tool is not live, so the environment is not read either. `earlier` are
    the rules of a file that has curated it before.
    """
    schema: Schema = tool.declared.parameters.thaw()
    try:
        known = parameter_schemas(thaw_expanded(tool.declared.parameters))
        pins, places = _pins(config, tool, known)
        said = _tables(config, tool, known)
        _check_near_misses(config, tool, known, {*said, *pins})
        folders = {
            name: Narrowing(name, within=each.within)
            for each in earlier.params
            if (name := each.name or each.parameter) in known
        }
        shown = schema
        narrowings: tuple[Narrowing, ...] = ()
        # New descriptions alone need no validator, which is slow to import.
        if any(each.table.keys() - {"description"} for name in said for each in said[name]):
            shown, narrowings = narrow_schema(config, tool, schema, said, pins, folders)
        limits = folders | {each.parameter: each for each in narrowings}
        _check(config, tool, schema, pins, places, converter, limits.values())
        descriptions = {
            name: with_folders(each.table.description, limits.get(name, Narrowing(name)))
            for name in said
            for each in said[name]
            if each.table.description is not None
        }
        # Like a pin from the environment, a filled value is not known yet.
        filled = {each.parameter: "${CALLER}" for each in narrowings if each.source}
        shown = edited(shown, pins | filled, descriptions)
        taken = {*known, *earlier.pin.thaw(), *(n.parameter for n in earlier.params if n.source)}
        if names := _new_names(config, tool, said, narrowings, taken):
            shown = renamed(shown, names)
        return FrozenJson(shown), tool.rules._replace(pin=FrozenJson(pins), params=narrowings)
    except Exception as error:
        from toolcrib._schema.drafts import flaw_in

        keys, label = tool.matches[-1].keys, f"tool {quote(tool.declared.name)}"
        if flaw := flaw_in(tool.declared.parameters.thaw()):
            config.complain(keys, f"{label}: its schema {flaw}", RELOCK)
        elif isinstance(error, SchemaError | OverLimit | CompileError):
            config.complain(keys, f"{label}: {error}")
        else:
            raise
    return tool.declared.parameters, tool.rules


class _Outcome(NamedTuple):
    """What some tables made of the parameters that they name."""

    properties: Schema
    required: list[str]
    rules: Rules
    needs_validity: bool  # limits are set only in a schema that is sound as a whole


class SharedTables:
    """Curates the tools that have the same tables, once for all that agree on what those name.

    Only an outcome with no mistake is used again, so a mistake is found in the tool's own schema.
    """

    def __init__(self, config: Config, tool: Selected) -> None:
        self._config = config
        tables = [each for _, table in tool.matches for each in table.params.items()]
        self._names = sorted({name for name, _ in tables})
        self._limited = {name for name, own in tables if own.keys() - {"description"}}
        self._reworded = {n for n, own in tables if "description" in own or "within" in own}
        # A pin or a new name bears on the other parameters, and on the tool's own types.
        self._is_local = not any(table.pin for _, table in tool.matches) and not any(
            own.name or own.from_ for _, own in tables
        )
        self._stems = set(map(_stem, self._names))
        self._confines = any(own.within or own.pattern for _, own in tables)
        self._outcomes: dict[FrozenJson, _Outcome] = {}

    def curate(
        self, tool: Selected, converter: Callable[[], Convert] | None
    ) -> tuple[FrozenJson, Rules]:
        """As `curate_parameters`, for a tool that no file has curated before."""
        config, frozen = self._config, tool.declared.parameters
        schema = frozen.thaw()
        if not (self._is_local and schema.keys() <= _FLAT and is_expanded(frozen)):
            return curate_parameters(config, tool, converter, Rules())
        properties, required = schema.get("properties", {}), schema.get("required", ())
        names = [name for name in self._names if name in properties]
        worded = [n for n in names if n not in self._reworded and _has_words(properties[n])]
        named = {n: properties[n] | _NO_WORDS if n in worded else properties[n] for n in names}
        key = FrozenJson([named, [name in required for name in names]])
        outcome = self._outcomes.get(key)
        if outcome is None or (outcome.needs_validity and not is_sound(schema, frozen)):
            parameters, rules = curate_parameters(config, tool, converter, Rules())
            shown = parameters.thaw()
            if not config.problems and all(_has_words(shown["properties"][n]) for n in worded):
                self._outcomes[key] = _Outcome(
                    {name: shown["properties"][name] for name in names},
                    [name for name in names if name in shown.get("required", ())],
                    rules,
                    not self._limited.isdisjoint(names),
                )
            return parameters, rules
        if self._may_miss(properties, names):
            _check_near_misses(config, tool, properties, names)
        for name, own in outcome.properties.items():
            words = {"description": properties[name]["description"]} if name in worded else None
            properties[name] = own | words if words else own
        kept = [name for name in required if name not in named or name in outcome.required]
        schema["required"] = kept + [name for name in outcome.required if name not in kept]
        if not schema["required"]:
            del schema["required"]
        return FrozenJson(schema), outcome.rules

    def _may_miss(self, properties: Schema, names: list[str]) -> bool:
        """False if no other parameter of a tool that has these `names` can be a near miss."""
        others = properties.keys() - names
        absent = () if names == self._names else {*self._names} - {*names}
        return (
            not self._stems.isdisjoint(map(_stem, others))
            or (self._confines and any(map(_PATH.search, others)))
            or any(starmap(_is_near, product(absent, others)))
        )


def _has_words(schema: Schema | bool) -> bool:
    return isinstance(schema, dict) and isinstance(schema.get("description"), str)


def _pins(
    config: Config, tool: Selected, known: Collection[str]
) -> tuple[dict[str, Any], dict[str, KeyPath]]:
    """The pins as written, the nearest winning for each parameter, and the keys of each."""
    values, places = {}, {}
    for keys, table in tool.matches:
        for name, value in table.pin.items():
            if name in known:
                values[name], places[name] = value, (*keys, "pin", name)
            else:
                _no_such_parameter(config, tool, (*keys, "pin", name), known)
    return values, places


def _tables(config: Config, tool: Selected, known: Collection[str]) -> dict[str, list[Said]]:
    """Each parameter's tables, the nearest last. A pattern's may speak of other tools."""
    said: dict[str, list[Said]] = {}
    for keys, table in tool.matches:
        for name, own in table.params.items():
            if name in known:
                said.setdefault(name, []).append(Said((*keys, "params", name), own))
            elif tool.is_named(keys[-1]):
                _no_such_parameter(config, tool, (*keys, "params", name), known)
    return said


def _check_near_misses(
    config: Config, tool: Selected, known: Schema, mentioned: Collection[str]
) -> None:
    """A pattern's limit on `path` must not pass over a tool's `paths` or `source` in silence."""
    others = [name for name in known if name not in mentioned]
    by_stem = {_stem(name): name for name in reversed(others)}
    for keys, table in tool.matches:
        for name, own in () if tool.is_named(keys[-1]) else table.params.items():
            # Beside the parameter itself, one that is merely alike is another, as `patch` is.
            near = by_stem.get(_stem(name))
            near = near or (None if name in known else nearest(name, others, 0.8))
            missed = [near] if near else []
            if own.within or (own.pattern and "path" in _stem(name)):
                has_one = any(
                    n in known and (e.within or e.pattern) for n, e in table.params.items()
                )
                missed += (e for e in others if e != near and _is_path(e, known[e], has_one))
            if not missed:
                continue
            said = Said((*keys, "params", name), own)
            if said.keys in config.doubtful or not (own.from_ or said.narrowing.has_limits):
                continue
            for near in missed:
                label = f"tool {quote(tool.declared.name)}"
                cause = f"the narrowing of {quote(name)} does not hold for {quote(near)} of {label}"
                key = toml_key(("params", near))
                advice = f"narrow {key} too, or write {key} = {{}} to leave it free"
                config.complain(said.keys, cause, advice)


def _is_path(name: str, schema: Schema | bool, has_confined: bool) -> bool:
    """Beside a confined parameter, `files` are names inside that, as in a repository."""
    if not (word := _PATH.search(name)) or (word["file"] and has_confined):
        return False
    node = schema if isinstance(schema, dict) else {}
    return "enum" not in node and node.get("type") not in ("boolean", "integer", "number")


@lru_cache(16_384)
def _is_near(name: str, other: str) -> bool:
    return bool(nearest(name, [other], 0.8))


@lru_cache(16_384)
def _stem(name: str) -> str:
    """The same for `file_path`, `filePath` and `file_paths`."""
    return name.lower().replace("_", "").replace("-", "").removesuffix("s")


def _no_such_parameter(
    config: Config, tool: Selected, keys: KeyPath, known: Collection[str]
) -> None:
    name = str(keys[-1])
    cause = f"tool {quote(tool.declared.name)} has no parameter {quote(name)}"
    cause = f"the narrowing cannot apply: {cause}" if keys[-2] == "params" else cause
    config.complain(keys, cause, config.hint(name, known) or f"it has {listing(known) or 'none'}")


def _new_names(
    config: Config,
    tool: Selected,
    said: dict[str, list[Said]],
    narrowings: Iterable[Narrowing],
    known: set[str],
) -> dict[str, str]:
    names = {each.parameter: each.name for each in narrowings if each.name}
    taken = known - names.keys()
    for old, new in names.items():
        if new in taken:
            keys = next(each.keys for each in reversed(said[old]) if each.table.name)
            cause = f"tool {quote(tool.declared.name)} would have two parameters named {quote(new)}"
            config.complain((*keys, "name"), cause, "choose another name")
        taken.add(new)
    return names


def _check(
    config: Config,
    tool: Selected,
    schema: Schema,
    pins: dict[str, Any],
    places: dict[str, KeyPath],
    converter: Callable[[], Convert] | None,
    narrowings: Iterable[Narrowing],
) -> None:
    environment = config.environment
    from_environment = {path[0] for path, found in references(pins) if found["name"]}
    skipped = set() if converter else from_environment
    for path, cause in environment.unset(pins) if converter else ():
        config.complain((*places[str(path[0])], *path[1:]), cause)
        skipped.add(path[0])
    ready = environment.expand({k: v for k, v in pins.items() if k not in skipped})
    if not ready:
        return
    mended, mistakes = check_pins(schema, ready)
    for each in narrowings:
        if each.parameter in mended and not mistakes:
            mistakes += Limit(each).mistakes(each.parameter, mended[each.parameter])
    if converter and not mistakes:
        try:
            converter()(mended, mistakes)
        except FAULTS as error:  # an author's own validator
            cause = str(error) if isinstance(error, ToolError) else describe(error)
            cause = f"the pins of tool {quote(tool.declared.name)} cannot be checked: {cause}"
            config.complain(places[next(iter(ready))], environment.scrub(cause))
    for path, reason in mistakes:
        if path[0] in from_environment:
            reason = f"{reason.partition('; got ')[0]}; see {quote(pins[str(path[0])])}"
            path = path[:1]  # the rest may be keys that the value holds
        cause = f"the pin {quote(path_text(path))} of tool {quote(tool.declared.name)} is wrong"
        config.complain(places[str(path[0])], environment.scrub(f"{cause}: {reason}"))
