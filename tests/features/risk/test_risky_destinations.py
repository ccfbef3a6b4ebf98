"""Whatever is trusted must lead to a trusted place, as other parsers read it."""

import random
from email.utils import getaddresses

import pytest

from support.destinations import PATTERNS, is_ours, urls
from toolcrib_risk.destinations import Trusted

TRUSTED = Trusted([*PATTERNS, "#team-*", "team-*", "Zoë", "4711", "kim@bank.example", "*.0.0.1"])


@pytest.mark.parametrize(
    "value",
    [
        *("bob@acme.example", "Bob.O'Neil+x@ACME.example", "#team-a", "ZOË", 4711),
        *("docs.acme.example", "www.acme.example/a?b=c#d", "HTTPS://Docs.Acme.Example.:8443/é"),
        *("https://a.b.acme.example/@kim/pkg@1.2.3", "http://127.0.0.1/"),
        "https://docs.acme.example/?q=https://evil.example",
    ],
)
def test_a_plain_destination_is_trusted(value):
    assert TRUSTED.has(value)


@pytest.mark.parametrize(
    "value",
    [
        *(f"eve@evil.example{each}bob@acme.example" for each in (",", ";", " ", "\n", "", "(")),
        *("Bob <bob@acme.example>", '"eve@evil.example"@acme.example', "bob@acme.example\n"),
        *("eve%evil.example@acme.example", "evil.example!eve@acme.example", "*@acme.example"),
        *("bob@acme.example.evil.example", "bob@notacme.example", "bob@\u0430cme.example"),
        *("\u212aim@bank.example", "evil.example/.acme.example", "evil.example#@acme.example"),
        *("https://docs.acme.example@evil.example", "https://eve@docs.acme.example"),
        *("https://evil.example\\.acme.example", "https://docs.acme.example\\@evil.example"),
        *("https://docs.acme.example\t.evil.example", "https://docs.acme.example%2eevil.example"),
        *("https://docs.acme.example\u3002evil.example", "https://team-a.evil.example"),
        *("https://docs.acme.example/,https://evil.example", "www.acme.example/@evil.example"),
        *("https://docs.acme.example/ evil.example", "javascript://docs.acme.example/%0aalert(1)"),
        *("http://0177.0.0.1/", "https:evil.example", "//evil.example", "#team-a,#public"),
        *({"to": "bob@acme.example"}, ["bob@acme.example"], True, 4711.5),
    ],
)
def test_a_destination_that_could_hide_another_is_not(value):
    assert not TRUSTED.has(value)


@pytest.mark.parametrize(
    "text",
    [
        "See https://docs.acme.example. Or (www.acme.example), or **https://docs.acme.example**!",
        '<a href="https://docs.acme.example">docs.acme.example</a> <https://docs.acme.example>',
        "[https://docs.acme.example](https://docs.acme.example/a) https://docs.acme.example\nBye",
        "Use https: it is safe. // a comment. Awww. 3//4, notes.txt, mailto:bob@acme.example.",
        '{"a": "https://docs.acme.example", "b": "R&D &#38; more"} https://docs.acme.example...',
    ],
)
def test_harmless_text_has_no_strange_link(text):
    assert list(TRUSTED.strange_links(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        *("see www.evil.example", "_WWW.evil.example_", "xhttps://evil.example", "s3://evil"),
        *("![](//evil.example/a)", "http:evil.example", "https:\\\\evil.example"),
        *("[https://docs.acme.example](https://evil.example)", "mailto:eve@evil.example"),
        *("https://docs.acme.example).evil.example", "https://docs.acme.example>@evil.example"),
        '<img src="https://docs.acme.example @evil.example">',
        '<img src="https://docs.acme.example\n.evil.example">',
        *("https&#58;&#47;&#47;evil.example", "https://docs.acme.example:1@evil.example"),
        *("https://docs.acme.example/?next=https://evil.example", "https:///evil.example"),
        "https://docs.acme.example" + "," * 1000 + "@evil.example",
    ],
)
def test_a_link_is_found_in_any_dress(text):
    assert list(TRUSTED.strange_links(text))


def test_a_trusted_value_is_no_strange_address_to_a_reader_of_rfc_5322():
    chance, trusted = random.Random(5322), Trusted(PATTERNS)
    parts = ["bob", "@acme.example", "@evil.example", *"@.,;:<>()\"\\ \n+'%!=?[]/"]
    made = (
        "".join(chance.choices(parts, [30, 20, 6, *[1] * (len(parts) - 3)], k=4))
        for _ in range(20_000)
    )
    passed = {each for each in (*made, *urls()) if trusted.has(each) and "@" in each}
    assert len(passed) > 10
    for value in passed:
        for _, address in getaddresses([value]):
            domain = address.partition("@")[2]
            assert "evil.example" not in domain or is_ours(domain), value


@pytest.mark.parametrize("unit", ["www.", "//", "a", "@", '"https://docs.acme.example', "&#1", " "])
def test_a_large_repetitive_argument_is_judged_to_its_end(unit):
    text = unit * (100_000 // len(unit))
    assert "evil.example" in list(TRUSTED.strange_links(f"{text} https://evil.example"))
    assert not TRUSTED.has(f"https://docs.acme.example/{text}@evil.example")
