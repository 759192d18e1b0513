"""What can be known to be wrong before anything starts."""

from yaoki.agents.adapter import find_program
from yaoki.agents.registry import AGENTS
from yaoki.config.jobs import job_environment, with_variables
from yaoki.config.loading import suggestion
from yaoki.config.project import Project
from yaoki.config.settings import Fallback, Job
from yaoki.runs.alerts import alert_service
from yaoki.util.errors import InputError
from yaoki.util.text import one_line


def preflight(project: Project, job: Job) -> None:
    """Raise InputError unless the job, its fallback, its check and its alerts can all start."""
    env = job_environment(job)
    job = with_variables(job, env)
    for candidate in (job, fallback_job(job)):
        if candidate.agent not in AGENTS:
            hint = suggestion(candidate.agent, AGENTS) or f" The agents are {', '.join(AGENTS)}."
            raise InputError(f"There is no agent `{one_line(candidate.agent)}`.{hint}")
        if candidate.command and candidate.agent == "antigravity":
            raise InputError('Antigravity takes no `command`. To run one, set agent = "command".')
        AGENTS[candidate.agent].check_ready(candidate, env)
    if job.check:
        find_program(job.check[0], job, env, mend="Mend the job's `check`.")
    for name, server in job.mcp_servers.items():
        if server.command:
            find_program(server.command, job, env, mend=f"Mend the MCP server `{name}`.")
    if project.settings.notify:
        alert_service(project, env)


def fallback_job(job: Job) -> Job:
    """The job as tier 3 runs it. A model, a program and a window belong to one agent."""
    fallback = job.fallback or Fallback()
    if isinstance(fallback, str):
        is_agent = fallback.lower() in AGENTS
        fallback = Fallback(agent=fallback) if is_agent else Fallback(model=fallback)
    changes = fallback.model_dump(exclude_none=True)
    if fallback.agent not in (None, job.agent):
        command = job.command if fallback.agent == "command" else None
        changes = {"model": None, "command": command, "context_window": None} | changes
    return job.model_copy(update=changes)
