import pytest

from toolcrib import Executor, ToolCatalog


class Offered:
    """One tool, as a model meets it."""

    def __init__(self, tool):
        catalog = ToolCatalog.from_tools([tool])
        (self.descriptor,) = catalog
        self.schema = self.descriptor.parameters
        self.properties = self.schema.get("properties", {})
        self.executor = Executor(catalog, auto_approve=True)

    def data(self, arguments=None, **options):
        result = self.executor.call(self.descriptor.name, arguments, **options)
        assert result.success, result.content
        return result.data

    def refusal(self, arguments):
        result = self.executor.call(self.descriptor.name, arguments)
        assert result.error and result.error.kind == "invalid_arguments", result.content
        return result.error.reason


@pytest.fixture
def offer():
    made = []

    def offer(tool):
        made.append(Offered(tool))
        return made[-1]

    yield offer
    for each in made:
        each.executor.close()


@pytest.fixture
def taking(offer):
    """Offers a tool with one parameter, `x`. Its `got` gives what the function receives."""

    def taking(annotation, *default):
        received = []

        def probe(x):
            received.append(x)

        def got(*value):
            offered.data({"x": value[0]} if value else {})
            return received.pop()

        probe.__annotations__ = {"x": annotation}
        probe.__defaults__ = default
        offered = offer(probe)
        offered.got = got
        return offered

    return taking
