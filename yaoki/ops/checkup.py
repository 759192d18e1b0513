"""What would spoil a night, found by day. Each finding says how to mend it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from yaoki.config.jobs import RunRequest, project_environment, resolve_job
from yaoki.config.loading import suggestion
from yaoki.config.project import Project
from yaoki.ops.deployments import Deployment
from yaoki.ops.status_text import when
from yaoki.runs.alerts import alert_service, send
from yaoki.runs.preflight import preflight
from yaoki.util.errors import InputError
from yaoki.util.text import counted, one_line


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    grade: Grade
    subject: str
    detail: str


def job_findings(project: Project, names: Sequence[str]) -> Iterator[Finding]:
    for name in names:
        subject = f"job {name}"
        try:
            job = resolve_job(project, RunRequest(job=name))
            preflight(project, job)
        except InputError as error:
            yield Finding(Grade.PROBLEM, subject, str(error))
            continue
        yield Finding(Grade.OK, subject, f"It can start, on the {job.agent} agent.")
        if not job.check and job.agent != "command":
            detail = "It has no `check`, so the agent's word is taken. Add one in yaoki.toml."
            yield Finding(Grade.NOTE, subject, detail)


def schedule_findings(
    project: Project, deployments: Sequence[Deployment], names: Sequence[str]
) -> Iterator[Finding]:
    scheduled = set()
    for deployment in deployments:
        jobs = {deployment.job(schedule) for schedule in [None, *deployment.active_schedules]}
        if jobs & set(names) or set(names) == project.settings.jobs.keys():
            yield from _deployment_findings(project, deployment, jobs)
        if deployment.active_schedules:
            scheduled |= jobs
    for name in names:
        if name not in scheduled:
            detail = "It has no schedule. To run it at night, copy an entry in prefect.yaml."
            yield Finding(Grade.NOTE, f"job {name}", detail)


def _deployment_findings(
    project: Project, deployment: Deployment, jobs: set[str | None]
) -> Iterator[Finding]:
    problems = list(_faults_of(project, deployment, jobs))
    yield from (Finding(Grade.PROBLEM, deployment.title, detail) for detail in problems)
    if any(each.cron and not each.timezone for each in deployment.active_schedules):
        detail = f"Its cron line is read as UTC. Add `timezone: {project.zone}` in prefect.yaml."
        yield Finding(Grade.NOTE, deployment.title, detail)
    if not problems and (due := next(deployment.times_after(datetime.now(UTC)), None)):
        yield Finding(Grade.OK, deployment.title, f"It is next due {when(due, project)}.")


def _faults_of(project: Project, deployment: Deployment, jobs: set[str | None]) -> Iterator[str]:
    known = project.settings.jobs
    for job in sorted(filter(None, jobs - known.keys())):
        hint = suggestion(job, known) or " Mend prefect.yaml."
        yield f"It runs `{one_line(job)}`, which is no job in yaoki.toml.{hint}"
    yield from _parameter_faults(deployment)
    if deployment.concurrency_limit:
        yield (
            "With a `concurrency_limit`, a sleep or a server restart kills its run. "
            "Remove it: a job never runs twice at once, and `lock` keeps jobs apart."
        )
    if deployment.flow == "digest" and not project.settings.notify:
        yield "It has nowhere to send the digest. Set `notify` in yaoki.toml."


def _parameter_faults(deployment: Deployment) -> Iterator[str]:
    runs_an_agent = deployment.flow == "agent-run"
    known = ["project", "job", "prompt"] if runs_an_agent else ["project"]
    own = deployment.parameters or {}
    scheduled = [own | schedule.parameters for schedule in deployment.active_schedules]
    unknown = set(own).union(*scheduled).difference(known)
    for name in sorted(unknown):
        hint = suggestion(name, known) or f" It takes {', '.join(known)}."
        yield f"It has no parameter `{one_line(name)}`.{hint}"
    if not own.get("project"):
        yield "It needs the parameter `project`: the absolute path of this folder."
    if "{{" in str(own.get("prompt")):
        yield "Prefect erases `{{ }}` in its prompt. Make it a job in yaoki.toml."
    has_work = all(given.get("job") or given.get("prompt") for given in scheduled)
    if runs_an_agent and not (has_work or unknown):
        yield "It has a schedule, but nothing to run. Add `job: NAME` to its parameters."


def alert_finding(project: Project, *, live: bool) -> Finding:
    if not project.settings.notify:
        detail = "Nobody is told of a failed run. Set `notify` in yaoki.toml to an Apprise URL."
        return Finding(Grade.NOTE, "alerts", detail)
    try:
        env = project_environment(project)
        addresses = counted(len(alert_service(project, env)), "URL")
    except InputError as error:
        return Finding(Grade.PROBLEM, "alerts", str(error))
    if not live:
        return Finding(Grade.OK, "alerts", f"{addresses}. --live sends a test alert.")
    if send(project, env, "yaoki: test", f"Alerts for {project.root.name} reach you."):
        return Finding(Grade.OK, "alerts", f"A test alert was sent to {addresses}.")
    detail = "The test alert was not delivered. Check the keys in `notify`, and the network."
    return Finding(Grade.PROBLEM, "alerts", detail)
