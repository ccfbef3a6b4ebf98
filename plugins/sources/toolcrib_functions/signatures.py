"""Finding the signature of any callable, and calling it with arguments that came by name."""

import inspect
import re
import sys
from collections.abc import Mapping
from functools import partial
from inspect import Parameter, Signature
from typing import Any

from typing_extensions import get_overloads

from toolcrib import ToolError
from toolcrib_functions.members import Unusable

if sys.version_info >= (3, 14):
    from annotationlib import Format

    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = inspect.signature

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
_UNSTATED = object()  # the default of a parameter that only a docstring tells of
_WRAP_IT = "write a function with named parameters that calls it"


def signature_of(function: Any, takes_self: bool = False) -> Signature:
    """Its signature as a caller sees it. Raises `Unusable` if nothing tells what it takes."""
    if inspect.ismethod(function):
        function, takes_self = function.__func__, True
    try:
        found = _signature(inspect.unwrap(function, stop=_spells_out), follow_wrapped=False)
    except (ValueError, TypeError):
        return _from_docstring(function)
    for candidate in (found, *map(_signature, _overloads(function))):
        parameters = list(candidate.parameters.values())
        if takes_self and parameters and parameters[0].kind in _POSITIONAL:
            del parameters[0]
        if not _is_opaque(parameters):
            return Signature(_as_passed_on(function, parameters))
    raise Unusable(f"it takes only *args and **kwargs, which tell a model nothing\n  {_WRAP_IT}")


def _is_opaque(parameters: list[Parameter]) -> bool:
    """Whether they are only `*args` of no stated type and `**kwargs`."""
    if {each.kind for each in parameters} != _VARIADIC:
        return False
    written = parameters[0].annotation
    return written in (Parameter.empty, object, "object") or str(written).endswith(("Any", ".args"))


def _kinds(function: Any) -> set[Any]:
    return {each.kind for each in _signature(function, follow_wrapped=False).parameters.values()}


def _spells_out(wrapper: Any) -> bool:
    """Whether a wrapper has parameters of its own, and so may supply others to what it wraps."""
    is_plain = inspect.isfunction(wrapper)
    return hasattr(wrapper, "__signature__") or (is_plain and not _kinds(wrapper) & _VARIADIC)


def _overloads(function: Any) -> list[Any]:
    return list(get_overloads(function)) if inspect.isfunction(function) else []


def _as_passed_on(function: Any, parameters: list[Parameter]) -> list[Parameter]:
    """A wrapper that takes only `*args` passes on nothing by name."""
    is_wrapper = inspect.isfunction(function) and hasattr(function, "__wrapped__")
    if not is_wrapper or _kinds(function) - set(_POSITIONAL) != {Parameter.VAR_POSITIONAL}:
        return parameters
    return [
        each.replace(kind=Parameter.POSITIONAL_ONLY) if each.kind in _POSITIONAL else each
        for each in parameters
        if each.kind in (*_POSITIONAL, Parameter.VAR_POSITIONAL)
    ]


def _from_docstring(function: Any) -> Signature:
    """Many functions in C start their docstring with a line such as `log(x, [base])`."""
    name = re.escape(getattr(function, "__name__", ""))
    text = getattr(function, "__text_signature__", None) or ""
    # Where a default has no form in Python, `inspect` gives up on a signature that is stated.
    stated = re.sub(r"\$\w+|<unrepresentable>|/", _as_word, text)
    line = re.match(rf"(?:{name})?\(([\w\s,.=*\[\]]*)\)", stated or function.__doc__ or "")
    required, _, optional = line[1].partition("[") if line else ("", "", "")
    parameters = []
    try:
        for part in (required, optional):
            for star, word, value in re.findall(r"(\**)([\w.]+)(=[\w.]+)?", part):
                kind = Parameter.VAR_POSITIONAL if star == "*" else Parameter.POSITIONAL_ONLY
                default = _UNSTATED if (value or part is optional) and not star else Parameter.empty
                parameters.append(Parameter(word, kind, default=default))
        if line and not re.search(r"\*\W", line[1]):
            return Signature(parameters)
    except ValueError:
        pass
    raise Unusable(f"Python cannot tell what it takes\n  {_WRAP_IT}")


def _as_word(found: re.Match[str]) -> str:
    return "unstated" if found[0].startswith("<") else ""


def call(function: Any, signature: Signature, given: Mapping[str, Any]) -> Any:
    """Call it with each argument in its place. What is not given keeps the function's default."""
    keywords = dict(given)
    parameters = list(signature.parameters.values())
    extra = [
        item
        for each in parameters
        if each.kind is Parameter.VAR_POSITIONAL
        for item in keywords.pop(each.name, None) or ()
    ]
    leading = [each for each in parameters if each.kind in _POSITIONAL]
    while leading and not extra:
        if leading[-1].kind is Parameter.POSITIONAL_ONLY and leading[-1].name in keywords:
            break
        leading.pop()
    for each in leading:
        if each.default is _UNSTATED and each.name not in keywords:
            reason = f"- {each.name}: is required when a later parameter is given"
            raise ToolError(reason, kind="invalid_arguments")
    values = [keywords.pop(each.name, each.default) for each in leading]
    return function(*values, *extra, **keywords)
