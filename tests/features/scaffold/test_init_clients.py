"""`init --from`, with the files of each client."""

import json

import pytest
import tomli

from support.project import names, tools_named

RUN = {"command": "x"}
SHA = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture
def convert(project):
    def convert(data, name="client.json"):
        file = project.write(name, data if isinstance(data, str) else json.dumps(data))
        done = project.cli("init", "--from", str(file), env={"HOME": str(project.root / "me")})
        assert done.returncode == 0, done.stderr
        return tomli.loads((project.folder / "tools.toml").read_text())["plugins"], done.stderr

    return convert


def enabled(plugins):
    return [name for name, table in plugins.items() if table.get("enabled", True)]


@pytest.mark.parametrize(
    "limit",
    [
        {"mcp": {"excluded": ["B"]}},
        {"mcp": {"allowed": ["a"]}},
        {"disabledMcpjsonServers": ["b"]},
        {"deniedMcpServers": [{"serverCommand": ["y"]}]},
        {"projects": {"/elsewhere": {"disabledMcpServers": ["b"]}}},
        {"permissions": {"deny": ["mcp__b", "Bash(rm:*)", "mcp__ab__*"]}},
        {"permissions": {"deny": ["mcp__b__*"]}},
        {"mcpServers": {"a": RUN, "b": {**RUN, "toolDenylist": ["x"]}}},
    ],
    ids=json.dumps,
)
def test_a_barred_server_is_off(convert, limit):
    plugins, said = convert({"mcpServers": {"a": RUN, "b": {"command": "y"}}, **limit})
    assert enabled(plugins) == ["a"] and 'Server "b" is off' in said


@pytest.mark.parametrize(
    ("file", "other", "limit"),
    [
        (".mcp.json", ".claude/settings.local.json", {"disabledMcpjsonServers": ["b"]}),
        (".mcp.json", "../me/.claude/settings.json", {"permissions": {"deny": ["mcp__b"]}}),
        (
            ".gemini/settings.json",
            "../me/.gemini/mcp-server-enablement.json",
            {"b": {"enabled": 0}},
        ),
        (
            "../me/.gemini/extensions/x/gemini-extension.json",
            "../me/.gemini/settings.json",
            {"mcp": {"excluded": ["b"]}},
        ),
        (".cursor/mcp.json", ".cursor/cli.json", {"permissions": {"deny": ["Mcp(b:*)"]}}),
    ],
)
def test_limits_in_the_clients_other_files_hold(project, convert, file, other, limit):
    project.write(other, json.dumps(limit))
    assert enabled(convert({"mcpServers": {"a": RUN, "b": RUN}}, file)[0]) == ["a"]


@pytest.mark.parametrize(
    ("own", "general", "left"),
    [
        ({"excludeTools": ["drop", "gone"]}, {}, ["read", "write"]),
        ({"includeTools": ["read(x)", "drop", "gone"], "excludeTools": ["drop"]}, {}, ["read"]),
        ({"enabled_tools": []}, {}, []),
        ({"disabledTools": ["write"], "disabled_tools": ["drop"]}, {}, ["read"]),
        ({"tools": ["read", "drop"]}, {"permissions": {"deny": ["mcp__a__dr*"]}}, ["read"]),
        ({}, {"tools": {"exclude": ["drop", "a__write", "b__read"]}}, ["read"]),
    ],
)
def test_a_barred_tool_is_off(project, convert, own, general, left):
    convert({"mcpServers": {"a": {**RUN, **own}}, **general})
    lines = (project.folder / "tools.toml").read_text().splitlines()
    project.install("a", tools_named("read", "write", "drop"))
    rules = [each for each in lines if each.startswith("tools.")]
    assert names(project.compile("\n".join(["[plugins.a]", *rules]))) == left


@pytest.mark.parametrize("file", ["../me/.cursor/mcp.json", "../me/.config/Code/User/mcp.json"])
def test_a_users_settings_name_no_workspace(convert, file):
    plugins, said = convert({"mcpServers": {"a": {**RUN, "args": ["${workspaceFolder}/d"]}}}, file)
    assert plugins["a"]["settings"]["args"] == ["${WORKSPACE_FOLDER}/d"]
    assert 'WORKSPACE_FOLDER: server "a", only the client' in said


def test_variables_keep_their_names_and_are_listed(convert):
    remote = {"url": "https://a.example/mcp", "headers": {"Authorization": "Bearer $MY_PAT"}}
    local = {
        "command": "${CLAUDE_PLUGIN_ROOT}/x",
        "args": ["--port", "${PORT}", "-e", "REGION", "${config:a.b}", "-c", "run $LEVEL"],
        "env": {"PORT": "80", "API_KEY": "%MY_KEY%", "PASSWORD": "12$SECRET"},
    }
    plugins, said = convert({"a": remote, "b": local})
    assert plugins["a"]["settings"]["headers"] == {"Authorization": "Bearer ${MY_PAT}"}
    assert plugins["b"]["settings"] == {
        "command": "${CLAUDE_PLUGIN_ROOT}/x",
        "args": ["--port", "80", "-e", "REGION", "${A_B}", "-c", "run $LEVEL"],
        "env": {"PORT": "80", "API_KEY": "${MY_KEY}", "PASSWORD": "${PASSWORD}"},
    }
    for each in ("MY_PAT:", "MY_KEY:", "CLAUDE_PLUGIN_ROOT:", "A_B:", "reads LEVEL, REGION"):
        assert each in said


