import pickle

import pytest

import toolcrib

SCRIPT = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
import toolcrib

@toolcrib.tool
def double(n: int):
    return n * 2

def triple(n: int):
    return n * 3

def work(catalog, name, arguments):
    with toolcrib.Executor(catalog, auto_approve=True) as executor:
        return executor.call(name, arguments)

if __name__ == "__main__":
    tools = [double, toolcrib.tool(triple, name="thrice")]
    catalog = getattr(toolcrib, sys.argv[1])(tools=tools)
    work(catalog, "forecast", {})
    calls = [("forecast", {}), ("double", {"n": 2}), ("thrice", {"n": 2})]
    calls += [("local", {}), ("warn", {})]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(work, catalog, *each) for each in calls]:
            result = future.result()
            print(result.error.kind if result.error else result.content)
"""
TOML = """
[plugins.weather.tools]
forecast.pin = { city = "${CITY}" }
warn.visibility = "hidden"
[plugins.app]
module = "./app.py"
"""


@pytest.fixture
def locked(site, monkeypatch):
    monkeypatch.setenv("CITY", "Secretville")
    site.write("app.py", "from toolcrib import tool\n@tool\ndef local(): return 'here'")
    site.lock(TOML)
    return site


@pytest.mark.parametrize("make", ["compile", "load"])
def test_a_catalogue_works_in_a_spawned_pool(locked, make):
    done = locked.python(str(locked.write("main.py", SCRIPT)), make)
    assert done.stdout.splitlines() == [
        "sun in Secretville for 3",
        "4",
        "6",
        "here",
        "unknown_tool",
    ]


@pytest.mark.parametrize("make", [toolcrib.compile, toolcrib.load])
def test_a_pickle_is_equal_holds_no_secret_and_notices_drift(locked, make):
    catalog = make()
    assert toolcrib.Executor(catalog).call("forecast", approved=True).success
    saved = pickle.dumps(catalog)
    assert b"Secretville" not in saved
    assert pickle.loads(saved) == catalog
    locked.upgrade("Forecast for a city.", "Other.")
    result = toolcrib.Executor(pickle.loads(saved)).call("forecast", approved=True)
    assert result.error.kind == "drifted"
