"""`yaoki doctor`."""

from collections.abc import Iterator
from dataclasses import asdict

from pydantic import BaseModel

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say
from yaoki.config.jobs import named_job, project_environment
from yaoki.config.project import Project
from yaoki.ops.checkup import (
    Finding,
    Grade,
    alert_finding,
    job_findings,
    schedule_findings,
)
from yaoki.ops.deployments import read_deployments
from yaoki.ops.discovery import project_lock_file
from yaoki.ops.storage_checkup import storage_findings
from yaoki.server.connection import use_known_server
from yaoki.small_model import SmallModel
from yaoki.util.errors import InputError
from yaoki.util.locks import is_locked


class _Pong(BaseModel):
    word: str


def doctor(
    job: str | None = None,
    /,
    *,
    live: bool = False,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> int:
    """Check keys, programs, schedules and alerts, and say how to mend each.

    Exit status: 1 if there is a problem. Notes do not count.

    Parameters
    ----------
    job
        Check only this job.
    live
        Also send a test alert, and one small request to Gemini to try the key.
    """
    folder = Project.at(project)
    names = [named_job(folder, job).name] if job else list(folder.settings.jobs)
    grades = set()
    for finding in _findings(folder, names, live=live):
        grades.add(finding.grade)
        if json:
            print_json(asdict(finding))
        else:
            say(f"{finding.grade:8}{finding.subject}: {finding.detail}")
    return int(Grade.PROBLEM in grades)


def _findings(project: Project, names: list[str], *, live: bool) -> Iterator[Finding]:
    if not names:
        yield Finding(Grade.NOTE, "jobs", "There are none. `yaoki init` writes an example.")
    yield from job_findings(project, names)
    try:
        yield from schedule_findings(project, read_deployments(project), names)
    except InputError as error:
        yield Finding(Grade.PROBLEM, "schedules", str(error))
    yield _worker_finding(project)
    yield alert_finding(project, live=live)
    yield _small_model_finding(project, live=live)
    yield from storage_findings(project)


def _worker_finding(project: Project) -> Finding:
    if not use_known_server():
        detail = "No schedule fires until `yaoki up` runs. `yaoki service` keeps it running."
        return Finding(Grade.NOTE, "Prefect", detail)
    from yaoki.tasks.server import server_is_up

    if not server_is_up():
        detail = "The server does not answer. Start it, or unset PREFECT_API_URL."
        return Finding(Grade.PROBLEM, "Prefect", detail)
    if is_locked(project_lock_file(project)):
        return Finding(Grade.OK, "Prefect", "The server answers, and `yaoki up` is running.")
    detail = "The server answers. Unless you run workers of your own, start `yaoki up` here."
    return Finding(Grade.NOTE, "Prefect", detail)


def _small_model_finding(project: Project, *, live: bool) -> Finding:
    subject = "small model"
    try:
        model = SmallModel.configured(project.settings, project_environment(project))
    except InputError as error:
        return Finding(Grade.PROBLEM, subject, str(error))
    if project.settings.local_only:
        return Finding(Grade.OK, subject, "It is not used, as local_only is set.")
    if not model:
        detail = "With no GEMINI_API_KEY, summaries and fixes are worded by rule."
        return Finding(Grade.NOTE, subject, detail)
    if not live:
        return Finding(Grade.OK, subject, f"{model.name} has a key. --live tries it.")
    if model.ask("Answer with one word.", "ping", _Pong):
        return Finding(Grade.OK, subject, f"{model.name} answered, so the key is good.")
    detail = f"{model.name} did not answer. Check GEMINI_API_KEY, and small_model in yaoki.toml."
    return Finding(Grade.PROBLEM, subject, detail)
