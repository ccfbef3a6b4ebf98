import os
import tracemalloc

import pytest


def test_the_tools(project):
    tools = {each.name: each for each in project.compile("[plugins.files]")}
    assert {each.category for each in tools.values()} == {"io"}
    assert [n for n in tools if tools[n].read_only] == ["file_read", "file_list", "file_search"]
    assert [n for n in tools if not tools[n].read_only] == ["file_write", "file_edit"]


def test_ranges(call, put):
    put("a", b"one\n\nthree\x0c\nfour")
    assert call("read", path="a").content == "1\tone\n2\t\n3\tthree\x0c\n4\tfour"
    part = call("read", path="a", start_line=2, end_line=3)
    assert (part.data["text"], part.data["next_line"]) == ("\nthree\x0c", 4)
    assert "start_line=4" in part.content
    assert "ends at line 4" in call("read", path="a", start_line=5).content
    assert call("read", path="a", start_line=3, end_line=2).error.kind == "invalid_arguments"
    put("a", b"")
    assert "empty" in call("read", path="a").content


def test_pages_add_up_to_the_file(call, put):
    lines = [f"{number} " + "é" * 50 for number in range(6000)]
    put("a", "".join(line + "\r\n" for line in lines).encode())
    seen, start = [], 1
    while start:
        result = call("read", path="a", start_line=start)
        assert len(result.content) < 45_000
        seen += result.data["text"].split("\n")
        start = result.data["next_line"]
    assert seen == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-32"])
def test_encodings(call, put, encoding):
    put("a", "café\r\nthé".encode(encoding))
    assert call("read", path="a").content == "1\tcafé\n2\tthé"


def test_a_huge_line(call, put):
    put("a", b"x" * 3_000_000 + b"END\nnext\n")
    result = call("read", path="a")
    assert len(result.content) < 2100
    assert "column=2001" in result.content and result.content.endswith("2\tnext")
    assert call("read", path="a", end_line=1, column=3_000_000).data["text"] == "xEND"
    assert "xEND" in call("search", pattern="END", path="a").content
    edit = call("edit", path="a", old="END", new="FIN")
    assert "xFIN" in edit.content and len(edit.content) < 1000


def test_images(call, put):
    picture = b"\x89PNG\r\n\x1a\n" + bytes(40)
    path = put("picture.dat", picture)
    (image,) = call("read", path="picture.dat").attachments
    assert (image.data, image.media_type) == (picture, "image/png")
    os.truncate(path, 6 << 20)
    assert "5 MiB" in call("read", path="picture.dat").error.reason
    put("text.png", b"words")
    assert call("read", path="text.png").content == "1\twords"


@pytest.mark.parametrize("head", [b"", b"text\n" * 1700])
def test_five_gigabytes(call, put, head):
    path = put("big", head)
    os.truncate(path, 5 << 30)
    tracemalloc.start()
    try:
        read = call("read", path="big")
        far = call("read", path="big", start_line=5000)
        edit = call("edit", path="big", old="text", new="b")
        append = call("write", path="big", content="b", mode="append")
        search = call("search", pattern="text")
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()
    assert ("256 MiB" if head else "binary") in read.content
    assert far.is_error and "16 MiB" in edit.error.reason and "64 MiB" in append.error.reason
    assert search.data["matches"] == [] and ("big (over" in search.content) == bool(head)
    assert path.stat().st_size == 5 << 30


@pytest.mark.parametrize("name", ["fifo", "folder", "binary"])
def test_what_is_not_text(call, put, name):
    os.mkfifo("fifo")
    os.mkdir("folder")
    put("binary", b"a\0b")
    assert call("read", path=name).is_error
    assert call("edit", path=name, old="a", new="b").is_error
    assert call("write", path=name, content="b", mode="append").is_error
    assert call("search", pattern="^a").content == "No matches."


def test_listing(call, put):
    put(".gitignore", b"built/\n")
    put("built/x", b"")
    put("src/deep/a", b"abc")
    put("two\nlines", b"")
    put(os.fsdecode(b"\xe9"), b"")
    os.symlink("src", "link")
    lines = call("list", depth=3).content.split("\n")
    assert {"built/", "link (link)", "src/deep/a (3 bytes)", '"two\\nlines" (0 bytes)'} < set(lines)
    assert not any(line.startswith(("built/x", "link/")) for line in lines)
    assert call("list", path="src").content == "src/deep/"
    assert call("list", path="built").content == "built/x (0 bytes)"
    result = call("list", depth=3, limit=2, offset=1)
    assert result.content.split("\n")[:2] == lines[1:3] and "offset=3" in result.content
    assert call("list", path="missing").is_error
