"""The agent run, as a worker starts it and as the command line does."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.exceptions import PrefectHTTPStatusError

from yaoki.config.jobs import RunRequest
from yaoki.config.project import Project
from yaoki.flows.supervision import supervise
from yaoki.runs.refusal import refuse
from yaoki.runs.run import Run
from yaoki.tasks.states import final_state
from yaoki.util.errors import InputError

_STARTS = 6


@flow(name="agent-run", persist_result=False)
def agent_run(project: str, job: str | None = None, prompt: str | None = None) -> State[None]:
    """Run an agent under the watchdog.

    Args:
        project: The absolute path of the project's folder.
        job: A job in the project's yaoki.toml.
        prompt: What to do. With a job as well, it borrows that job's settings.
    """
    folder = Project.deployed_at(project)
    request = RunRequest(job=job or None, prompt=prompt or None)
    try:
        run = Run(folder, request)
    except InputError as error:
        return final_state(refuse(folder, request, error))
    return supervise(run)


@flow(name="agent-run", persist_result=False, validate_parameters=False)
def direct_run(run: Run) -> State[None]:
    """Run an agent under the watchdog. The caller holds the run, and so has its outcome."""
    return supervise(run)


def insist_on_running(run: Run) -> State[Any]:
    """A server on SQLite answers 503 while it writes for other runs, so the start is repeated."""
    for _ in range(_STARTS - 1):
        try:
            return direct_run(run, return_state=True)
        except PrefectHTTPStatusError:
            if run.record.flow_run_id or run.cancellation:
                raise
    return direct_run(run, return_state=True)
