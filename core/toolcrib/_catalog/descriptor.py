"""Every fact about one tool."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

from toolcrib._base.declaration import Declaration, Visibility
from toolcrib._base.environment import Environment
from toolcrib._base.frozen import FrozenJson
from toolcrib._base.text import split_summary
from toolcrib._base.values import KeyPath
from toolcrib._catalog.source import Origin
from toolcrib._config.rules import Condition, Rules

HOST = "host"

_FIELDS: tuple[str, ...] = ("name", "plugin", "description", "category", "visibility", "read_only")
_FIELDS += ("_parameters", "_declared", "_rules", "_origin", "_former_names", "_callees")
_values_of = attrgetter(*_FIELDS)


class ToolParam(NamedTuple):
    name: str
    description: str
    required: bool


class FormerName(NamedTuple):
    """A final name that a tool had before its author renamed it."""

    name: str
    is_taken: bool = False  # another tool has it now, so only what restricts it carries over


def with_deprecation(description: str, advice: str) -> str:
    """The description with a last paragraph that says that the tool is deprecated."""
    notice = f"Deprecated: {advice}" if advice else "Deprecated."
    return description if description.endswith(notice) else f"{description}\n\n{notice}".lstrip()


# No dataclass: importing `dataclasses` would take a sixth of the time of a whole `load`.
class ToolDescriptor:
    """One tool, as curated. Its rules and hooks go wherever it goes.

    `parameters`, `output_schema` and `metadata` are new copies each time they are read.
    """

    name: str
    plugin: str
    description: str
    category: str
    visibility: Visibility
    read_only: bool
    _parameters: FrozenJson
    _declared: Declaration
    _rules: Rules
    _origin: Origin
    _former_names: tuple[FormerName, ...]
    # What `may_call` grants, each with the name that it is called by. No subset takes these away.
    _callees: tuple[tuple[str, ToolDescriptor], ...]

    # Where views keep what they derive from it. A changed or pickled copy starts with none.
    _memo: dict[object, Any]

    __slots__ = (*_FIELDS, "_memo")

    def __init__(self, **fields: Any) -> None:
        fields.setdefault("_callees", ())
        self.__setstate__(fields)

    def __getstate__(self) -> dict[str, Any]:
        return dict(zip(_FIELDS, _values_of(self), strict=True))

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            _SETTERS[name](self, value)
        _SETTERS["_memo"](self, {})

    def _replace(self, **changes: Any) -> ToolDescriptor:
        copy = object.__new__(type(self))
        for set_field, value in zip(_SETTERS.values(), _values_of(self), strict=False):
            set_field(copy, value)
        copy.__setstate__(changes)
        return copy

    def __eq__(self, other: object) -> bool:
        """Whether both say the same. An order that means nothing, as in `required`, is ignored."""
        if not isinstance(other, ToolDescriptor):
            return False
        return self._facts() == other._facts() or self._unordered() == other._unordered()

    def _facts(self) -> dict[str, Any]:
        return self.__getstate__() | {"_origin": None}  # where it lives is no part of what it is

    def _unordered(self) -> dict[str, Any]:
        from toolcrib._schema.order import canonical, unordered

        parameters, declared = canonical(self._parameters), unordered(self._declared)
        declared = declared._replace(sends_to=(), destructive=None)  # they count through its rules
        return self._replace(_parameters=parameters, _declared=declared)._facts()

    def __hash__(self) -> int:
        return hash((self.name, self.plugin, self.description))

    def __repr__(self) -> str:
        return f"<ToolDescriptor {self.name!r} of {self.plugin!r}, {self.visibility}>"

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        from dataclasses import FrozenInstanceError

        raise FrozenInstanceError("a ToolDescriptor cannot be changed")

    __delattr__ = __setattr__

    @classmethod
    def from_tool(cls, tool: Any, registration: Any = None) -> ToolDescriptor:
        """Describe a tool. A registration may carry `category` and `visible_to_agents`."""
        from toolcrib._catalog.host import HostTool
        from toolcrib._declare.visibility import field_of, hides

        if isinstance(tool, ToolDescriptor):
            described = tool
        else:
            source = HostTool(tool)
            declared = source.live.declaration
            description = declared.description
            if declared.deprecated is not None:
                description = with_deprecation(description, declared.deprecated)
            described = cls(
                name=declared.name,
                plugin=HOST,
                description=description,
                category=declared.category,
                visibility="hidden" if declared.hidden else "visible",
                read_only=declared.read_only,
                _parameters=declared.parameters,
                _declared=declared,
                _rules=Rules(),
                _origin=Origin(source, Environment()),
                _former_names=tuple(map(FormerName, declared.former_names)),
            )
        if category := field_of(registration, "category"):
            described = described._replace(category=str(getattr(category, "value", category)))
        if hides(registration, "visible_to_agents"):
            described = described._replace(visibility="hidden")
        return described

    @property
    def declared_name(self) -> str:
        """The name that its author gave it."""
        return self._declared.name

    @property
    def _added_by(self) -> KeyPath | None:
        """For a companion, which is a feature's own tool, the key that adds it."""
        return getattr(self._origin.source, "added_by", None)

    @property
    def _needs_approval(self) -> bool:
        approval, is_risky = self._rules.approval, any(each.always for each in self._rules.risks)
        return is_risky or approval == "always" or (approval == "writes" and not self.read_only)

    @property
    def _may_need_approval(self) -> bool:
        """Whether some of its calls do, by its own `approval` or by a rule that asks."""
        asks = any(each.action == "ask" for each in self._rules.conditions)
        return asks or self._needs_approval or any(each.sends_to for each in self._rules.risks)

    @property
    def _writer(self) -> str | None:
        """Its name if it is not read-only, or else that of a tool which it may reach and is not."""
        waiting, seen = [self], set[int]()
        while waiting:
            if not (tool := waiting.pop()).read_only:
                return tool.name
            if id(tool) not in seen:
                seen.add(id(tool))
                waiting += [callee for _, callee in reversed(tool._callees)]
        return None

    @property
    def _conditions(self) -> list[Condition]:
        """Each of its `[rules]` once, although one may be tried for several of its names."""
        each_once = {e._replace(tool=()) if e.tool else e: e for e in self._rules.conditions}
        return list(each_once.values())

    @property
    def _model_names(self) -> dict[str, str]:
        """The name that a model uses for each parameter that was renamed, by declared name."""
        return {each.parameter: each.name for each in self._rules.params if each.name}

    @property
    def _examples(self) -> list[dict[str, Any]]:
        """Its author's examples, as far as they fit `parameters`."""
        if self._declared.examples is None:
            return []
        from toolcrib._catalog.examples import curated_examples

        return curated_examples(self._declared.examples.thaw(), self._rules, self.parameters)

    @property
    def _icons(self) -> list[dict[str, Any]]:
        return [] if self._declared.icons is None else list(self._declared.icons.thaw())

    @property
    def summary(self) -> str:
        """The description's first line. A sentence that wraps there is given whole."""
        return split_summary(self.description)[0]

    @property
    def manifest_entry(self) -> str:
        """Its line in the manifest."""
        entry = f"{self.name}: {summary}" if (summary := self.summary) else self.name
        return " ".join(entry.splitlines())

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of what a model sends. Pinned parameters are not in it."""
        schema: dict[str, Any] = self._parameters.thaw()
        return schema

    @property
    def params(self) -> tuple[ToolParam, ...]:
        """The `name`, `description` and `required` of each parameter."""
        schema = self.parameters
        required = set(schema.get("required", ()))
        return tuple(
            ToolParam(
                name,
                "" if isinstance(of, bool) else str(of.get("description", "")),
                name in required,
            )
            for name, of in schema.get("properties", {}).items()
        )

    @property
    def output_schema(self) -> dict[str, Any] | None:
        """The JSON Schema of a result's `data`, if the tool declares one and the file keeps it."""
        is_kept = self._rules.output_schema and self._rules.select is None
        frozen = self._declared.output_schema if is_kept else None
        return None if frozen is None else frozen.thaw()

    @property
    def metadata(self) -> dict[str, Any]:
        """Those entries of the tool's metadata that are JSON."""
        metadata: dict[str, Any] = self._declared.metadata.thaw()
        return metadata

    @property
    def tool(self) -> Any:
        """The live object. Raises `ToolError` if its plugin is gone or has changed."""
        return self._origin.source.bind(self._declared)[0].original


_SETTERS = {name: vars(ToolDescriptor)[name].__set__ for name in ToolDescriptor.__slots__}
