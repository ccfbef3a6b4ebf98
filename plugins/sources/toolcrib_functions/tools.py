"""Making a tool of one function or method."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, Signature, formatannotation
from operator import attrgetter
from types import GenericAlias
from typing import Any, get_origin

from toolcrib import CompileError, Context, ToolCatalog, ToolError, tool
from toolcrib_functions.client import Client
from toolcrib_functions.hints import resolve, simplified
from toolcrib_functions.members import Unusable
from toolcrib_functions.results import is_pending, plain, settled
from toolcrib_functions.signatures import call, signature_of

# Many generated SDKs take these to override the request, and with it any argument that was pinned.
_OVERRIDES = ("extra_headers", "extra_query", "extra_body")


def _offered(function: Any, signature: Signature) -> Iterator[Parameter]:
    """Those that a model may send, all by name. Raises `Unusable` if it cannot send enough."""
    for each in signature.parameters.values():
        hint = simplified(resolve(each.annotation, function))
        if each.kind is Parameter.VAR_KEYWORD:
            is_unpacked = getattr(get_origin(hint), "_name", None) == "Unpack"
            is_meant = hint not in (Any, object) or len(signature.parameters) == 1
            if is_unpacked or (is_meant and _has_json_form(hint)):
                yield each.replace(annotation=hint)
        elif each.kind is Parameter.VAR_POSITIONAL:
            if not _has_json_form(hint):
                raise _unsendable(each)
            items = GenericAlias(list, (hint,))
            yield Parameter(each.name, Parameter.KEYWORD_ONLY, default=None, annotation=items)
        elif each.default is Parameter.empty:
            if each.name == "self" and hint is Any:
                raise Unusable("it is a method\n  name its class in object, and it in methods")
            if not _has_json_form(hint):
                raise _unsendable(each)
            yield each.replace(kind=Parameter.KEYWORD_ONLY, annotation=hint)
        elif _is_for_a_model(each, hint):
            written = each.annotation if each.annotation is Parameter.empty else hint
            yield each.replace(kind=Parameter.KEYWORD_ONLY, annotation=written)


def _is_for_a_model(optional: Parameter, hint: Any) -> bool:
    if optional.name.startswith("_") or optional.name in _OVERRIDES:
        return False
    # A default that another framework fills in must be kept, so that the tool is refused for it.
    if _fault(Any, optional.default):
        return True
    return not (hint is Any and callable(optional.default)) and _has_json_form(hint)


def _has_json_form(hint: Any) -> bool:
    """Other faults, such as a type that a framework injects, are left to fail the whole tool."""
    fault = _fault(hint, Parameter.empty)
    return not any(
        words in fault for words in ("has no JSON form", "cannot be resolved", "schema of")
    )


def _fault(hint: Any, default: Any) -> str:
    """What toolcrib says of a tool with one such parameter, or nothing if it takes it."""
    if hint in (Any, str, int, float, bool) and (
        default is Parameter.empty or isinstance(default, str | int | float | None)
    ):
        return ""

    def probe() -> None: ...

    only = Parameter("value", Parameter.KEYWORD_ONLY, default=default, annotation=hint)
    vars(probe)["__signature__"] = Signature([only])
    try:
        ToolCatalog.from_tools([tool(probe)])
    except CompileError as error:
        return str(error)
    return ""


def _unsendable(parameter: Parameter) -> Unusable:
    written = parameter.annotation
    shown = written if isinstance(written, str) else formatannotation(written)
    return Unusable(
        f'the type of its parameter "{parameter.name}", {shown}, has no JSON form\n'
        "  write a function that makes that value and calls it"
    )


_CONTEXT = "_toolcrib_context"


@dataclass(frozen=True)
class Choice:
    """A function or a method that a table chose."""

    name: str
    target: str  # such as "redis:Redis.get"
    function: Any  # read for its signature and docstring
    takes_self: bool = False
    client: Client | None = None  # with `path`, what is called in place of `function`
    path: str = ""


def as_tool(choice: Choice) -> Any:
    """Raises `Unusable` if it cannot be one."""
    function = choice.function
    signature = signature_of(function, choice.takes_self)
    offered = list(_offered(function, signature))
    handler = _handler(choice, signature, {each.name for each in offered})
    context = Parameter(_CONTEXT, Parameter.KEYWORD_ONLY, annotation=Context)
    # Marks stay with it, so that a function which its author hid or restricted is still so.
    marks = getattr(function, "__dict__", {}) if not isinstance(function, type) else {}
    vars(handler).update({k: v for k, v in marks.items() if k[:2] == "__" and k != "__wrapped__"})
    # It has no return annotation: nobody has held the library to its own, so none is promised.
    vars(handler)["__signature__"] = Signature([context, *offered])
    handler.__doc__ = inspect.getdoc(function.func if isinstance(function, partial) else function)
    handler.__doc__ = handler.__doc__ or f"Call {choice.name}."
    made = tool(handler, name=choice.name, fingerprint={"target": choice.target})
    try:
        ToolCatalog.from_tools([made])
    except CompileError as error:
        raise Unusable(str(error).removeprefix(f'tool "{choice.name}": ')) from None
    return made


def _handler(choice: Choice, signature: Signature, offered: set[str]) -> Callable[..., Any]:
    client = choice.client
    withheld = signature.parameters.keys() - offered

    def prepare(given: dict[str, Any]) -> tuple[Callable[[Any], Any], Context]:
        ctx = given.pop(_CONTEXT)
        for key in given:  # `**kwargs` would take any name
            if key in withheld or (key.startswith("_") and key not in signature.parameters):
                raise ToolError(f"- {key}: unknown key; leave it out", kind="invalid_arguments")
        return partial(use_on, given), ctx

    def use_on(given: dict[str, Any], instance: Any) -> Any:
        function = attrgetter(choice.path)(instance) if client else choice.function
        return call(function, signature, given)

    def run(**given: Any) -> Any:
        use, ctx = prepare(given)
        if client:
            return client.run(use, ctx)
        value = use(None)
        return settled(value) if is_pending(value) else plain(value, ctx)

    async def arun(**given: Any) -> Any:
        use, ctx = prepare(given)
        return await (client.arun(use, ctx) if client else settled(use(None)))

    is_async = client.is_async if client else inspect.iscoroutinefunction(choice.function)
    return arun if is_async else run
