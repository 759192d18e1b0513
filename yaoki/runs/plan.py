"""Work out all that is fixed about a run before it starts, and refuse one that cannot start."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from yaoki.config.jobs import RunRequest, job_environment, resolve_job, with_variables
from yaoki.config.project import Project
from yaoki.config.settings import Job
from yaoki.redaction.redactor import Redactor
from yaoki.runs.alerts import alert_urls
from yaoki.runs.preflight import check_can_start, fallback_job
from yaoki.runs.store.history import limits_for
from yaoki.watch.outage_policy import FallbackKind


@dataclass(frozen=True)
class RunPlan:
    project: Project
    request: RunRequest = field(repr=False)
    job: Job = field(repr=False)
    """With its variables filled in, and the limits that are in force."""
    task: str
    """The name of the work, redacted."""
    env: dict[str, str] = field(repr=False)
    redactor: Redactor
    limit_origins: dict[str, str]

    @property
    def fallback(self) -> Job:
        return fallback_job(self.job)

    @property
    def fallback_kind(self) -> FallbackKind | None:
        """How the fallback differs. None if it does not, or if the job may not start afresh."""
        job, fallback = self.job, self.fallback
        if not job.restart or fallback == job:
            return None
        same_program = (fallback.agent, fallback.command) == (job.agent, job.command)
        return "model" if same_program else "account"


def plan_run(project: Project, request: RunRequest) -> RunPlan:
    """Read the job and its environment. Raise InputError if it could not run."""
    job = resolve_job(project, request)
    env = job_environment(job)
    job = with_variables(job, env)
    check_can_start(project, job, env)
    redactor = _redactor_for(project, job, env)
    shown = job.model_copy(update={"prompt": redactor.text(job.prompt)})
    limits, origins = limits_for(project, shown)
    job = job.model_copy(update={"limits": limits})
    return RunPlan(project, request, job, shown.task, env, redactor, origins)


def _redactor_for(project: Project, job: Job, env: Mapping[str, str]) -> Redactor:
    known = dict(env)
    for server in job.mcp_servers.values():
        known |= server.env | server.headers
    return Redactor(known, secrets=alert_urls(project, known))
