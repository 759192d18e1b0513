import pytest

from tests.runs.support import Night, PrefectServer


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with PrefectServer(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def server(shared_server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", shared_server.url)
    return shared_server


@pytest.fixture
def night(project):
    with Night(project) as night:
        yield night
