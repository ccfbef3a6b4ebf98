import os

import pytest

from integration.mcp.serving import furnish, on_http
from support.project import Project


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return furnish(Project(tmp_path_factory.mktemp("sample")))


@pytest.fixture(scope="session")
def url(sample):
    with on_http(sample) as served:
        yield served.url


@pytest.fixture(scope="session")
def node_path(node_bin):
    return f"{node_bin}{os.pathsep}{os.environ['PATH']}"
