"""One set of rules: each case runs on a signature, and on its schema given back as a schema."""

import json
from typing import Literal

import pytest
from typing_extensions import NotRequired, TypedDict

from toolcrib import Executor, ToolCatalog, ToolDescriptor, tool


class Options(TypedDict):
    size: NotRequired[int]
    note: NotRequired[str | None]


@pytest.fixture(params=["signature", "schema"])
def call(request):
    def call(function, arguments):
        if request.param == "schema":
            function = tool(function, parameters=ToolDescriptor.from_tool(function).parameters)
        catalog = ToolCatalog.from_tools([function])
        with Executor(catalog, auto_approve=True) as executor:
            return executor.call(function.__name__, arguments)

    return call


@pytest.fixture(params=["alone", "in a list", "in an object", "in JSON text"])
def send(request, call):
    """Sends one value of one type. Gives the result, the value's path, and what wraps a value."""

    def send(hint, value):
        hint, wrap, path = {
            "alone": (hint, lambda v: v, "x"),
            "in an object": (dict[str, hint], lambda v: {"k": v}, "x.k"),
        }.get(request.param, (list[hint], lambda v: [v], "x[0]"))

        def probe(x: hint):
            return repr(x)

        sent = json.dumps(wrap(value)) if request.param == "in JSON text" else wrap(value)
        return call(probe, {"x": sent}), path, wrap

    return send


@pytest.mark.parametrize(
    ("hint", "sent", "expected"),
    [
        (int, "5", 5),
        (int, 5.0, 5),
        (int, "5.0", 5),
        (int, "9007199254740993", 9007199254740993),
        (int | None, "5", 5),
        (int | str, 5.0, 5),
        (float, "1.5", 1.5),
        (bool, "true", True),
        (bool, "False", False),
        (Literal[1, 2], "2", 2),
        (Literal["auto", 1], "1", 1),
        (Literal["auto"] | int, "1", 1),
        (list[int], '["1", 2.0]', [1, 2]),
        (list[int] | None, "[1]", [1]),
        (Options, '{"size": "1"}', {"size": 1}),
        (Options, {"size": None, "note": None}, {"note": None}),
        (Options | None, {"size": None}, {}),
        (str, "[1]", "[1]"),
        (str | None, "null", "null"),
        (str | int, "007", "007"),
        (str | int, "7", "7"),
        (str | list[int], "[1]", "[1]"),
        (int | float, 5.0, 5.0),
    ],
)
def test_what_loses_nothing_is_mended_and_what_is_valid_is_kept(send, hint, sent, expected):
    result, _, wrap = send(hint, sent)
    assert result.content == repr(wrap(expected))


@pytest.mark.parametrize(
    ("hint", "sent", "reason"),
    [
        (int, 5.5, "must be an integer; got 5.5"),
        (int, True, "must be an integer; got true"),
        (int, "007", 'must be an integer; got "007"'),
        (int, None, "must be an integer; got null"),
        (int | None, "", 'must be an integer or null; got ""'),
        (float, "NaN", 'must be a number; got "NaN"'),
        (bool, 1, "must be true or false; got 1"),
        (str, 5, "must be a string; got 5"),
        (list[int], 5, "must be an array; got 5"),
        (Literal["a", "b"], "A", 'must be one of "a", "b"; got "A"'),
        (Literal["auto"] | int, "Auto", 'must be "auto" or an integer; got "Auto"'),
    ],
)
def test_anything_else_is_refused_with_its_path(send, hint, sent, reason):
    result, path, _ = send(hint, sent)
    assert (result.error.kind, result.error.reason) == ("invalid_arguments", f"- {path}: {reason}")


def forecast(city: str = "Oslo", days: int = 3, options: Options | None = None):
    return [city, days]


@pytest.mark.parametrize("sent", [None, "", " \n", "null", "{}", b"", '"{}"', {"days": None}])
def test_nothing_is_as_an_empty_object(call, sent):
    assert call(forecast, sent).data == ["Oslo", 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bytes_in_any_json_encoding(call, encoding):
    assert call(forecast, '{"city": "Tromsø"}'.encode(encoding)).data == ["Tromsø", 3]


def test_text_with_a_byte_order_mark_or_a_raw_line_break(call):
    assert call(forecast, '\ufeff{"city": "a\nb"}').data == ["a\nb", 3]


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ('{"city": "Os', "cut off"),
        ('{"city": "Oslo"', "cut off"),
        ("{'city': 'Oslo'}", "double quotes"),
        ('{"days": 1}{"days": 2}', "one whole JSON object"),
        ("[{}]", "one JSON object"),
        ([{}], "one JSON object"),
        (5, "one JSON object"),
        ('{"days": NaN}', "days: NaN is not a JSON number"),
        ('{"days": 1e999}', "days: Infinity is not"),
        ('{"days": ' + "9" * 5000 + "}", "too large"),
        ({"city": "\ud800"}, "city: the text holds half"),
        ({"city": {1}}, "city: a set is not"),
        ({1: 1}, "a key must be text"),
        (b'{"city": "\xff"}', "not UTF-8"),
        ({"options": '{"size": 1'}, "cut off"),
        ({"a\n- b": 1}, '- ["a\\n- b"]: unknown key'),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_is_no_json_object_is_refused(call, sent, words):
    error = call(forecast, sent).error
    assert error.kind == "invalid_arguments"
    assert words in error.reason


def test_three_mistakes_come_in_one_answer_and_the_mendable_is_not_one(call):
    result = call(forecast, {"citty": "Oslo", "days": 1.5, "options": {"size": "1", "not": "x"}})
    assert result.error.reason.splitlines() == [
        '- citty: unknown key; did you mean "city"?',
        "- days: must be an integer; got 1.5",
        '- options.not: unknown key; did you mean "note"?',
    ]


def test_the_callers_arguments_are_not_changed(call):
    sent = {"days": "1", "options": {"size": None}}
    assert call(forecast, sent).success
    assert sent == {"days": "1", "options": {"size": None}}
