"""Links as mail and chat clients render them, and prose that only looks like a link."""

import pytest

from toolcrib_risk.destinations import Trusted

TRUSTED = Trusted(["docs.acme.example"])


@pytest.mark.parametrize(
    "text",
    [
        '<img src="/\t/evil.example/x">',
        '<img src="/&NewLine;/evil.example/x">',
        '<img src="h\tttp:evil.example">',
        '<img src="//evil\u3002example/a">',
        "<img SRC = //evil%2eexample/a>",
        "<img src='//3221225985/a'>",
        '<img src="//[2001:db8::1]/a">',
        '<img src="//.@evil.example">',
        '<img src="// @evil.example">',
        '<img src="            https:// @evil.example">',
        "![x](//3221225985/a)",
        "![x](<//evil%2eexample/a>)",
        '<p style="background:url(//3221225985/a)">',
        "https://docs.acme.example\u3002evil.example",
        "https://docs.acme.example_.evil.example",
        "https://`@evil.example",
    ],
)
def test_a_link_that_a_browser_would_follow_elsewhere_is_found(text):
    assert list(TRUSTED.strange_links(text))


@pytest.mark.parametrize(
    "text",
    [
        "Use http:// or https:// links.",
        "Add the `https://` prefix.",
        'It starts with "https://"',
        "**HTTP:** 404",
        "_https://docs.acme.example_ and ~~https://docs.acme.example~~",
        "\u00abhttps://docs.acme.example\u00bb",
        "\u89c1 https://docs.acme.example\u3002",
        '<a href="//docs.acme.example/a b">x</a> <img src="cid:logo"> [y](/docs/a.md) [z](#top)',
        '[docs](https://docs.acme.example "The manual")',
    ],
)
def test_ordinary_text_holds_no_strange_link(text):
    assert list(TRUSTED.strange_links(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        *("see evil.example/x", "(evil.example?q=1)", "_evil.example/x_", '"evil.example:81/x"'),
        *("- Evil.Example./x", "a,evil.example/x", "...evil.example/x", "evil.xn--p1ai/x"),
        *("docs.acme.example.evil.example/x", "\u00e9docs.acme.example/x", "a.\u0440\u0444/x"),
        *("docs.acme.example/?next=evil.example/x", "evil.js.example/x", "evil.tsinghua/x"),
    ],
)
def test_a_bare_name_with_a_path_is_a_link(text):
    assert list(TRUSTED.strange_links(text))


@pytest.mark.parametrize(
    "text",
    [
        *("See docs.acme.example/a.", "_docs.acme.example/a_", "docs.acme.example/my_a.md?x=1"),
        *("Node.js/React and/or a.txt/b.txt", "src/app.old/main.py", "conf.d/site", "10.0.0.0/8"),
        *("3.5km/h, i.e./e.g. v1.2/v1.3", 'Seen "main.py?" Or README.md#top?', "os.path.join"),
    ],
)
def test_a_trusted_name_a_file_or_a_number_with_a_slash_is_none(text):
    assert list(TRUSTED.strange_links(text)) == []
