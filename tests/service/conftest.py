import pytest

from tests.service.processes import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """An embedded server with default settings, which runs real and scripted jobs."""
    with Server(tmp_path_factory.mktemp("server"), workers=2) as embedded_server:
        yield embedded_server
