import pytest

import toolcrib


@pytest.fixture
def call(project):
    """Calls `file_NAME` as a model would."""
    with toolcrib.Executor(project.compile("[plugins.files]"), auto_approve=True) as executor:
        yield lambda name, **arguments: executor.call(f"file_{name}", arguments)


@pytest.fixture
def put(project):
    def write(name, data):
        path = project.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    return write
