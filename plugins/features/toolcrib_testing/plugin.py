"""One installed plugin on its own, and what every published plugin should live up to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

import toolcrib

if TYPE_CHECKING:
    from toolcrib._compile.assemble import Assembly

Check = Literal["declared", "descriptions", "portable", "quiet", "stable"]
REINSTALL = "list it under [project.entry-points.toolcrib], and run `pip install -e .` again"


def plugin_executor(
    plugin: str,
    *,
    settings: Mapping[str, Any] | None = None,
    sandbox: Mapping[str, Any] | None = None,
    ask: Callable[[toolcrib.Question], object] | None = None,
) -> toolcrib.Executor:
    """An executor over this plugin alone, which asks no approval. Close it, or use `with`.

    A call raises `AssertionError` if its result does not fit the tool's output schema.

    Args:
        plugin: The name of its entry point.
        settings: What an operator would write as its `settings`.
        sandbox: What an operator would write under `[sandbox]`.
        ask: Answers the tools' questions, as for `Executor`.

    Raises:
        CompileError: If it is not installed, or does not load with these settings.
    """
    from toolcrib_testing.executor import CheckingExecutor

    config = {**alone(plugin, settings), "sandbox": dict(sandbox or {})}
    return CheckingExecutor(toolcrib.compile(config), auto_approve=True, ask=ask)


def alone(plugin: str, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    table = {"settings": dict(settings)} if settings else {}
    return {"catalog": {"discover": False}, "plugins": {plugin: table}}


def is_about_settings(error: toolcrib.CompileError) -> bool:
    return any(".settings" in problem.partition(": plugin ")[0] for problem in error.problems)


def assert_conforms(
    plugin: str, *, settings: Mapping[str, Any] | None = None, skip: Collection[Check] = ()
) -> None:
    """Check that a plugin is installed, loads, and is fit to publish. No tool is called.

    Args:
        plugin: The name of its entry point.
        settings: What an operator would write as its `settings`.
        skip: Checks to leave out, among declared, descriptions, portable, quiet and stable.

    Raises:
        AssertionError: With every fault, each under the name of its check.
    """
    __tracebackhide__ = True
    if unknown := set(skip) - set(get_args(Check)):
        given = skip if isinstance(skip, str) else sorted(unknown)
        raise ValueError(f"skip takes a list of {', '.join(get_args(Check))}, not {given!r}")
    faults = [
        f"{check}: {fault}".replace("\n", "\n    ")
        for check, fault in _faults(plugin, alone(plugin, settings), skip)
        if check not in skip
    ]
    if faults:
        raise AssertionError("\n  ".join([f'plugin "{plugin}" does not conform:', *faults]))


def _faults(
    plugin: str, config: dict[str, Any], skip: Collection[str]
) -> Iterator[tuple[str, str]]:
    from toolcrib._compile.compile import assemble
    from toolcrib._config.config import Config
    from toolcrib._plugins.discovery import discover
    from toolcrib_review.setup_warnings import gives_nothing
    from toolcrib_testing.new_process import loading_faults

    installed = discover().plugins
    if plugin not in installed:
        yield "installed", _not_installed(plugin, installed)
        return
    try:
        assembly = assemble(Config(config, live=True))
        catalog = assembly.catalog((), None, check=False)  # its own checks judge whole catalogues
    except toolcrib.CompileError as error:
        yield from (("loads", problem) for problem in error.problems)
        if is_about_settings(error):
            yield "loads", "tools.toml is not read here; pass the settings as settings={…}"
        return
    if all(map(gives_nothing, assembly.plugins)):
        yield "loads", "it has no tools; is `@tool` missing, or a `return` in toolcrib_tools?"
    yield from tool_faults(assembly, catalog)
    if not {"quiet", "stable"} <= set(skip):
        yield from loading_faults(installed[plugin][0].target, config, once="stable" in skip)


def _not_installed(plugin: str, installed: Collection[str]) -> str:
    from toolcrib._base.text import did_you_mean, quote

    advice = did_you_mean(plugin, installed) or REINSTALL
    return f"no installed package has the entry point {quote(plugin)}\n{advice}"


def tool_faults(assembly: Assembly, catalog: toolcrib.ToolCatalog) -> Iterator[tuple[str, str]]:
    """The name and message of each check that what a plugin declares fails."""
    from toolcrib._base.text import quote
    from toolcrib._catalog.formats import NAMES
    from toolcrib_review import descriptions
    from toolcrib_review.findings import note_text, provider_notes
    from toolcrib_review.setup_warnings import author_mistakes

    yield from (("declared", each) for each in author_mistakes(assembly.plugins))
    tools = catalog.visible_descriptors()
    for each in tools:
        if descriptions.is_empty(each):
            yield "descriptions", f'tool "{each.name}" has no description; give it a docstring'
        yield from (("descriptions", fault) for fault in descriptions.invisible(each))
    for each in tools:
        if each.name != each.declared_name:
            refused = quote(each.declared_name)
            yield "portable", f"providers refuse the name {refused}; it becomes {each.name}"
    for note, providers in provider_notes(tools, NAMES, strict=False).items():
        if note.tool is not None:  # how many tools share a request is the operator's choice
            yield "portable", note_text(note, providers)
