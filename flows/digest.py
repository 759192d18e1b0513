"""The flow that sends the morning digest."""

from datetime import UTC, datetime

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed

from yaoki.config.project import Project
from yaoki.ops.catch_up import CAUGHT_UP, catch_up_once
from yaoki.ops.digest import compose_digest, send_digest


@flow(name="digest", persist_result=False)
def digest(project: str) -> State[None]:
    """Send one message that sums up the night for all jobs.

    Args:
        project: The absolute path of the project's folder.
    """
    folder = Project.deployed_at(project)
    due = flow_run.scheduled_start_time or datetime.now(UTC)
    with catch_up_once(folder, "digest", due=due) as is_due:
        if not is_due:
            return Completed(name="Skipped", message=CAUGHT_UP)
        title, body = compose_digest(folder, get_client(sync_client=True).request)
        send_digest(folder, title, body)
    return Completed(message=title)
