"""A declarative plugin framework for the tools of language models."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolcrib.__main__ import main
    from toolcrib._base.caller import Caller
    from toolcrib._base.errors import CompileError, DuplicateToolError, ToolError
    from toolcrib._base.results import File, Image, ToolFailure, ToolResult
    from toolcrib._catalog.call import ToolCall
    from toolcrib._catalog.catalog import ToolCatalog, ToolRegistryLike
    from toolcrib._catalog.descriptor import ToolDescriptor
    from toolcrib._catalog.formats import Format, ToolRequest
    from toolcrib._compile.compile import compile
    from toolcrib._compile.lock.load import load
    from toolcrib._compile.plugin_checks import CheckWarning
    from toolcrib._context import Context
    from toolcrib._declare.decorator import tool
    from toolcrib._execute.events import Event, EventBus
    from toolcrib._execute.executor import Executor
    from toolcrib._execute.question import Question
    from toolcrib._execute.registry import ToolRegistry
    from toolcrib._execute.store import Store
    from toolcrib._plugins.hookimpls import hookimpl
    from toolcrib._plugins.importing import ImportPath

__all__ = [
    "Caller",
    "CheckWarning",
    "CompileError",
    "Context",
    "DuplicateToolError",
    "Event",
    "EventBus",
    "Executor",
    "File",
    "Format",
    "Image",
    "ImportPath",
    "Question",
    "Store",
    "ToolCall",
    "ToolCatalog",
    "ToolDescriptor",
    "ToolError",
    "ToolFailure",
    "ToolRegistry",
    "ToolRegistryLike",
    "ToolRequest",
    "ToolResult",
    "compile",
    "hookimpl",
    "load",
    "main",
    "tool",
]

# Each name is imported when first asked for, so a program pays only for what it uses.
_HOMES = {
    "Caller": "_base.caller",
    "CheckWarning": "_compile.plugin_checks",
    "CompileError": "_base.errors",
    "Context": "_context",
    "DuplicateToolError": "_base.errors",
    "Event": "_execute.events",
    "EventBus": "_execute.events",
    "Executor": "_execute.executor",
    "File": "_base.results",
    "Format": "_catalog.formats",
    "Image": "_base.results",
    "ImportPath": "_plugins.importing",
    "Question": "_execute.question",
    "Store": "_execute.store",
    "ToolCall": "_catalog.call",
    "ToolCatalog": "_catalog.catalog",
    "ToolDescriptor": "_catalog.descriptor",
    "ToolError": "_base.errors",
    "ToolFailure": "_base.results",
    "ToolRegistry": "_execute.registry",
    "ToolRegistryLike": "_catalog.catalog",
    "ToolRequest": "_catalog.formats",
    "ToolResult": "_base.results",
    "compile": "_compile.compile",
    "hookimpl": "_plugins.hookimpls",
    "load": "_compile.lock.load",
    "main": "__main__",
    "tool": "_declare.decorator",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from toolcrib._base.collector import collector_paused

        with collector_paused():
            value = getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return list(__all__)
