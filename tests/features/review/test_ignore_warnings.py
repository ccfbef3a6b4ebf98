"""`ignore_warnings`: what `check` and the report leave out, and what they count."""

import re
from pathlib import Path

import pytest

from toolcrib._config.warning_codes import CODES

SHOP = '''
    from toolcrib import tool

    @tool
    def blank(key: str = ""): ...

    @tool
    def void(): ...

    @tool
    def find():
        """Search the shop."""

    @tool
    def seek():
        """Search the shop."""
'''
EMPTY, SIMILAR, BRACES = "empty-description", "similar-descriptions", "missing-braces"
PIN = '[plugins.shop.tools.blank]\npin.key = "k"\n'


@pytest.fixture
def shop(project):
    project.install("shop", SHOP)
    return project


def ignoring(table, *codes):
    return f"[{table}]\nignore_warnings = {list(codes)}\n"


def checked(project, toml, *options):
    """The code of each warning, and the summary from its count of warnings on."""
    project.write("tools.toml", toml)
    done = project.cli("check", "--strict", *options)
    codes = re.findall(r"(?m)^warning: .* \[([a-z-]+)\]$", done.stderr)
    assert done.returncode == bool(codes), done.stderr
    return sorted(codes), done.stdout.strip().rpartition(", ")[2]


def test_with_nothing_ignored_the_summary_is_as_programs_know_it(shop):
    shop.write("tools.toml", "")
    done = shop.cli("check")
    assert (done.returncode, done.stdout) == (
        0,
        "tools.toml: 4 tools (0 hidden) from 1 plugin, 3 warnings\n",
    )
    assert [line.split(": ")[0] for line in done.stderr.splitlines()] == ["warning"] * 3


@pytest.mark.parametrize(
    ("table", "code", "left"),
    [
        ("catalog", EMPTY, [SIMILAR]),
        ("plugins.shop", EMPTY, [SIMILAR]),
        ('plugins.shop.tools."*"', EMPTY, [SIMILAR]),
        ("plugins.shop.tools.void", EMPTY, [EMPTY, SIMILAR]),
        ("plugins.shop.tools.seek", SIMILAR, [EMPTY, EMPTY]),
    ],
)
def test_a_level_silences_what_is_beneath_it(shop, table, code, left):
    codes, summary = checked(shop, ignoring(table, code))
    assert codes == left and summary.endswith(f"({3 - len(left)} ignored)")


def test_it_silences_no_other_tool_or_plugin(shop):
    shop.install("other", 'import toolcrib\n@toolcrib.tool\ndef one(): "One."')
    toml = ignoring("plugins.other", EMPTY, SIMILAR) + ignoring("plugins.shop.tools.find", EMPTY)
    assert checked(shop, toml) == ([EMPTY, EMPTY, SIMILAR], "3 warnings")


def test_the_levels_add_up_also_offline_and_in_the_report(shop):
    toml = ignoring("catalog", SIMILAR) + ignoring("plugins.shop", EMPTY)
    toml += ignoring('plugins.shop.tools."b*"', BRACES) + PIN + "ignore_warnings = []\n"
    assert checked(shop, toml) == ([], "0 warnings (3 ignored)")
    shop.cli("lock")
    assert checked(shop, toml, "--offline") == ([], "0 warnings (3 ignored)")
    page = shop.cli("report", "-o", "-").stdout
    assert "3 ignored." in page and "near-identical" not in page
    assert [
        line for line in shop.cli("explain", "blank").stdout.splitlines() if "ignore" in line
    ] == [
        "ignore_warnings\t[]\ttools.toml:9",
        f'ignore_warnings\t["{BRACES}"]\ttools.toml:6',
        f'ignore_warnings\t["{EMPTY}"]\ttools.toml:4',
        f'ignore_warnings\t["{SIMILAR}"]\ttools.toml:2',
    ]


def test_a_warning_about_many_tools_stays_until_all_ignore_it(project):
    source = "import toolcrib\n@toolcrib.tool(description={!r} * 40_000)\ndef {}(): ..."
    for name in ("one", "two"):
        project.install(name, source.format(name, name))
    toml = ignoring("plugins.one", "prompt-cost")
    assert "prompt-cost" in checked(project, toml, "--format", "mcp")[0]
    toml += ignoring("plugins.two", "prompt-cost")
    assert checked(project, toml, "--format", "mcp") == ([], "0 warnings (1 ignored)")


def test_a_skipped_plugin_is_accepted_in_its_table_and_a_stale_lock_in_the_catalogues(shop):
    toml = ignoring("plugins.shop", EMPTY, SIMILAR, "stale-lock", "plugin-skipped")
    toml += "[plugins.absent]\nrequired = false\n"
    assert checked(shop, toml)[0] == ["plugin-skipped"]
    toml += 'ignore_warnings = ["plugin-skipped"]\n'
    assert checked(shop, toml)[0] == []
    assert shop.cli("lock").returncode == 0
    shop.install("shop", SHOP.replace("the shop", "the store"))
    assert checked(shop, toml)[0] == ["stale-lock"]
    assert checked(shop, toml + ignoring("catalog", "stale-lock"))[0] == []
    assert shop.cli("lock", "--check").returncode == 1


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ('["prompt_cost"]', 'did you mean "prompt-cost"?'),
        ('["*"]', 'the codes are "empty-description"'),
        ('"prompt-cost"', 'write ["prompt-cost"]'),
    ],
)
def test_what_is_no_list_of_codes_is_an_error(project, value, advice):
    (problem,) = project.problems(f"[catalog]\nignore_warnings = {value}")
    assert problem.startswith("tools.toml:2: ") and advice in problem


def test_the_manual_lists_every_code():
    manual = (Path(__file__).parents[3] / "docs" / "operators.md").read_text("utf-8")
    table = manual.partition("| code | when |")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"(?m)^\| `(.*?)`", table)) == sorted(CODES)
