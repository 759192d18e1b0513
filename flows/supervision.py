"""The body of a run: the recovery loop, with each of its steps shown in Prefect.

inject ─► agent #1    ─► context reset ─► agent #2    ─► rotate  ─► agent #3    ─► observer
          watchdog #1                     watchdog #2    + alert    watchdog #3
          └ retry = nudge
"""

import contextlib
import functools
from collections.abc import Callable

from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture, wait
from prefect.transactions import CommitMode, transaction

from yaoki.flows.subflows import call_subflow, context_reset, observer
from yaoki.flows.tracking import reason_to_skip, tracked_in_prefect
from yaoki.process.awake import keep_awake
from yaoki.runs.alerts import AlertKind
from yaoki.runs.first_prompt import announce, resumption_note
from yaoki.runs.recovery import Decision, RecoveryLoop
from yaoki.runs.run import Run
from yaoki.runs.run_alerts import alert_due
from yaoki.runs.session import ProcessSession, Session
from yaoki.runs.store.record import Outcome
from yaoki.runs.workspace import Workspace
from yaoki.tasks import run_steps
from yaoki.tasks.publish import publish
from yaoki.tasks.server import server_is_up
from yaoki.tasks.states import final_state


def supervise(run: Run) -> State[None]:
    with keep_awake(enabled=run.plan.project.settings.keep_awake), tracked_in_prefect(run):
        if reason := reason_to_skip(run):
            run.end(Outcome.SKIPPED, reason)
            return final_state(run.record)
        announce(run)
        steps = PrefectSteps(run)
        workspace = Workspace(run.plan, run.record.run_id)
        loop = RecoveryLoop(run, steps, workspace, functools.partial(ProcessSession, run))
        try:
            loop.run(run_steps.inject(run), resumption_note(run))
        except Exception as error:  # a vanished workspace, a full disk, a fault of yaoki's own
            run.end(Outcome.FAILED, f"yaoki could not go on: {error!r}")
        if kind := alert_due(run.record):
            steps.alert(kind, run.record.reason)
        wait(steps.alerts)
        call_subflow(observer, run)
        if server_is_up():
            publish(run, return_state=True)
    return final_state(run.record)


class PrefectSteps:
    """Runs the recovery loop's steps as tasks and sub-flows."""

    def __init__(self, run: Run) -> None:
        self.alerts: list[PrefectFuture[None]] = []
        self._run = run

    def supervise(self, session: Session, number: int, watch: Callable[[], Decision]) -> None:
        agent = run_steps.agent.with_options(task_run_name=f"agent #{number}")
        watchdog = run_steps.watchdog.with_options(
            task_run_name=f"watchdog #{number}",
            retries=self._run.plan.job.limits.restarts + 1,  # the ladder gives up first
            retry_condition_fn=run_steps.needs_nudge,
        )
        with contextlib.closing(session):
            following = agent.submit(self._run, session)
            state = watchdog(watch, return_state=True)
        wait([following])
        if isinstance(state.data, Exception):
            raise state.data

    def nudge(self, nudge: Callable[[], None]) -> None:
        with _committed():
            run_steps.nudge(nudge)

    def check(self, check: Callable[[], bool]) -> None:
        with _committed():
            run_steps.check(check, return_state=True)

    def summarize(self) -> str:
        return call_subflow(context_reset, self._run)

    def rotate(self, write_handover: Callable[[], str]) -> str:
        return run_steps.rotate(write_handover)

    def alert(self, kind: AlertKind, reason: str) -> None:
        with _committed():
            self.alerts.append(run_steps.notify.submit(self._run, kind, reason))


def _committed() -> contextlib.AbstractContextManager[object]:
    """Keep Prefect from showing a task as rolled back when the task around it fails."""
    return transaction(commit_mode=CommitMode.EAGER)
