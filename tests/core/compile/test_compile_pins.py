"""`pin` and `params`."""

from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator

from support.project import WEATHER, call_once

RULE = "[plugins.weather.tools.forecast]\n"


@pytest.fixture(autouse=True)
def weather(project):
    project.install("weather", WEATHER)


def test_a_pin_is_gone_from_the_schema_and_cannot_be_overridden(project):
    catalog = project.compile(RULE + 'pin = { city = "Oslo" }')
    assert "city" not in str(catalog.get("forecast").parameters)
    assert call_once(catalog, "forecast").content == "Oslo 3"
    refused = call_once(catalog, "forecast", {"city": "Rome"}, as_host=True)
    assert refused.error.kind == "invalid_arguments"


def test_a_parameter_gets_new_words(project):
    catalog = project.compile(RULE + 'params.city.description = "In Norway."')
    assert catalog.get("forecast").params[0] == ("city", "In Norway.", True)


def test_a_nearer_rule_keeps_the_other_pins_of_a_farther_one(project):
    catalog = project.compile("""
        [plugins.weather.tools]
        forecast.pin = { days = 1 }
        "fore*".pin = { days = 9, city = "Oslo" }
    """)
    assert call_once(catalog, "forecast").content == "Oslo 1"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('pin = { days = "many" }', 'the pin "days" of tool "forecast" is wrong'),
        ("pin = { days = true }", "integer"),
        ("pin = { days = 1.5 }", "integer"),
        ("pin = { dys = 1 }", 'no parameter "dys"\n  did you mean "days"?'),
        ('params.cty.description = "x"', 'no parameter "cty"\n  did you mean "city"?'),
    ],
)
def test_a_wrong_pin_is_an_error_with_its_line(project, line, expected):
    (problem,) = project.problems(RULE + line)
    assert problem.startswith("tools.toml:2: ")
    assert expected in problem


def test_a_pin_arrives_as_its_python_type_and_anew_each_time(project):
    def book(day: date, tags: list[str]):
        tags.append("seen")
        return [day.year, tags]

    rule = "plugins.host.tools.book.pin = { tags = [], day = %s }"
    catalog = project.compile(rule % "2024-02-29", tools=[book])
    assert [call_once(catalog, "book").data for _ in range(2)] == [[2024, ["seen"]]] * 2
    (problem,) = project.problems(rule % '"2023-02-29"', tools=[book])
    assert 'the pin "day"' in problem


def test_a_validator_that_breaks_on_a_pin_is_a_problem(project):
    def pick(key: Annotated[str, AfterValidator(lambda key: {}[key])]): ...

    (problem,) = project.problems('plugins.host.tools.pick.pin.key = "x"', tools=[pick])
    assert problem.startswith("tools.toml:1: ")
    assert "KeyError" in problem
