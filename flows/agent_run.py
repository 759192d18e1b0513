"""The flow of one run, as a worker starts it and as the library does."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.exceptions import PrefectHTTPStatusError

from yaoki.config.jobs import RunRequest
from yaoki.config.project import Project
from yaoki.flows.supervision import supervise
from yaoki.flows.tracking import earlier_try
from yaoki.runs.plan import plan_run
from yaoki.runs.refusal import refuse
from yaoki.runs.run import Run, open_run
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
    earlier = earlier_try(folder)
    try:
        plan = plan_run(folder, request)
    except InputError as error:
        return final_state(refuse(folder, request, error))
    resumed = earlier.run_id if earlier and earlier.is_unfinished else None
    return supervise(open_run(plan, resumed_from=resumed))


@flow(name="agent-run", persist_result=False, validate_parameters=False)
def direct_run(run: Run) -> State[None]:
    """Run an agent under the watchdog. The caller holds the run, and so has its outcome."""
    return supervise(run)


def direct_run_with_retries(run: Run) -> State[Any]:
    """Retry the start, since a server on SQLite answers 503 while it writes for other runs."""
    for _ in range(_STARTS - 1):
        try:
            return direct_run(run, return_state=True)
        except PrefectHTTPStatusError:
            if run.record.flow_run_id or run.cancellation():
                raise
    return direct_run(run, return_state=True)
