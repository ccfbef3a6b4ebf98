"""Two separately built plugins beside toolcrib's wheel, in a new environment."""

import json

from support import wheels

toolcrib_wheel = wheels.toolcrib_wheel

GITHUB = '''
    from toolcrib import tool

    @tool
    def search(query: str) -> str:
        """Search code."""
        return f"github: {query}"

    @tool
    def rotate_keys() -> str:
        """Rotate the deploy keys."""
        return "rotated"
'''
JIRA = '''
    from pathlib import Path
    from toolcrib import tool

    Path("jira-was-imported").touch()

    @tool
    def search(query: str) -> str:
        """Search tickets."""
        return f"jira: {query}"
'''


def test_two_plugins_are_found_and_curated(tmp_path, toolcrib_wheel):
    github = wheels.plugin_wheel(tmp_path, "github", GITHUB, version="1.2")
    jira = wheels.plugin_wheel(tmp_path, "jira", JIRA, version="0.4")
    new = wheels.NewEnvironment(tmp_path, toolcrib_wheel, github, jira)
    config, trace = new.folder / "tools.toml", new.folder / "jira-was-imported"

    def call(*arguments):
        return json.loads(new.cli("call", *arguments, "--json", check=False).stdout)

    config.write_text("")
    refused = new.cli("manifest", check=False)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert '"github" (toolcrib-github 1.2)' in refused.stderr
    assert '"jira" (toolcrib-jira 0.4)' in refused.stderr

    mend = refused.stderr.partition("tools.toml:\n")[2]
    config.write_text(mend)
    assert new.cli("manifest").stdout.splitlines() == [
        "search: Search code.",
        "rotate_keys: Rotate the deploy keys.",
        "jira_search: Search tickets.",
    ]
    assert call("search", "query=x", "--auto-approve")["content"] == "github: x"
    assert call("jira_search", "query=x", "--auto-approve")["content"] == "jira: x"

    config.write_text(mend + '\n[plugins.github.tools.rotate_keys]\nvisibility = "hidden"')
    assert "rotate_keys" not in new.cli("manifest").stdout
    assert call("rotate_keys", "--auto-approve")["error"]["kind"] == "unknown_tool"
    assert call("rotate_keys", "--as-host")["content"] == "rotated"

    trace.unlink()
    config.write_text("[plugins.jira]\nenabled = false")
    assert [each["plugin"] for each in json.loads(new.cli("list", "--json").stdout)] == [
        "github"
    ] * 2
    assert not trace.exists()
