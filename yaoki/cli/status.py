"""`yaoki status`."""

from datetime import UTC, datetime

from pydantic import JsonValue

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.project import Project
from yaoki.ops.deployed import DeploymentState, deployment_states
from yaoki.ops.job_status import JobStatus, details, job_statuses, read_heartbeat, when
from yaoki.runs.run_report import as_json
from yaoki.server.connection import deployment_api, settle_and_report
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
    jobs = job_statuses(folder, _deployments(folder), now)
    if json:
        for job in jobs:
            print_json(_as_json(job))
    elif jobs:
        say("\n\n".join(_as_text(job, folder, now, limits=limits) for job in jobs))
    else:
        say(f"{folder.root} has no jobs and no runs. `yaoki init` sets it up.")


def _deployments(project: Project) -> list[DeploymentState]:
    try:
        with deployment_api(project) as api:
            return deployment_states(project, api)
    except InputError as error:
        warn(f"{error} Missed runs cannot be shown.")
        return []


def _as_text(job: JobStatus, project: Project, now: datetime, *, limits: bool) -> str:
    lines = list(details(job, project, now))
    if limits and (latest := next(iter(job.live), job.last)):
        lines += [f"{name}: {origin}" for name, origin in latest[1].limits.items()]
    lines += job.schedule_notes
    if job.next_due:
        lines.append(f"Next due: {when(job.next_due, project)}")
    lines.append(f"$ {job.next_command()}")
    return "\n  ".join([f"{job.job}: {job.state}", *lines])


def _as_json(job: JobStatus) -> dict[str, JsonValue]:
    return {
        "job": job.job,
        "state": job.state,
        "live": [
            as_json(record, folder) | {"heartbeat": beat.model_dump() if beat else None}
            for folder, record in job.live
            for beat in [read_heartbeat(folder)]
        ],
        "last": as_json(job.last[1], job.last[0]) if job.last else None,
        "missed": [moment.isoformat() for moment in job.missed],
        "skipped": [(run.scheduled or run.started).isoformat() for run in job.skipped],
        "next_due": job.next_due.isoformat() if job.next_due else None,
        "schedule_notes": list(job.schedule_notes),
        "next_command": job.next_command(),
    }
