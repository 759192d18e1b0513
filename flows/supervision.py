"""The body of a run.

inject ─► agent #1    ─► context reset ─► agent #2    ─► rotate  ─► agent #3    ─► observer
          watchdog #1                     watchdog #2    + alert    watchdog #3
          └ retry = nudge
"""

import contextlib
import itertools

from prefect.client.schemas.objects import State
from prefect.futures import wait

from yaoki.flows.bookkeeping import kept_in_the_books, reason_to_skip
from yaoki.flows.context_reset import context_reset
from yaoki.flows.observer import observer
from yaoki.flows.subflow import call_subflow
from yaoki.runs import handover
from yaoki.runs.alerts import AlertKind
from yaoki.runs.first_prompt import announce, resumption_note
from yaoki.runs.preflight import fallback_job
from yaoki.runs.run import Run
from yaoki.runs.session import Session
from yaoki.runs.store.record import Outcome
from yaoki.runs.watchdog import Ending, Watchdog
from yaoki.tasks.agent import agent
from yaoki.tasks.inject import inject
from yaoki.tasks.notify import notify
from yaoki.tasks.publish import publish
from yaoki.tasks.rotate import rotate
from yaoki.tasks.server import server_is_up
from yaoki.tasks.states import final_state
from yaoki.tasks.watchdog import watchdog_task
from yaoki.traces.events import Intervention
from yaoki.watch.ladder import Recovery, Tier

_ALERTS = {Outcome.FAILED: AlertKind.FAILED, Outcome.BLOCKED: AlertKind.BLOCKED}


def supervise(run: Run) -> State[None]:
    with kept_in_the_books(run):
        if reason := reason_to_skip(run):
            run.conclude(Outcome.SKIPPED, reason)
            return final_state(run.record)
        announce(run)
        try:
            with contextlib.ExitStack() as alerts:
                ending = _climb(run, inject(run), alerts)
        except Exception as error:  # a vanished workspace, a full disk, a fault of yaoki's own
            ending = Ending(Outcome.FAILED, f"yaoki could not go on: {error!r}")
        run.conclude(ending.outcome, ending.reason)
        if ending.outcome in _ALERTS and not run.job.watch_only:
            notify(run, _ALERTS[ending.outcome], ending.reason)
        call_subflow(observer, run)
        if server_is_up():
            publish(run, return_state=True)
    return final_state(run.record)


def _climb(run: Run, opening: str, alerts: contextlib.ExitStack) -> Ending:
    """One session after another, until the run ends. No session waits for an alert to go out."""
    job, note = run.job, resumption_note(run)
    for number in itertools.count(1):
        if reason := run.cancellation:
            return Ending(Outcome.CANCELLED, reason)
        decision = _watch(run, Session(run, job, opening, note), number)
        if isinstance(decision, Ending):
            return decision
        stop = decision.stop
        if decision.tier is Tier.RESET:
            note = handover.reset(stop, call_subflow(context_reset, run), run.recorder.worklog)
        else:
            job, note = fallback_job(run.job), rotate(run, stop)
            alerts.callback(notify.submit(run, AlertKind.ROTATED, stop.evidence).wait)
        run.recorder.record(
            Intervention(mode=stop.mode, tier=decision.tier, evidence=stop.evidence, message=note)
        )
    raise AssertionError("the ladder always ends a run")


def _watch(run: Run, session: Session, number: int) -> Recovery | Ending:
    """The agent and its watchdog, side by side. The session is closed on every path."""
    watchdog = Watchdog(run, session)
    with session:
        reading = agent.with_options(task_run_name=f"agent #{number}").submit(session, watchdog)
        state = watchdog_task(run, f"watchdog #{number}")(watchdog, return_state=True)
    wait([reading])
    if watchdog.decision is None or isinstance(state.data, Exception):
        return Ending(Outcome.FAILED, f"The watchdog could not go on. {state.message}")
    return watchdog.decision
