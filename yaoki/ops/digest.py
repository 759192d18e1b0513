"""The morning digest: one message for all jobs."""

from datetime import UTC, datetime

from yaoki.config.jobs import project_environment
from yaoki.config.project import Project
from yaoki.observers.finalize import settle_killed_runs
from yaoki.ops.deployments import read_deployments
from yaoki.ops.job_status import standings
from yaoki.ops.status_text import digest_message
from yaoki.runs.alerts import send
from yaoki.util.errors import InputError


def compose_digest(project: Project) -> tuple[str, str]:
    settle_killed_runs(project)
    now = datetime.now(UTC)
    return digest_message(standings(project, read_deployments(project), now), project, now)


def send_digest(project: Project, title: str, body: str) -> None:
    if not project.settings.notify:
        raise InputError(f"There is nowhere to send it. Set `notify` in {project.settings_file}.")
    if not send(project, project_environment(project), title, body):
        raise ConnectionError("The digest was not delivered. Try `yaoki doctor --live`.")
