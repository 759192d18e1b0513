"""What `yaoki up` does about runs: it tells of them, tidies up after killed ones, and ends them."""

import logging
from collections.abc import Container
from datetime import UTC, datetime

from yaoki.config.jobs import project_environment
from yaoki.config.project import Project, yaoki_home
from yaoki.observers.finalize import settle_killed_runs
from yaoki.runs.alerts import AlertKind, alert
from yaoki.runs.run_report import headline, next_command
from yaoki.runs.store.record import Outcome, RunFolder, past_runs

logger = logging.getLogger(__name__)

_END_S = 30


class Rounds:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._told: dict[str, Outcome | None] = {
            record.run_id: record.outcome for _, record in past_runs(project)
        }

    def make_one(self) -> None:
        project = Project.at(self._project.root)  # its settings may have changed
        killed = [record for record in settle_killed_runs(project) if record.killed]
        runs = [record for _, record in past_runs(project)]
        for record in reversed(runs):
            if (record.run_id, record.outcome) not in self._told.items():
                now = datetime.now(UTC).astimezone(project.zone)
                logger.info("%s %s", f"{now:%m-%d %H:%M}", headline(record))
        self._told = {record.run_id: record.outcome for record in runs}
        for record in killed:
            title = f"yaoki: {record.task} {AlertKind.FAILED}"
            body = f"{record.reason}\nCarry on with: {next_command(record, project)}"
            alert(project, project_environment(project), AlertKind.FAILED, title, body)


def end_runs_of(pids: Container[int], reason: str) -> None:
    """Cancel the live runs of these processes, in any project, and give them time to end."""
    folders = map(RunFolder, yaoki_home().glob("projects/*/runs/*"))
    live = [
        (folder, record)
        for folder in folders
        if (record := folder.load()) and record.pid in pids and folder.is_live()
    ]
    for folder, record in live:
        logger.info("Cancelling %s. To carry on later: yaoki resume %s", record.task, record.run_id)
        folder.request_cancel(reason)
    for folder, _ in live:
        folder.wait_for_end(_END_S)
