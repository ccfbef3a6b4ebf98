"""The manual's examples run, page by page, in the order written.

A block with a title is a file. Other Python blocks share one namespace. In a console block each
command must succeed, and print the lines that follow it.
"""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def examples(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [block for block in blocks if block[1] or block[0] in ("python", "console")]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_the_examples_run(project, page):
    program = ""
    for language, title, text in examples(page):
        if title:
            project.write(title, text)
            if language == "python":
                program += f"import toolcrib\nassert toolcrib.compile({module_config(title)})\n"
        elif language == "python":
            program += text
        else:
            for command, expected in re.findall(r"^\$ toolcrib (.*)\n((?:[^$].*\n)*)", text, re.M):
                done = project.cli(*shlex.split(command))
                assert done.returncode == 0, (command, done.stderr)
                assert expected in done.stdout
    done = project.python("-c", program)
    assert done.returncode == 0, done.stderr


def module_config(file):
    return {"plugins": {"example": {"module": file}}}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / target if target else page).read_text("utf-8")
        headings = [re.sub(r"[^\w -]", "", h).lower() for h in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in [each.replace(" ", "-") for each in headings]
