"""Each extra is enough by itself, which the development environment, with all of them, hides."""

import pytest

from support import wheels

toolcrib_wheel = wheels.toolcrib_wheel

IMPORT_ALL = """
import importlib, pkgutil, sys, toolcrib
name = sys.argv[1]
toolcrib.compile({"plugins": {name: {}}})
package = importlib.import_module("toolcrib_" + name)
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    importlib.import_module(module.name)
"""


@pytest.mark.parametrize("name", ["browser", "shell", "web"])
def test_a_plugin_names_its_extra_and_loads_with_that_alone(tmp_path, toolcrib_wheel, name):
    environment = wheels.NewEnvironment(tmp_path, toolcrib_wheel)
    assert f'"toolcrib[{name}]"' in environment.python("-c", IMPORT_ALL, name, check=False).stderr
    environment.install(f"{toolcrib_wheel}[{name}]")
    environment.python("-c", IMPORT_ALL, name)
