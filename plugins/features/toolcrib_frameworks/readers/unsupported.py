"""Other frameworks' objects that toolcrib cannot run, and the functions that FastMCP marks."""

from __future__ import annotations

from inspect import Parameter
from types import FunctionType, MethodType
from typing import Any

from toolcrib._base.errors import CompileError
from toolcrib._declare.annotations import Namespace
from toolcrib._declare.callables import innermost, signature_of, visible_signature
from toolcrib._declare.decorator import Mark
from toolcrib._declare.injected import find_injected
from toolcrib._declare.origins import lineage, package_of

_MCP = ("fastmcp", "mcp", "mcp_types")
_OTHERS = (
    "agno",
    "anthropic",
    "autogen_agentchat",
    "autogen_core",
    "crewai",
    "google.adk",
    "llama_index",
    "llm",
    "pydantic_ai",
    "smolagents",
)
_FUNCTIONS = ("fn", "func", "entrypoint", "implementation", "_func")
_RULES_ADVICE = "and put any rule for approval or access in tools.toml"


def refuse_unsupported(candidate: Any, method: str | None) -> None:
    """Raises `CompileError` for such an object. `method` is the one that a call would run.

    A subclass is taken if its author wrote that method. MCP's classes give `run` another meaning.
    """
    kind = type(candidate)
    package = _package(kind)
    if method in (None, "run") and all(hasattr(kind, n) for n in ("list_tools", "add_tool")):
        raise _server(kind)
    if package is None:
        return
    if _is_authors(kind, method, package):
        return
    if package in _MCP and any(name == "Server" for _, name in lineage(kind)):
        raise _server(kind)
    held = next((name for name in _FUNCTIONS if callable(getattr(candidate, name, None))), None)
    advice = f"give the function in its .{held}" if held else "give a function that calls it"
    raise CompileError(
        f"toolcrib cannot run this {kind.__name__} of {package}\n  {advice}, {_RULES_ADVICE}"
    )


def runs_by_itself(candidate: Any, method: str | None) -> bool:
    """Whether it is a subclass whose author wrote that method, with parameters for a model."""
    package = _package(type(candidate))
    if method is None or package in (None, "pydantic_ai"):
        return False
    if not _is_authors(type(candidate), method, package):
        return False
    parameters = signature_of(getattr(candidate, method)).parameters.values()
    return all(each.kind is not Parameter.VAR_POSITIONAL for each in parameters)


def _package(kind: type) -> str | None:
    return next((p for p, _ in lineage(kind) if p in _MCP or p in _OTHERS), None)


def _is_authors(kind: type, method: str | None, package: str | None) -> bool:
    if method is None or (package in _MCP and method == "run"):
        return False
    owner = next((each for each in kind.__mro__ if method in vars(each)), None)
    return package_of(owner) not in (*_MCP, *_OTHERS)


def refuse_restricted(function: Any) -> None:
    """Raises `CompileError` for a function on which FastMCP's decorator has left a restriction."""
    for each in (function, innermost(function)):
        mark = getattr(each, "__fastmcp__", None)
        if mark is not None and (restriction := _restriction(mark)):
            raise CompileError(
                f"FastMCP restricts it with {restriction}, which toolcrib cannot honour\n"
                f"  give a function that calls it, {_RULES_ADVICE}"
            )


def _restriction(mark: Any) -> str | None:
    if getattr(mark, "auth", None):
        return "auth"
    if not getattr(mark, "enabled", True):
        return "enabled=False"
    return None if is_for_model(mark) else "a visibility that leaves out the model"


def is_for_model(mark: Any) -> bool:
    """An MCP tool may be meant only for its server's own user interface."""
    meta = getattr(mark, "meta", None) or {}
    apps = (meta.get("ui"), getattr(mark, "app", None))
    stated = [
        a.get("visibility") if isinstance(a, dict) else getattr(a, "visibility", None) for a in apps
    ]
    return meta.get("openai/visibility") != "private" and all(
        each is None or "model" in each for each in (*stated, meta.get("ui/visibility"))
    )


def _server(kind: type) -> CompileError:
    return CompileError(
        f"this {kind.__name__} is an MCP server, not a tool\n"
        '  name it in tools.toml, with use = "mcp" and settings.server = "module:name"'
    )


def name_in_fastmcp(candidate: Any) -> str | None:
    """Its name, if only FastMCP can read it as its author meant. Any other is a plain function."""
    if type(candidate) not in (FunctionType, MethodType):
        return None
    mark: Any = getattr(candidate, "__fastmcp__", None)
    if mark is None or ("fastmcp", "ToolMeta") not in lineage(type(mark)):
        return None
    name: str = mark.name or candidate.__name__
    if name != candidate.__name__ or mark.description is not None:
        return name
    return name if injected_into(candidate) else None


def with_marks(function: Any, mark: Mark) -> Mark:
    """The mark, with any need of approval that FastMCP's decorator has left on the function."""
    refuse_restricted(function)
    for each in (function, innermost(function)):
        meta = getattr(getattr(each, "__fastmcp__", None), "meta", None)
        if isinstance(meta, dict) and (meta.get("needs_approval") or meta.get("requires_approval")):
            return mark._replace(metadata={**(mark.metadata or {}), "needs_approval": True})
    return mark


def injected_into(function: Any) -> dict[str, str]:
    """For each parameter that a framework would fill in, what gives it away."""
    parameters = visible_signature(function, set()).parameters.values()
    return find_injected(parameters, Namespace(innermost(function), None))
