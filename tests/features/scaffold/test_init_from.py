import json
import re

import pytest
import tomli

from toolcrib._base.environment import Environment
from toolcrib_scaffold.client_settings import Servers

SETTINGS = r"""
{
  // Comments and trailing commas, as editors allow.
  "mcpServers": {
    "git": {"command": "uvx", "args": ["mcp-server-git", "--repository", "C:\\code\\a b"],},
    "hub one": {
      "command": "docker", /* the image */
      "args": ["run", "-e", "REGION=north-SECRET", "--api-key", "SECRET-1", "--token=SECRET-2",
               "postgres://app:SECRET-3@db/x", "ghp_SECRET456789", "${odd", "-e", "PLAIN"],
      "env": {"HUB_TOKEN": "SECRET-4", "DEBUG": true, "DATA": "/srv/data", "ODD": "SECRET-5"},
    },
    "hub two": {"command": "hub", "env": {"HUB_TOKEN": "SECRET-6"}, "autoApprove": ["x"]},
    "remote": {
      "url": "https://mcp.example/s/SECRET7aaaaaaaaaaaaaaaaaaaaaaaa/mcp?api_key=SECRET-8&v=2",
      "headers": {"Authorization": "Bearer SECRET-9", "X-Team": "${env:TEAM}"},
      "disabled": true
    },
  },
}
"""


def converted(project, text, encoding="utf-8"):
    (project.folder / "client.json").write_bytes(text.encode(encoding))
    done = project.cli("init", "--from", "client.json")
    assert done.returncode == 0, done.stderr
    written = (project.folder / "tools.toml").read_text("utf-8")
    return tomli.loads(written)["plugins"], written, done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_servers_become_tables_and_no_secret_is_copied_or_shown(project, encoding):
    plugins, written, said = converted(project, SETTINGS.replace("\n", "\r\n"), encoding)
    assert "SECRET" not in written + said
    assert plugins["git_mcp"] == {
        "use": "mcp",
        "settings": {"command": "uvx", "args": ["mcp-server-git", "--repository", "C:\\code\\a b"]},
    }
    one, two = (plugins[name]["settings"] for name in ("hub one", "hub two"))
    assert one["env"] == {
        "HUB_TOKEN": "${HUB_TOKEN}",
        "DEBUG": "true",
        "DATA": "/srv/data",
        "ODD": "${ODD}",
    }
    assert two["env"] == {"HUB_TOKEN": "${HUB_TWO_HUB_TOKEN}"}
    assert one["args"][3:5] == ["--api-key", "${HUB_ONE_API_KEY}"]
    assert one["args"][6] == "postgres://app:${HUB_ONE_PASSWORD}@db/x"
    assert Environment().expand(one["args"][8:]) == ["${odd", "-e", "PLAIN"]
    assert plugins["remote"]["enabled"] is False
    assert plugins["remote"]["settings"] == {
        "url": "https://mcp.example/s/${REMOTE_KEY}/mcp?api_key=${REMOTE_API_KEY}&v=2",
        "headers": {"Authorization": "Bearer ${REMOTE_TOKEN}", "X-Team": "${TEAM}"},
    }
    assert 'HUB_TOKEN: server "hub one", env' in said
    assert "not carried over: autoApprove" in said
    assert "by guess" in said and "before you commit" in said


def carried(project, **server):
    """The settings with each variable as `<>`, and the notes."""
    file = project.write("client.json", json.dumps({"mcpServers": {"a": server}}))
    servers = Servers(str(file), ())
    table = re.sub(r"\$\{\w+\}", "<>", servers.tables[0])
    return tomli.loads(table)["plugins"]["a"]["settings"], "\n".join(servers.notes)


