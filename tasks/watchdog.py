"""The watchdog task. Tier 1 is its retry; where a tier has failed, it ends red."""

from typing import Any

from prefect import Task
from prefect.client.schemas.objects import State, TaskRun
from prefect.states import Completed, Failed

from yaoki.runs.check import run_check
from yaoki.runs.run import Run
from yaoki.runs.watchdog import Ending, Watchdog
from yaoki.tasks.states import state_for
from yaoki.tasks.step import for_good, step
from yaoki.watch.ladder import Recovery, Tier


class NudgeNeeded(Exception):
    """Makes Prefect retry the watchdog, whose next attempt begins with the nudge."""


@step("check")
def _check(run: Run) -> State[None]:
    if run_check(run).ok:
        return Completed(message="The check passed.")
    return Failed(message="The check failed; the run's log has its output.")


@step("nudge (tier 1)")
def _nudge(watchdog: Watchdog, recovery: Recovery) -> None:
    watchdog.nudge(recovery)


@step("watchdog")
def _watch(watchdog: Watchdog) -> State[None]:
    if isinstance(watchdog.decision, Recovery):
        with for_good():
            _nudge(watchdog, watchdog.decision)

    def check() -> None:
        with for_good():
            _check(watchdog.run, return_state=True)

    decision = watchdog.watch(check)
    if isinstance(decision, Ending):
        return state_for(decision.outcome, decision.reason)
    reason = f"{decision.stop.mode}: {decision.stop.evidence}"
    if decision.tier is Tier.NUDGE:
        raise NudgeNeeded(reason)
    return Failed(message=f"{reason} On to tier {decision.tier}.")


def _is_nudge(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, NudgeNeeded)


def watchdog_task(run: Run, name: str) -> Task[[Watchdog], State[None]]:
    # The ladder, not this count, knows the tier and gives up first.
    retries = run.job.limits.restarts + 1
    return _watch.with_options(task_run_name=name, retries=retries, retry_condition_fn=_is_nudge)
