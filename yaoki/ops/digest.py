"""Compose and send the morning digest: one message for all jobs."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from yaoki.config.jobs import project_environment
from yaoki.config.project import Project
from yaoki.observers.finalize import settle_killed_runs
from yaoki.ops.deployed import Api, deployment_states
from yaoki.ops.job_status import JobStatus, details, job_statuses
from yaoki.runs.alerts import PHONE_CHARS, send
from yaoki.util.errors import InputError
from yaoki.util.text import one_line


def compose_digest(project: Project, api: Api | None = None) -> tuple[str, str]:
    """Return the title and the body. A broken prefect.yaml is reported, first, in the body."""
    settle_killed_runs(project)
    now = datetime.now(UTC)
    try:
        deployments, warning = deployment_states(project, api), ""
    except InputError as error:
        deployments, warning = [], f"{one_line(str(error), 300)} Missed runs cannot be shown.\n\n"
    title, body = digest_message(job_statuses(project, deployments, now), project, now)
    return title, warning + body


def digest_message(jobs: Sequence[JobStatus], project: Project, now: datetime) -> tuple[str, str]:
    """Return the title and the body, with what needs a person first, as a phone cuts the end."""
    jobs = sorted(jobs, key=lambda job: (not job.needs_attention, not job.schedule_notes))
    by_state = defaultdict(list)
    parts = []
    for job in jobs:
        by_state[job.state].append(one_line(job.job, 60))
        latest = one_line(next(details(job, project, now), ""), 240)
        lines = [f"{one_line(job.job)}: {job.state}", latest, *map(one_line, job.schedule_notes)]
        parts.append("\n".join([*filter(None, lines), job.next_command(project)]))
    if len("\n\n".join(parts)) > PHONE_CHARS:
        troubled = dict.fromkeys(job.state for job in jobs if job.needs_attention)
        index = [f"{state}: {', '.join(by_state[state])}" for state in troubled]
        if off := [one_line(job.job, 60) for job in jobs if job.schedule_notes]:
            index.append(f"schedule off: {', '.join(off)}")
        parts.insert(0, "\n".join(index))
    tally = ", ".join(f"{len(names)} {state}" for state, names in by_state.items()) or "no jobs"
    body = "\n\n".join(filter(None, parts)) or "No jobs."
    return f"yaoki, {one_line(project.root.name)}: {tally}", body


def send_digest(project: Project, title: str, body: str) -> None:
    if not project.settings.notify:
        raise InputError(f"There is nowhere to send it. Set `notify` in {project.settings_file}.")
    if not send(project, project_environment(project), title, body):
        raise ConnectionError("The digest was not delivered. Try `yaoki doctor --live`.")
