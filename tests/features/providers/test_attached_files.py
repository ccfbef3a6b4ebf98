"""A `File`, from the tool that returns it to the message that carries it."""

import json
from base64 import b64decode, b64encode
from dataclasses import replace

import pytest

from support.documents import compressed_pdf, pdf, wav
from support.giving import executor, sent
from support.pictures import png
from toolcrib import File, Image, ToolResult

PDF = File(pdf(), "application/pdf", "report.pdf")
PROVIDERS = ["anthropic", "openai", "openai-responses", "gemini", "bedrock"]


def carries(messages, data):
    return b64encode(data).decode() in str(messages) or repr(data) in str(messages)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("text", "text/plain"), "must be bytes"),
        ((b"", "pdf"), "looks like"),
        ((b"", "text/plain; a=b\nc"), "looks like"),
        ((b"", "text/plain", 3), "must be text"),
    ],
)
def test_a_malformed_file_is_refused(arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        File(*arguments)


def test_alone_in_a_list_and_in_a_result():
    line = f'[file: "report.pdf", application/pdf, {len(PDF.data)} bytes]'
    assert executor(PDF).call("give") == ToolResult(line, None, (PDF,))
    assert executor([{"a": 1}, PDF]).call("give") == ToolResult('{"a": 1}', {"a": 1}, (PDF,))
    assert executor(ToolResult("Hi", None, (PDF,))).call("give").attachments == (PDF,)


def test_the_annotation_promises_no_schema():
    def give() -> list[File]: ...

    assert executor(give).catalog.get("give").output_schema is None


def test_a_name_stays_on_its_line():
    result = executor(replace(PDF, name='a"]\n\x1b[2J\u202e\ud800')).call("give")
    assert result.content.isprintable()


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize("kind", ["Application/PDF; v=1", "application/octet-stream"])
def test_a_pdf_is_labelled_by_its_bytes(format, kind):
    assert sent(format, ["x", replace(PDF, media_type=kind)]) == sent(format, ["x", PDF])
    assert carries(sent(format, PDF), PDF.data)


@pytest.mark.parametrize("format", [*PROVIDERS, "mcp"])
def test_a_file_that_is_a_picture_goes_as_one(format):
    assert sent(format, ["x", File(png(), "IMAGE/PNG")]) == sent(format, ["x", Image(png())])


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize(
    ("data", "kind", "why"),
    [
        (b"", "application/pdf", "it is empty"),
        (pdf()[:-40], "application/pdf", "its data is damaged"),
        (b"<html>Not found</html>", "application/pdf", "its data is damaged"),
        (pdf(trailer=b"/Encrypt 9 0 R"), "application/pdf", "it is encrypted"),
        (b"PK\3\4 and more", "application/zip", "does not take this type"),
        (b"no sound at all", "audio/wav", "cannot be shown"),
        (b"no workbook", "application/vnd.ms-excel", "cannot be shown"),
    ],
    ids=["empty", "cut", "html", "encrypted", "zip", "noise", "office"],
)
def test_what_a_provider_would_refuse_is_described(format, data, kind, why):
    messages = sent(format, ["x", File(data, kind, "it")])
    assert why in str(messages)
    assert f"{kind}, {len(data)} bytes" in str(messages)
    assert not (data and carries(messages, data))


def test_limits_on_pages_size_and_count():
    for long in (pdf(101), compressed_pdf(101)):
        assert "it has 101 pages" in str(sent("anthropic", File(long, "application/pdf")))
        assert carries(sent("gemini", File(long, "application/pdf")), long)
    large = File(pdf(trailer=b" " * 4_500_000), "application/pdf")
    assert "the limit is 4,500,000 bytes" in str(sent("bedrock", large))
    text, *documents = sent("bedrock", [PDF] * 6)[0]["content"][0]["toolResult"]["content"]
    assert (len(documents), "no room" in text["text"]) == (5, True)


@pytest.mark.parametrize("format", [*PROVIDERS, "mcp"])
def test_max_output_holds_for_text_files(format):
    messages = sent(format, File(b"word " * 200, "text/csv"), max_output=500)
    assert "the limit for text is 500 characters" in str(messages)
    assert len(str(messages)) < 500


def test_text_is_read_by_its_charset_and_never_becomes_the_users():
    (message,) = sent("openai", File("año".encode("latin-1"), "text/csv; charset=ISO-8859-1"))
    assert (message["role"], message["content"][-4:]) == ("tool", "\naño")


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [("①あ", "cp932", "shift_jis"), ("“a”", "cp1252", '"ISO-8859-1"'), ("é", "utf-8", "punycode")],
)
def test_a_charset_is_read_as_browsers_read_it(text, codec, label):
    (message,) = sent("openai", File(text.encode(codec), f"text/plain; charset={label}"))
    assert message["content"].endswith(f"\n{text}")


def test_an_mcp_client_gets_any_file_whole():
    files = [File(wav(), "audio/wav"), File(b"%PDF-", "application/pdf", "../a b.pdf")]
    _, sound, cut, text = sent("mcp", [*files, File(b"a,b", "text/csv")])[0]["content"]
    assert (sound["type"], b64decode(sound["data"])) == ("audio", wav())
    assert b64decode(cut["resource"]["blob"]) == b"%PDF-"
    assert cut["resource"]["uri"].endswith("-..%2Fa%20b.pdf")
    assert text["resource"]["text"] == "a,b"


@pytest.mark.parametrize(
    ("kind", "encoding"),
    [("text/plain", "utf-8"), ("text/csv", "utf-16"), ("application/octet-stream", "utf-8")],
)
def test_redact_covers_text_and_names(kind, encoding):
    file = File('is k"77'.encode(encoding), kind, 'k"77.txt')
    result = executor([file, PDF], redact=['k"77', "Catalog"]).call("give")
    assert result.attachments == (File(b"is [redacted]", kind, "[redacted].txt"), PDF)
    assert "77" not in result.content


def test_the_cache_keeps_files_and_select_drops_them():
    runs = []
    files = (PDF, Image(b"a"), File(b"a", "image/png"))
    made = executor(lambda: runs.append(1) or files, cache=60)
    assert [made.call("give").attachments for _ in range(2)] == [files, files]
    assert runs == [1]
    assert executor([{"a": 1}, PDF], select="a").call("give") == ToolResult("1", 1)


def test_the_command_line_and_an_isolated_plugin(project):
    source = """
        from toolcrib import File, Image, tool

        @tool(read_only=True)
        def give():
            "Files."
            return [File(b"a", "audio/wav", "é.wav"), File(b"b", "a/b"), Image(b"c")]
    """
    project.install("giver", source)
    project.write("tools.toml", "[catalog]\ndiscover = false\n[plugins.giver]\nisolate = true")
    done = project.cli("call", "give", "--json", "--auto-approve")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["attachments"] == [
        {"media_type": "audio/wav", "data": "YQ==", "name": "é.wav"},
        {"media_type": "a/b", "data": "Yg==", "name": None},
        {"media_type": "image/png", "data": "Yw=="},
    ]
