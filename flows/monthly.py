"""The monthly flow: collapse ─► report ─► publish."""

from datetime import UTC, datetime
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed

from yaoki.errors import InputError
from yaoki.memory.monthly_turn import monthly_turn
from yaoki.project import Project
from yaoki.tasks.monthly import collapse, publish, report


@flow(name="monthly", persist_result=False)
def monthly(project: str) -> State[None]:
    """Move old and repeated records to the archive, and report whether failures come back.

    Args:
        project: The absolute path of the project's folder.
    """
    if not Path(project).expanduser().is_absolute():
        raise InputError("`project` must be an absolute path: a worker runs in a temporary folder.")
    folder = Project.at(project)
    with monthly_turn(folder, due=flow_run.scheduled_start_time or datetime.now(UTC)) as is_due:
        if not is_due:
            return Completed(
                name="Skipped", message="Another run has caught up since this was due."
            )
        collapsed = collapse(folder)
        figures = report(folder)
    get_run_logger().info("%s", collapsed)
    if publish(folder, collapsed, figures, return_state=True).is_completed():
        return Completed(message=str(collapsed))
    return Completed(message=f"{collapsed} The report was not published: see `yaoki report`.")