@pytest.mark.parametrize(
    "marked",
    [
        ['{"url":"https://a.example","apiKey":"<S>"}'],
        ["-c", '{"a": {"token": "<S \\" S>", "pin": <42>}, "keys": <["S"]>, "auth": true}'],
        ['{"dsn":"Server=h;Password=<S>","b":"x"}'],
        ["jdbc:sqlserver://h;user=sa;password=<S>"],
        ["Server=h;User Id=sa;Password=<S>;"],
        ["Password=<S S>;Server=h"],
        ["--dsn=Server=h;Pwd=<{S;S}>;Database=d"],
        ["host=h password=<S> dbname=d"],
        ["https://u:<S@S>@h/x?token=<S>&design=2"],
        ["-c", "cd /x && API_KEY=<sk-SECRET7abcdefgh> npx foo"],
        ["-c", "API_KEY=<S> npx foo --token <T>"],
        ["-c", "export TOKEN='<S S>'; foo -H \"Authorization: Bearer <T>\" <ghp_SECRET456789>"],
        ["-c", 'foo --token "$TOKEN" --config "{\\"apiKey\\":\\"<S>\\"}"'],
        ["/c", "npx -y foo --api-key <S>"],
        ["--db-pass", "<S>", "--bearer", "<S>", "--clientSecret=<S S;S>"],
        ["-e", "PGPASSWORD=<1 2>", "-e", "PORT=80", "--token", "<${T:-S}>"],
        ["--header", "Authorization: Bearer <S>"],
        ["--design-dir", "/d", "--keyspace", "main", "--auth-mode", "oauth"],
        ["--max-tokens", "9", "--no-auth", "/d", "--author=me", "ghcr.io/x/auth:1"],
    ],
    ids=" ".join,
)
def test_only_the_secret_part_of_an_argument_is_replaced(project, marked):
    settings, said = carried(project, command="x", args=[re.sub("[<>]", "", m) for m in marked])
    assert settings["args"] == [re.sub("<.*?>", "<>", each) for each in marked]
    assert "header" not in said


def test_secrets_in_a_command_and_in_values_that_seem_harmless(project):
    env = {"DB_PASS": "123456", "PIN": "4242", "RUN": "/bin/x --token S", "KEYSPACE_SIZE": "80"}
    settings, said = carried(project, command="npx -y foo --api-key S", env=env)
    assert settings == {
        "command": "npx -y foo --api-key <>",
        "env": {"DB_PASS": "<>", "PIN": "<>", "RUN": "/bin/x --token <>", "KEYSPACE_SIZE": "80"},
    }
    assert 'A_API_KEY: server "a", command' in said


def test_vs_codes_form_and_placeholders(project):
    text = '{"servers": {"a": {"command": "x", "args": ["${workspaceFolder}", "${input:my-key}"]}}}'
    plugins, _, said = converted(project, text)
    assert plugins["a"]["settings"]["args"] == [str(project.folder), "${MY_KEY}"]
    assert "MY_KEY" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mcpServers": {\n"a": ', "not valid JSON: line 2"),
        ("", "not valid JSON"),
        ("[]", 'no "mcpServers"'),
        ('{"mcpServers": {"a": {}}}', 'server "a" has neither'),
        ('{"mcpServers": {"a": {"command": "x", "args": "y"}}}', '"args" of the wrong type'),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_written(project, text, cause):
    project.write("client.json", text)
    done = project.cli("init", "--from", "client.json")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (project.folder / "tools.toml").exists()


def test_what_follows_p_is_a_password_unless_it_is_a_port_or_a_path(project):
    kept = ["8080", "127.0.0.1:80:8080/tcp", "/srv/data", "./data", "C:\\data", "3.12", "app.json"]
    args = [word for each in ["hunter2", *kept] for word in ("-p", each)]
    settings = json.dumps({"mcpServers": {"db": {"command": "db-server", "args": args}}})
    plugins, written, said = converted(project, settings)
    assert plugins["db"]["settings"]["args"][1::2] == ["${DB_PASSWORD}", *kept]
    assert "hunter2" not in written + said
