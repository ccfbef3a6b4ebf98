"""For an author's tests. It is also a pytest plugin, and works without pytest."""

from toolcrib.testing._conformance import assert_conforms
from toolcrib.testing._plugin import plugin_executor

__all__ = ["assert_conforms", "plugin_executor"]

pytest_plugins = ["toolcrib.testing._fixtures"]
