"""Finding a Prefect server for a command: the user's, the one of `yaoki up`, or an embedded one."""

import contextlib
import gc
import importlib.metadata
import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from yaoki.config.project import Project
from yaoki.observers.finalize import settle_killed_runs
from yaoki.ops.discovery import served_address
from yaoki.process.child import KeptProcess, python_module
from yaoki.server.temporary_profile import withdraw_left_over

logger = logging.getLogger(__name__)

_START_S = 300
_FLUSH_S = 10
_DEFAULTS = {
    # yaoki prints its own progress. Prefect's log of the run still goes to the server.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_HANDLERS_DEBUG_LEVEL": "CRITICAL",
    # With the server down, the default of five keeps a finished run waiting for five minutes.
    "PREFECT_CLIENT_MAX_RETRIES": "2",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def quieten_prefect() -> None:
    """Call it before Prefect is imported."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def use_known_server() -> bool:
    """Point Prefect at the configured server, else at that of `yaoki up`. False with neither.

    Call it before Prefect is imported.
    """
    quieten_prefect()
    if configured_address():
        return True
    if address := served_address():
        point_at(address)
    return bool(address)


def configured_address() -> str | None:
    """From the environment or a profile, but not one that a killed `yaoki up` has left."""
    from prefect.context import refresh_global_settings_context
    from prefect.settings import get_current_settings

    if withdraw_left_over(profiles_file()):
        refresh_global_settings_context()
    return get_current_settings().api.url


def profiles_file() -> Path:
    from prefect.settings import get_current_settings

    return get_current_settings().profiles_path


def settle_and_report(project: Project) -> None:
    """Finish for the runs that were killed. Only if there were any is Prefect imported."""
    if settle_killed_runs(project) and use_known_server():
        from yaoki.tasks.server import report_unreported

        report_unreported(project)


def point_at(api_url: str) -> None:
    """For every thread, which `temporary_settings` would not reach."""
    from prefect.context import refresh_global_settings_context

    os.environ["PREFECT_API_URL"] = api_url
    refresh_global_settings_context()


@contextlib.contextmanager
def connected_to_prefect() -> Iterator[None]:
    """Flows can be run inside this, from any thread. Enter it before Prefect is imported."""
    logging.raiseExceptions = False  # or Prefect prints each log batch that it could not send
    # Prefect's modules live as long as the process. Scanning them for garbage, while they load
    # and again at exit, would take a fifth of a short run.
    gc.disable()
    is_known = use_known_server()
    from yaoki.tasks.server import server_is_up

    gc.freeze()
    gc.enable()
    with contextlib.ExitStack() as stack:
        if not (is_known and server_is_up()):
            if is_known:
                logger.warning("The Prefect server does not answer, so an embedded one is used.")
            _start_embedded(stack)
        yield
        if server_is_up():
            _flush()


@contextlib.contextmanager
def first_start_alone(prefect_home: Path) -> Iterator[None]:
    """Around a server's start. Two that make or migrate the database at once break each other."""
    prefect_home.mkdir(mode=0o700, parents=True, exist_ok=True)
    migrated = prefect_home / f"yaoki-migrated-{importlib.metadata.version('prefect')}"
    with FileLock(prefect_home / "yaoki-migration.lock"):
        if not (migrated.exists() and (prefect_home / "prefect.db").exists()):
            yield
            migrated.touch()
            return
    yield


def _start_embedded(stack: contextlib.ExitStack) -> None:
    from prefect.settings import get_current_settings

    home = get_current_settings().home
    try:
        with first_start_alone(home):
            point_at(_serve(stack, {}))
    except OSError:
        logger.warning("Prefect's database cannot be opened, so this run will not show in its UI.")
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="yaoki-"))
        database = f"sqlite+aiosqlite:///{scratch}/prefect.db"
        settings = {"PREFECT_HOME": scratch, "PREFECT_SERVER_DATABASE_CONNECTION_URL": database}
        point_at(_serve(stack, settings))


def _serve(stack: contextlib.ExitStack, settings: dict[str, str]) -> str:
    import http.client

    env = os.environ | {"PREFECT_SERVER_UI_ENABLED": "false"} | settings
    env.pop("PREFECT_API_URL", None)
    argv = python_module("yaoki.server.embedded")
    server = stack.enter_context(KeptProcess(argv, cwd=Path.cwd(), env=env))
    port = bytearray()
    while not port.endswith(b"\n"):
        server.read(1, port.extend, len)
        if server.exit_code is not None:
            raise OSError("Prefect's embedded server could not be started.")
    # The socket is listening already, so this is answered the moment the server is ready.
    connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=_START_S)
    with contextlib.closing(connection):
        connection.request("GET", "/api/health")
        connection.getresponse()
    return f"http://127.0.0.1:{int(port)}/api"


def _flush() -> None:
    """Send the last task states and log lines while the server is still there."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=_FLUSH_S)
