"""`yaoki status`."""

from datetime import UTC, datetime

from pydantic import JsonValue

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.project import Project
from yaoki.ops.deployments import Deployment, read_deployments
from yaoki.ops.job_status import Standing, standings
from yaoki.ops.status_text import details, heartbeat_of, when
from yaoki.runs.run_report import as_json
from yaoki.server.connection import settle_and_report
from yaoki.util.errors import InputError


def status(*, limits: bool = False, project: ProjectOption = HERE, json: JsonFlag = False) -> None:
    """Show live runs with their heartbeats, and the last result of every job, missed ones too.

    Parameters
    ----------
    limits
        Also show the limits of each job's latest run, and where each came from.
    """
    folder = Project.at(project)
    settle_and_report(folder)
    now = datetime.now(UTC)
    jobs = standings(folder, _deployments(folder), now)
    if json:
        for standing in jobs:
            print_json(_as_json(standing))
    elif jobs:
        say("\n\n".join(_as_text(standing, folder, now, limits=limits) for standing in jobs))
    else:
        say(f"{folder.root} has no jobs and no runs. `yaoki init` sets it up.")


def _deployments(project: Project) -> list[Deployment]:
    try:
        return read_deployments(project)
    except InputError as error:
        warn(f"{error} Missed runs cannot be shown.")
        return []


def _as_text(standing: Standing, project: Project, now: datetime, *, limits: bool) -> str:
    lines = list(details(standing, project, now))
    if limits and (latest := next(iter(standing.live), standing.last)):
        lines += [f"{name}: {origin}" for name, origin in latest[1].limits.items()]
    if standing.next_due:
        lines.append(f"Next due: {when(standing.next_due, project)}")
    lines.append(f"$ {standing.next_command()}")
    return "\n  ".join([f"{standing.job}: {standing.state}", *lines])


def _as_json(standing: Standing) -> dict[str, JsonValue]:
    return {
        "job": standing.job,
        "state": standing.state,
        "live": [
            as_json(record, folder) | {"heartbeat": beat.model_dump() if beat else None}
            for folder, record in standing.live
            for beat in [heartbeat_of(folder)]
        ],
        "last": as_json(standing.last[1], standing.last[0]) if standing.last else None,
        "missed": [moment.isoformat() for moment in standing.missed],
        "skipped": [(run.scheduled or run.started).isoformat() for run in standing.skipped],
        "next_due": standing.next_due.isoformat() if standing.next_due else None,
        "next_command": standing.next_command(),
    }
