import asyncio
import functools
import inspect
from dataclasses import dataclass
from datetime import date
from typing import Annotated

import pytest
from pydantic import Field
from typing_extensions import NotRequired, TypedDict, Unpack

from toolcrib import CompileError, Context, ToolCatalog, tool


def send(token: str, count: int):
    """Send some."""
    return [token, count]


async def send_later(token: str, count: int):
    """Send some."""
    return [token, count]


def passing(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def by_position(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


def supplying(function):
    @functools.wraps(function)
    def wrapper(count):
        return function("t", count)

    return wrapper


def supplying_method(function):
    @functools.wraps(function)
    def wrapper(self, count):
        return function(self, "t", count)

    return wrapper


class Counter:
    token = "t"

    def __call__(self, count: int):
        """Send some."""
        return [self.token, count]


class Sender:
    token = "t"

    @tool
    async def method(self, count: int):
        """Send some."""
        return [self.token, count]

    @tool
    @classmethod
    def over_class(cls, count: int):
        """Send some."""
        return [cls.token, count]

    @classmethod
    @tool
    def under_class(cls, count: int):
        """Send some."""
        return [cls.token, count]

    @tool
    @staticmethod
    def static(count: int, /):
        """Send some."""
        return ["t", count]

    @supplying_method
    def supplied(self, token: str, count: int):
        """Send some."""
        return [token, count]

    def open(self, **more):
        return more


CALLABLES = {
    "partial by position": functools.partial(send, "t"),
    "partial by keyword": functools.partial(send, token="t"),
    "async partial": functools.partial(send_later, "t"),
    "partial with a wrapper's face": functools.update_wrapper(functools.partial(send, "t"), send),
    "partial of a cache": functools.partial(functools.cache(send), "t"),
    "partial of a wrapper": functools.partial(supplying(send)),
    "partial of a wrapper by position": functools.partial(by_position(send), "t"),
    "wrapper that supplies": supplying(send),
    "wrapper of a wrapper": passing(supplying(send)),
    "sync wrapper of async": passing(supplying(send_later)),
    "callable object": Counter(),
    "async method": Sender().method,
    "class method": Sender.over_class,
    "class method, marked first": Sender.under_class,
    "static, positional only": Sender.static,
    "wrapped method": Sender().supplied,
}


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("kind", CALLABLES)
def test_the_signature_is_the_one_that_a_caller_sees(offer, kind, marked):
    offered = offer(tool(CALLABLES[kind], name="it") if marked else CALLABLES[kind])
    assert offered.properties == {"count": {"type": "integer"}}
    assert offered.descriptor.description == "Send some."
    assert offered.data({"count": "2"}) == ["t", 2]
    assert "token: unknown key" in offered.refusal({"count": 2, "token": "mine"})


def test_bound_arguments_are_out_of_reach_through_kwargs(offer):
    def open_(token, **more):
        return more

    assert "unknown key" in offer(functools.partial(open_, "t")).refusal({"token": 1})
    assert "unknown key" in offer(functools.partial(open_, token="t")).refusal({"token": 1})
    assert "unknown key" in offer(Sender().open).refusal({"self": 1})


def test_a_method_needs_its_instance():
    with pytest.raises(CompileError, match=r'"method".*give an instance'):
        ToolCatalog.from_tools([Sender.method])


def test_an_instance_offers_its_marked_methods_in_order():
    names = [each.name for each in ToolCatalog.from_tools([Holder()])]
    assert names == ["second", "first"]


class Holder:
    @tool
    def second(self): ...

    def unmarked(self): ...

    @tool
    def first(self): ...


def test_a_class_is_described_by_its_own_words(offer):
    @dataclass
    class Point:
        x: int

    assert offer(Point).descriptor.description == ""
    assert offer(Point).data({"x": 1}) == {"x": 1}


def test_a_tool_stays_an_ordinary_function():
    marked = tool(send_later)
    assert inspect.iscoroutinefunction(marked)
    assert inspect.signature(marked) == inspect.signature(send_later)
    assert asyncio.run(marked("t", 1)) == ["t", 1]


def test_one_function_makes_two_tools():
    first, second = tool(send, name="a", read_only=True), tool(send, name="b", category="mail")
    found = [
        (d.name, d.read_only, d.category) for d in ToolCatalog.from_tools([first, second, send])
    ]
    assert found == [("a", True, "general"), ("b", False, "mail"), ("send", False, "general")]


@pytest.mark.parametrize("option", [{"visibility": "secret"}, {"read_only": "no"}, {"category": 1}])
def test_a_wrong_option_names_the_tool(option):
    with pytest.raises(CompileError, match=f'"send": {next(iter(option))} must be'):
        ToolCatalog.from_tools([tool(send, **option)])


AWKWARD = "title type properties default description required _id model_config schema config self"


@pytest.mark.parametrize("name", [*AWKWARD.split(), "name", "state", "handler", "arguments"])
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_any_parameter_name_is_kept_and_delivered(offer, name, kind):
    space = {"date": date}
    exec(f"{kind} probe({name}: date): return {name}.year", space)
    offered = offer(space["probe"])
    assert offered.properties == {name: {"type": "string", "format": "date"}}
    assert offered.data({name: "2025-01-31"}) == 2025


def test_star_args_is_an_error_that_names_it():
    def total(*numbers: int): ...

    with pytest.raises(CompileError, match=r'"total".*\*numbers'):
        ToolCatalog.from_tools([total])


def test_kwargs_is_an_open_object(offer):
    def anything(**more):
        return more

    def days(**more: date):
        return {key: value.day for key, value in more.items()}

    assert offer(anything).schema["additionalProperties"] is True
    assert offer(anything).data({"a b": [1]}) == {"a b": [1]}
    assert offer(days).data({"due": "2025-01-31"}) == {"due": 31}
    assert offer(days).refusal({"due": "soon"}).startswith("- due: ")


def test_unpacked_kwargs_are_parameters(offer):
    class Options(TypedDict):
        size: int
        due: "NotRequired[date]"

    def probe(**options: Unpack[Options]):
        return repr(options)

    offered = offer(probe)
    assert (list(offered.properties), offered.schema["required"]) == (["size", "due"], ["size"])
    assert offered.data({"size": 1}) == "{'size': 1}"
    assert "datetime.date(2025, 1, 31)" in offered.data({"size": 1, "due": "2025-01-31"})


def test_aliases_may_swap_but_not_clash(offer):
    def swap(a: Annotated[int, Field(alias="b")], b: Annotated[int, Field(alias="a")]):
        return [a, b]

    def clash(a: Annotated[int, Field(alias="b")], b: int): ...

    assert offer(swap).data({"a": 1, "b": 2}) == [2, 1]
    with pytest.raises(CompileError, match='"a" and "b"'):
        offer(clash)


def test_generators_are_gathered(offer):
    def numbers():
        yield from (1, 2)

    async def later():
        yield 1
        yield 2

    for each in (numbers, later, passing(numbers), passing(later), functools.partial(later)):
        assert offer(each).data() == [1, 2]


def test_a_schema_tool_gets_keywords_and_its_context(offer):
    def handler(ctx: Context, /, city):
        return [ctx.state, city]

    offered = offer(tool(handler, parameters={"properties": {"city": {"type": "string"}}}))
    assert offered.data({"city": "Oslo"}, state="one") == ["one", "Oslo"]
    assert offered.refusal({"citty": "Oslo"}) == '- citty: unknown key; did you mean "city"?'
    assert "ctx: unknown key" in offered.refusal({"city": "Oslo", "ctx": 1})
    with pytest.raises(CompileError, match='"ctx"'):
        offer(tool(handler, parameters={"properties": {"ctx": {}}}))
