"""Talking to the Prefect server without depending on it. The night's work comes first."""

import contextlib
import contextvars
import functools
import logging
import threading
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.client.schemas.objects import State
from prefect.context import SettingsContext, get_settings_context
from prefect.exceptions import MissingContextError, ObjectNotFound
from prefect.states import Crashed

from yaoki.config.project import Project
from yaoki.runs.run import Run
from yaoki.runs.store.record import past_runs
from yaoki.tasks.states import final_state

SERVER_DOWN = "The Prefect server did not answer, so its UI lacks part of this run."

_ANSWER_S = 10
_CANCEL_POLL_S = 5


@contextlib.contextmanager
def without_retries() -> Iterator[None]:
    """Prefect's own start at two seconds, and take a minute to notice that a server is down."""
    context = get_settings_context()
    # Copied by hand, as `temporary_settings` takes a tenth of a second to validate them all again.
    once = {"max_retries": 0, "server_version_check_enabled": False}
    client_settings = context.settings.client.model_copy(update=once)
    settings = context.settings.model_copy(update={"client": client_settings})
    with SettingsContext(profile=context.profile, settings=settings):
        yield


@contextlib.contextmanager
def impatient_client() -> Iterator[SyncPrefectClient]:
    with without_retries():
        yield _client_for(get_settings_context().settings.api.url)


@functools.cache
def _client_for(api_url: str | None) -> SyncPrefectClient:
    return get_client(sync_client=True, httpx_settings={"timeout": _ANSWER_S}).__enter__()


def server_is_up() -> bool:
    try:
        with impatient_client() as client:
            return client.api_healthcheck() is None
    except Exception:  # whatever the reason, the answer is the same
        return False


@contextlib.contextmanager
def cancellable_from_prefect(run: Run) -> Iterator[None]:
    """A worker signals the runs that it started. Nobody signals a direct run, so it asks."""
    done = threading.Event()

    def poll() -> None:
        with impatient_client() as client:
            while not done.wait(_CANCEL_POLL_S):
                with contextlib.suppress(Exception):  # the server may come back
                    state = client.read_flow_run(UUID(run.record.flow_run_id)).state
                    if state and (state.is_cancelling() or state.is_cancelled()):
                        run.cancel("It was cancelled in Prefect.")

    threading.Thread(target=contextvars.copy_context().run, args=[poll], daemon=True).start()
    try:
        yield
    finally:
        done.set()


def report_unreported(project: Project) -> None:
    """Give Prefect the outcome of runs that were killed, or that ended while it was down."""
    for folder, record in past_runs(project):
        if record.reported or not (record.outcome and record.flow_run_id) or folder.is_live():
            continue
        try:
            _close_flow_run(UUID(record.flow_run_id), final_state(record))
        except ObjectNotFound:
            pass  # it ran on another server
        except Exception:  # the server is down; a later call will try again
            return
        record.reported = True
        folder.save(record)


def _close_flow_run(flow_run_id: UUID, state: State[Any]) -> None:
    with impatient_client() as client:
        shown = client.read_flow_run(flow_run_id).state
        if shown and shown.type == state.type:
            return
        client.set_flow_run_state(flow_run_id, state, force=True)
        its_own = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
        for task_run in client.read_task_runs(flow_run_filter=its_own):
            if task_run.state and not task_run.state.is_final():
                ended: State[None] = Crashed(message="Its run ended before it could report.")
                client.set_task_run_state(task_run.id, ended, force=True)


class _ToPrefect(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(MissingContextError, SystemExit):  # rich exits on a broken pipe
            get_run_logger().log(record.levelno, "%s", record.getMessage())


def forward_log() -> None:
    """Show what the core logs in Prefect's log of whichever task is running."""
    logger = logging.getLogger("yaoki")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if not any(isinstance(handler, _ToPrefect) for handler in logger.handlers):
        logger.addHandler(_ToPrefect())
