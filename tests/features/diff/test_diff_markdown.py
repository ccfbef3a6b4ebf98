"""The Markdown form of `diff` is safe to post, and fits a comment."""

import json
import re

from markdown_it import MarkdownIt

from support.project import tools_named
from support.repository import commit, lock

TOP = "[catalog]\ndiscover = false\n[plugins.many]\n"
MARKUP = [
    "[link](https://example.com) ![image](x.png) <img src=x> <!-- www.example.com",
    "@someone #12 :smile: **bold** ~~gone~~ $x$ &amp; a | b",
    "` @someone `` #12 ``` <b> \\`",
    "`" * 200 + " @someone",
    "one\n\n# heading\n```\n| a |\n|---|\r- item\u2028> quote",
    "hidden\u200b\u202e\U000e0041\u3164\x1b[2J",
]


def comment(project, count, after):
    project.install("many", tools_named(*(f"tool_{n}" for n in range(count))))
    project.write("tools.toml", TOP)
    lock(project)
    commit(project.folder)
    project.write("tools.toml", TOP + after)
    done = project.cli("diff", "--markdown")
    assert done.returncode == 1, done.stderr
    return done.stdout


def test_descriptions_and_names_stay_text(project):
    lines = ['approval = "never"']
    for n, text in enumerate(MARKUP):
        written = json.dumps(text, ensure_ascii=False)
        lines.insert(0, f"tools.tool_{n}.description = {written}")
        lines.append(f'[profiles.{written}]\ntools = ["tool_{n}"]')
    text = comment(project, len(MARKUP), "\n".join(lines))

    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    inline = [child for block in blocks for child in block.children or ()]
    assert {re.sub("_(open|close)", "", each.type) for each in blocks} == {
        *("heading", "paragraph", "bullet_list", "list_item", "inline")
    }
    assert {each.type for each in inline} == {"text", "code_inline"}
    assert all(re.fullmatch(r"[\w ,.:()>-]*", e.content) for e in inline if e.type == "text")
    assert {MARKUP[0], MARKUP[1], MARKUP[2]} <= {each.content for each in inline}
    assert text.isascii() and text.replace("\n", "").isprintable()
    assert re.findall("(?m)^#+ (.*)", text) == ["Changes to the tools", "Looser", "Words"]
    assert "changes from `HEAD`" in text.split("\n\n")[1]


def test_the_rest_is_cut_before_what_got_looser(project):
    lines = (
        f'tools.tool_{n} = {{ description = "{n} {"é" * 900}", max_output = {60_000 + n} }}'
        for n in range(200)
    )
    text = comment(project, 200, "\n".join(lines))
    assert len(text.encode()) <= 65_536
    assert text.count("`max_output`") == 200
    assert f"with {200 - text.count('`description`')} changes left out" in text.partition("###")[0]
