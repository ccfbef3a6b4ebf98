import pytest

from toolcrib import Executor, ToolCatalog, tool


class Echo:
    """A tool from a schema that keeps what it is given."""

    def __init__(self, schema):
        self.received = []
        self.tool = tool(self._keep, name="echo", parameters=schema)
        catalog = ToolCatalog.from_tools([self.tool])
        self.schema = catalog.get("echo").parameters
        self._executor = Executor(catalog, auto_approve=True)

    def _keep(self, /, **arguments):
        self.received.append(arguments)
        return "ok"

    def call(self, arguments):
        return self._executor.call("echo", arguments)

    def got(self, arguments):
        result = self.call(arguments)
        assert result.success, result.content
        return self.received.pop()

    def refusal(self, arguments):
        result = self.call(arguments)
        assert result.error and result.error.kind == "invalid_arguments", result.content
        assert not self.received
        return result.error.reason


@pytest.fixture(scope="session")
def echo():
    return Echo


@pytest.fixture(scope="session")
def echo_x():
    """An `Echo` with one parameter, `x`."""
    return lambda schema, **more: Echo({"type": "object", "properties": {"x": schema}, **more})
