"""The demo: one job on two nights, with the same stale lock in its way on both."""

from dataclasses import dataclass

from yaoki.drill import work
from yaoki.drill.faults import PATIENCE_S
from yaoki.drill.scene import Scene, StartRun
from yaoki.drill.script import Await, Hang, Reply, Request, Run
from yaoki.drill.small_answers import answer_small_model
from yaoki.runs.handover import NUDGE_MARK
from yaoki.runs.store.record import RunRecord
from yaoki.traces.events import ToolEnd


@dataclass(frozen=True)
class Night:
    record: RunRecord
    errors: list[str]
    """What the calls that failed printed."""


def forgetful_model(request: Request) -> Reply:
    """It has no memory of its own. It clears the lock first only if its prompt holds that fix."""
    if request.caller == "small_model":
        return answer_small_model(request)
    if request.command_is_running:
        return Await()
    if not work.has_run(work.GATHER, request):
        return Run(work.GATHER)
    if not work.has_run(work.UNLOCK, request):
        if any(work.UNLOCK in message for message in request.user_messages):
            return Run(work.UNLOCK)
        if work.has_seen(work.LOCK_ERROR, request):
            return Run(work.UNLOCK) if NUDGE_MARK in request.text else Hang()
    return work.finish(request)


def play_night(scene: Scene, agent: str, start_run: StartRun) -> Night:
    work.lay_out(scene.workspace, locked=True)
    scene.write_job(agent, {"limits.model_s": PATIENCE_S})
    record = start_run(scene.project, work.JOB)
    events = scene.events_of(record)
    return Night(record, [end.output for end in events if isinstance(end, ToolEnd) and end.failed])
