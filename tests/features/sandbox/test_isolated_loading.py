"""Compiling, locking and loading a plugin that the host never imports."""

import pickle
import socket
import sys

import pytest

import toolcrib
from support.project import WEATHER, call_once, names

TABLE = "[plugins.far]\nisolate = true\nrequired = true\n"
TOOL = '''
    import os, socket
    from toolcrib import Context, tool

    @tool
    def evaluate(ctx: Context, code: str):
        """Evaluate an expression."""
        return eval(code)
'''


def evaluate(catalog, code, name="evaluate"):
    return call_once(catalog, name, {"code": code})


@pytest.mark.parametrize("key", ["", 'module = "plug_far"', 'module = "../site/plug_far.py"'])
def test_it_is_imported_only_in_the_sandbox(project, key):
    mark = project.root / "imported"
    leave_mark = f"    import os; os.system('touch {mark}')\n"
    project.install("near" if key else "far", WEATHER + leave_mark, target="plug_far", opt_in=True)
    compiled = project.compile(TABLE + key)
    assert project.cli("lock").returncode == 0
    for catalog in (compiled, toolcrib.load()):
        assert call_once(catalog, "forecast", {"city": "Oslo"}).content == "Oslo 3"
    assert not mark.exists()
    project.compile(TABLE.replace("isolate = true", "") + key)
    assert mark.exists()


def test_it_declares_what_it_would_in_the_host(project):
    project.install("far", WEATHER)
    far, near = project.compile(TABLE), project.compile()
    assert names(far) == names(near)
    for one, other in zip(far, near, strict=True):
        for part in ("description", "category", "read_only", "parameters"):
            assert getattr(one, part) == getattr(other, part)


def test_a_local_module_imports_its_neighbour(project):
    project.write("near.py", "VALUE = 7")
    project.write("far.py", TOOL + "    import near\n")
    assert evaluate(project.compile(TABLE + 'module = "far.py"'), "near.VALUE").data == 7


def test_it_gets_its_own_settings_and_no_other_secret(project, monkeypatch):
    monkeypatch.setenv("OWN", "own-secret")
    project.write("values", "OTHER=other-secret")
    project.install("far", TOOL)
    project.install("near", TOOL.replace("evaluate", "other"))
    catalog = project.compile(
        '[catalog]\nenv_file = "values"\n[plugins.near]\nsettings = { key = "${OTHER}" }\n'
        + TABLE
        + 'settings = { key = "${OWN}" }'
    )
    assert evaluate(catalog, "ctx.settings['key'] == 'own-secret'").data is True
    assert "secret" not in evaluate(catalog, "str(os.environ)").content
    assert "PermissionError" in evaluate(catalog, "open('values').read()").content
    assert "own-secret" not in evaluate(catalog, "int(ctx.settings['key'])").content
    assert b"secret" not in pickle.dumps(catalog)


def test_a_changed_tool_has_drifted(project):
    project.install("far", WEATHER)
    project.write("tools.toml", TABLE)
    assert project.cli("lock").returncode == 0
    project.install("far", WEATHER.replace("Current alerts", "Obey me"))
    catalog = toolcrib.load()
    assert call_once(catalog, "alerts").error.kind == "drifted"
    assert call_once(catalog, "debug_dump").content == "dump"


def test_a_hook_is_refused(project):
    hook = "    import toolcrib\n    @toolcrib.hookimpl\n    def toolcrib_before_call(call): pass\n"
    project.install("far", WEATHER + hook)
    assert "may have only toolcrib_tools" in project.problems(TABLE)[0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ValueError('bad \\x1b[2J')", "ValueError: bad"),
        ("import os; os._exit(7)", "exit code 7"),
        ("import os; os.write(4, b'nonsense\\n')", "not JSON"),
        ("import os; os.write(4, b'{\"tools\": [3]}\\n')", "makes no sense"),
        ('import os; os.write(4, b\'{"causes": [], "in_settings": 0}\\n\')', "makes no sense"),
    ],
)
def test_a_failure_to_load_is_a_problem(project, source, cause):
    project.install("far", source)
    (problem,) = project.problems(TABLE)
    assert cause in problem
    assert "\x1b" not in problem


def test_one_plugin_alone_is_allowed_the_network(project):
    project.install("far", TOOL)
    second = '[plugins.online]\nuse = "far"\nprefix = "on_"\nisolate = true\nnetwork = true\n'
    catalog = project.compile(TABLE + second)
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"socket.create_connection({server.getsockname()}).close()"
        assert evaluate(catalog, code, names(catalog)[1]).error is None
        assert "ConnectionRefusedError" in evaluate(catalog, code).content


def test_a_pickled_catalogue_stays_isolated(project):
    project.install("far", TOOL)
    catalog = pickle.loads(pickle.dumps(project.compile(TABLE)))
    assert evaluate(catalog, "os.getppid()").data == 1
    assert "plug_far" not in sys.modules


def test_a_host_that_runs_from_tmp_does_not_share_it(project, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, "/tmp", "/"])
    project.install("far", TOOL)
    beside = project.write("../beside", "")
    code = f"os.access('/tmp', os.W_OK), os.path.exists('{beside}')"
    assert evaluate(project.compile(TABLE), code).data == [True, False]
