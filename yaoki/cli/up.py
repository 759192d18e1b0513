"""`yaoki up`."""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from datetime import UTC, datetime

from yaoki.cli.options import HERE, Port, ProjectOption
from yaoki.cli.output import say, warn
from yaoki.config.loading import load_settings
from yaoki.config.project import Project
from yaoki.ops.checkup import Grade, job_findings, schedule_findings
from yaoki.ops.deployments import Deployment, deployments_file, read_deployments
from yaoki.ops.discovery import project_lock_file
from yaoki.ops.run_monitor import Rounds
from yaoki.ops.status_text import when
from yaoki.runs.signals import heeded_signals
from yaoki.server.connection import quieten_prefect
from yaoki.server.direct import interrupt_on_any_signal
from yaoki.util.errors import InputError
from yaoki.util.locks import try_lock
from yaoki.util.text import one_line

_ROUND_S = 5


def up(*, port: Port = 4200, project: ProjectOption = HERE) -> None:
    """Start the Prefect server and a worker, deploy prefect.yaml, and run until stopped.

    With PREFECT_API_URL set, that server is used. Ctrl-C cancels the worker's live runs, which
    `yaoki resume` can carry on.

    Parameters
    ----------
    port
        For the server and its UI, on 127.0.0.1.
    """
    folder = Project.at(project)
    _look_over(folder)
    if not (lock := try_lock(project_lock_file(folder), wait_s=0.5)):
        raise InputError(f"`yaoki up` is running already for {folder.root}.")
    interrupt_on_any_signal()
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        stack.callback(lock.release)
        _serve(folder, port, stack)
    warn("Stopped.")


def _look_over(project: Project) -> None:
    """Before Prefect starts, since an unreadable file stops it."""
    load_settings(project.settings_file)
    if not read_deployments(project):
        raise InputError(
            f"{deployments_file(project)} is missing, or has none of yaoki's flows. "
            "`yaoki init` writes it."
        )


def _warn_of_problems(project: Project, deployments: list[Deployment]) -> None:
    """One job's fault must not keep the others from running."""
    jobs = list(project.settings.jobs)
    for finding in [*job_findings(project, jobs), *schedule_findings(project, deployments, jobs)]:
        if finding.grade is Grade.PROBLEM:
            warn(f"Warning: {finding.subject}: {finding.detail}")


def _serve(project: Project, port: int, stack: contextlib.ExitStack) -> None:
    env = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", **os.environ}
    quieten_prefect()
    from yaoki.server.up_server import Server
    from yaoki.server.workers import Workers
    from yaoki.tasks.server import report_unreported

    # The server's own stack ends last, even when it was taken over late.
    server = Server(port, env, stack.enter_context(contextlib.ExitStack()))
    stack.callback(report_unreported, project)
    workers = Workers(project, env | {"PREFECT_API_URL": server.api_url}, stack)
    rounds = Rounds(project)

    def deploy() -> None:
        if deployments := workers.deploy_if_changed():
            _tell_next_runs(project, deployments)
            _warn_of_problems(Project.at(project.root), deployments)

    try:
        warn("Deploying prefect.yaml…")
        deploy()
        say(f"Prefect UI: {server.ui_url}")
        if not server.is_found_by_prefect:
            say(f"For `prefect` commands, first run: export PREFECT_API_URL={server.api_url}")
        say("The worker is running. Ctrl-C stops it.")
        chores = [server.revive, workers.revive, deploy, rounds.make_one]
        _repeat([*chores, lambda: report_unreported(project)])
    finally:
        for number in heeded_signals():  # a service manager may signal twice
            signal.signal(number, signal.SIG_IGN)
        workers.end_their_runs()


def _repeat(chores: list[Callable[[], object]]) -> None:
    """Whatever goes wrong in one chore, the schedules stay up. Each trouble is told once."""
    troubles: set[str] = set()
    while True:
        time.sleep(_ROUND_S)
        earlier, troubles = troubles, set()
        for chore in chores:
            try:
                chore()
            except Exception as error:
                troubles.add(one_line(str(error) or repr(error), 2000))
        for trouble in troubles - earlier:
            with contextlib.suppress(OSError):
                warn(f"Warning: {trouble}")


def _tell_next_runs(project: Project, deployments: list[Deployment]) -> None:
    width = max(len(deployment.title) for deployment in deployments)
    for deployment in deployments:
        due = next(deployment.times_after(datetime.now(UTC)), None)
        say(f"  {deployment.title:{width}}  {f'next {when(due, project)}' if due else 'on demand'}")