def test_servers_of_projects(project, convert):
    projects = {
        "/elsewhere": {"mcpServers": {"c": RUN}, "disabledMcpServers": ["a"]},
        str(project.folder): {"mcpServers": {"b": {"command": "own"}}},
    }
    plugins, said = convert({"mcpServers": {"a": RUN, "b": RUN}, "projects": projects})
    assert enabled(plugins) == ["a", "b"] and plugins["b"]["settings"]["command"] == "own"
    assert '"c" is off: it belongs to the project "/elsewhere"' in said


def test_an_sse_server_is_on(convert):
    url = "https://a.example/sse?v=1"
    plugins, said = convert({"servers": {"a": {"url": url}, "b": {"url": url, "type": "sse"}}})
    assert enabled(plugins) == ["a", "b"] and "is off" not in said


def test_a_commit_is_no_secret(convert):
    args = [
        f"git+https://example.org/o/r@{SHA}#subdirectory=s",
        f"--from=git+ssh://git@example.org/o/r.git@{SHA}",
        *(f"github:o/r#{SHA}", f"o/r#{SHA}", "--rev", SHA, f"https://a.example/tree/{SHA}"),
    ]
    secrets = [f"git+https://{SHA}@example.org/r@{SHA}", f"https://a.example/{SHA}/mcp"]
    plugins, _ = convert({"mcpServers": {"a": {**RUN, "args": args + secrets}}})
    assert plugins["a"]["settings"]["args"] == [
        *args,
        f"git+https://${{A_PASSWORD}}@example.org/r@{SHA}",
        "https://a.example/${A_KEY}/mcp",
    ]


def test_codexs_toml(convert):
    text = """
        model = "m"
        [mcp_servers.a]
        command = "x"
        env_vars = ["REGION"]
        env = { TOKEN = "SECRET" }
        startup_timeout_sec = 20
        disabled_tools = ["drop"]
        [mcp_servers.b]
        url = "https://b.example/mcp"
        bearer_token_env_var = "B_PAT"
        http_headers = { X-Version = "2" }
        env_http_headers = { X-Team = "TEAM" }
        enabled = false
    """
    plugins, said = convert(text, "config.toml")
    env = {"REGION": "${REGION}", "TOKEN": "${TOKEN}"}
    assert plugins["a"]["settings"] == {"command": "x", "env": env, "start_timeout": 20}
    assert plugins["a"]["tools"]["drop"]["enabled"] is False
    assert plugins["b"]["settings"]["headers"] == {
        "X-Version": "2",
        "X-Team": "${TEAM}",
        "Authorization": "Bearer ${B_PAT}",
    }
    assert enabled(plugins) == ["a"] and "not carried" not in said and "SECRET" not in said


def test_geminis_policies_hold(project, convert):
    rules = """
        rule = [
            { mcpName = "a", toolName = ["drop"], decision = "deny" },
            { mcpName = "a", decision = "allow" },
            { toolName = "run_shell_command", decision = "deny" },
            { mcpName = "b", decision = "deny" },
        ]
    """
    project.write("../me/.gemini/policies/p.toml", rules)
    plugins, said = convert({"mcpServers": {"a": RUN, "b": RUN}}, ".gemini/settings.json")
    assert enabled(plugins) == ["a"] and "policy file bars it" in said
    assert plugins["a"]["tools"] == {"drop": {"enabled": False, "optional": True}}


def test_a_codex_project_limits_the_users_servers(project, convert):
    limits = '[mcp_servers]\na.disabled_tools = ["drop"]\nb.enabled = false'
    project.write(".codex/config.toml", limits)
    servers = '[mcp_servers]\na.command = "x"\nb.command = "x"'
    plugins, _ = convert(servers, "../me/.codex/config.toml")
    assert enabled(plugins) == ["a"] and plugins["a"]["tools"]["drop"]["enabled"] is False


def test_what_is_no_server_is_skipped_and_named(project, convert):
    project.write(".claude/settings.local.json", "")
    servers = {"a": RUN, "b": {"source": "extension"}}
    projects = {"/elsewhere": {"mcpServers": {"c": {"type": "sdk"}}}}
    plugins, said = convert({"mcpServers": servers, "projects": projects}, ".mcp.json")
    assert list(plugins) == ["a"]
    for each in ('"b" has neither', '"c" has neither', "settings.local.json is empty"):
        assert each in said


@pytest.mark.parametrize("file", [".vscode/mcp.json", ".gemini/settings.json"])
def test_a_password_may_start_with_a_dollar(convert, file):
    args = ["pg://u:$UPER1@h/$DB", "--token", "$UPER2", "--password=$HOME"]
    local = {**RUN, "args": args, "env": {"DB_PASSWORD": "$UPER3"}}
    remote = {"url": "https://a.example/?key=$UPER4", "headers": {"X-Api-Key": "$UPER5"}}
    plugins, said = convert({"servers": {"a": local, "b": remote}}, file)
    assert str(plugins).count("UPER") == said.count("UPER") == (5 if "gemini" in file else 0)
    assert "/${DB}" in str(plugins) and "--password=${HOME}" in str(plugins)
