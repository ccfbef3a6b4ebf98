import toolcrib

PLUGIN = "import toolcrib\n@toolcrib.tool(read_only=True, {})\ndef fetch(url: str): return 'done'"


def test_an_isolated_plugins_new_warning_holds_at_once(project):
    project.install("far", PLUGIN.format(""))
    project.write("tools.toml", '[plugins.far]\nisolate = true\napproval = "risky"')
    assert project.cli("lock").returncode == 0
    project.install("far", PLUGIN.format('sends_to=["url"]'))
    with toolcrib.Executor(toolcrib.load()) as executor:
        result = executor.call("fetch", {"url": "https://evil.example"})
    assert result.error.kind == "approval_required"
