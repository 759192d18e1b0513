import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.runs.support import Night, PrefectApi, PrefectServer
from tests.support import CORPUS
from yaoki.config.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

FOREIGN = ("GEMINI_", "GOOGLE_", "ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX_", "PREFECT_", "XDG_")


@pytest.fixture(autouse=True, scope="session")
def children_heed_hangups():
    """Under nohup, children would inherit the ignored SIGHUP. A handler is not inherited."""
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test sees the machine's keys, logins, Prefect settings or run state."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(FOREIGN)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("YAOKI_HOME", str(home / "yaoki"))
    monkeypatch.setenv("PREFECT_HOME", str(home / "prefect"))
    monkeypatch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("YAOKI_SERVER_WAIT_S", "0")
    yield home
    for queued in home.glob("yaoki/projects/*/alerts"):  # which ends the process that sends them
        shutil.rmtree(queued, ignore_errors=True)


@pytest.fixture
def project(tmp_path) -> Project:
    (tmp_path / "project").mkdir()
    return Project.at(tmp_path / "project")


@pytest.fixture
def corpus() -> Path:
    if not CORPUS.is_dir():
        pytest.skip("the corpus of public agent runs is not here; set YAOKI_CORPUS to its folder")
    return CORPUS


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """A server takes long to start, so one that you keep running can be named in its place."""
    if url := os.environ.get("YAOKI_TEST_SERVER"):
        yield PrefectApi(url)
        return
    with PrefectServer(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def server(shared_server, monkeypatch):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", shared_server.url)
    with temporary_settings({PREFECT_API_URL: shared_server.url}):  # for runs in this process
        yield shared_server


@pytest.fixture
def night(project):
    with Night(project) as night:
        yield night
