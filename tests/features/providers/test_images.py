"""An image reaches a provider under its true type, or a line says why it does not."""

import pytest

from support.pictures import gif, jpeg, png, webp
from support.provider_rules import FORMATS
from toolcrib import Executor, Image, ToolCatalog, ToolFailure, ToolRequest, ToolResult


def sent(format, *results):
    calls = [ToolRequest(f"c{index}", "shot", {}) for index in range(len(results))]
    return str(Executor(ToolCatalog()).write_results(format, calls, results))


def shot(data, media_type="image/png", copies=1):
    return ToolResult("Taken.", attachments=(Image(data, media_type),) * copies)


def pictures_in(text):
    marks = (";base64,", "'type': 'image'", "'inlineData'", "'bytes'")
    return sum(map(text.count, marks))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("data", "label", "kind"),
    [
        (jpeg(), "image/png", "jpeg"),
        (jpeg(), "image/jpg", "jpeg"),
        (png(8000, 10) + b"trailing", "image/gif", "png"),
        (webp(), "image/PNG; q=1", "webp"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_is_labelled_by_its_bytes(format, data, label, kind):
    text = sent(format, shot(data, label))
    assert pictures_in(text) == 1
    assert (f"'format': '{kind}'" if format == "bedrock" else f"image/{kind}") in text
    assert label not in text


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("data", "why"),
    [
        (png(10, 9000), "10 by 9,000 pixels"),
        (jpeg(8001, 8), "8,001 by 8 pixels"),
        (webp(9000, 2), "9,000 by 2 pixels"),
        (b"", "it is empty"),
        (b"<html>Not found</html>", "damaged"),
        (png().replace(b"IDATx", b"IDATy"), "damaged"),
        (png(0, 0), "damaged"),
        (png(padding=20_000_000), "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_refused_is_left_out_with_a_line(format, data, why):
    text = sent(format, shot(data))
    assert pictures_in(text) == 0
    assert "Taken." in text and why in text and "left out" in text


@pytest.mark.parametrize("data", [png(), jpeg(), gif()[:-1], webp()], ids=range(4))
def test_a_file_that_ends_early_is_left_out(data):
    assert pictures_in(sent("anthropic", shot(data))) == 1
    for length in range(len(data)):
        assert pictures_in(sent("anthropic", shot(data[:length]))) == 0


@pytest.mark.parametrize(
    ("result", "takers"),
    [
        (shot(gif()), set(FORMATS) - {"gemini"}),
        (shot(gif(9000, 1)), set()),
        (shot(gif(frames=2)), {"anthropic", "bedrock"}),
        (shot(png(padding=4_500_000)), {"openai", "openai-responses", "gemini"}),
    ],
)
def test_each_provider_has_its_own_limits(result, takers):
    assert {each for each in FORMATS if pictures_in(sent(each, result))} == takers


@pytest.mark.parametrize(
    ("format", "data", "kept"),
    [
        ("bedrock", png(), 20),
        ("anthropic", png(), 100),
        ("anthropic", png(2001, 1), 20),
        ("anthropic", png(padding=3_000_000), 6),
        ("openai", png(), 120),
    ],
    ids=range(5),
)
def test_the_results_of_one_reply_share_the_limits(format, data, kept):
    text = sent(format, *[shot(data, copies=15)] * 8)
    assert pictures_in(text) == kept
    assert ("no room for more images" in text) == (kept < 120)


def test_many_images_that_are_left_out_take_few_lines():
    images = tuple(Image(png(8001 + more, 1)) for more in range(200))
    text = sent("openai", ToolResult(attachments=images))
    assert len(text) < 1000 and "195" in text


@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
def test_an_error_says_that_its_image_is_left_out(format):
    failed = ToolResult("No.", None, (Image(png()),), error=ToolFailure("failed", "shot", "No."))
    text = sent(format, failed)
    assert pictures_in(text) == 0 and "left out" in text
