"""One fault, put through the real flow with the real agent program."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from yaoki.config.jobs import RunRequest, resolve_job
from yaoki.drill import work
from yaoki.drill.faults import FAULTS, PATIENCE_S, Fault
from yaoki.drill.performance import Performance
from yaoki.drill.processes import kill_callers, kill_leftovers
from yaoki.drill.result import Result
from yaoki.drill.scene import Scene, StartRun, set_scene
from yaoki.drill.shortfalls import Aftermath, shortfalls
from yaoki.drill.timings import between, first_verdict, resume_times
from yaoki.memory.escalations import read_escalations
from yaoki.runs.preflight import preflight
from yaoki.traces.events import Lesson, Start

_OTHER_SUBJECTS = ("sales", "stock", "orders", "refunds", "visits", "costs", "staff", "rates")


@contextmanager
def stage(fault: Fault, agent: str, folder: Path) -> Iterator[tuple[Scene, Performance]]:
    """A scratch project that will meet the fault when its job is run."""
    performance = Performance(fault, crash=lambda: kill_callers(scene.home, scene.model.port))
    with set_scene(folder, performance) as scene:
        work.lay_out(scene.workspace, locked=fault.has_lesson)
        scene.write_job(
            agent, {f"limits.{fault.short_limit}": PATIENCE_S} if fault.short_limit else {}
        )
        if fault.has_lesson:
            scene.project.ledger_file.write_text(_crowded_ledger(), encoding="utf-8")
        yield scene, performance


def check_agent(agent: str, folder: Path) -> None:
    """Raise InputError if the agent is unknown, or is not installed."""
    with stage(FAULTS[0], agent, folder) as (scene, _):
        preflight(scene.project, resolve_job(scene.project, RunRequest(job=work.JOB)))


def rehearse(fault: Fault, agent: str, folder: Path, start_run: StartRun) -> Result:
    with stage(fault, agent, folder) as (scene, performance):
        record = start_run(scene.project, work.JOB)
        events = scene.events_of(record)
        aftermath = Aftermath(
            record=record,
            began=performance.onset is not None,
            sessions=sum(isinstance(event, Start) for event in events),
            steps=work.steps_taken(scene.workspace),
            alerts=scene.inbox.titles,
            leftovers=kill_leftovers(scene.home),
        )
    reasons = list(shortfalls(fault, aftermath))
    escalations = read_escalations(scene.project)
    return Result(
        fault=fault.name,
        agent=agent,
        passed=not reasons,
        reasons=reasons,
        outcome=record.outcome,
        interventions=record.interventions,
        waits=sum(each.step == "wait" for each in escalations),
        lessons=sum(isinstance(event, Lesson) and event.mid_run for event in events),
        alerts=len(aftermath.alerts),
        detect_s=between(performance.onset, first_verdict(escalations)),
        recover_s=None if fault.is_healthy else between(performance.onset, performance.cured),
        resume_s=resume_times(escalations, scene.model.requests),
        trace=scene.trace_of(record) if reasons else None,
    )


def _crowded_ledger() -> str:
    """The lock's fix is from another job, and this job's own records fill the prompt's head."""
    records = [
        (work.JOB, f"Error: the report has no figures for {subject}", f"export {subject} again")
        for subject in _OTHER_SUBJECTS
    ]
    records.append(("newsletter", work.LOCK_ERROR, work.UNLOCK))
    ts = datetime.now(UTC).isoformat(timespec="seconds")
    return "".join(
        json.dumps({"ts": ts, "task": task, "tool": "sh", "error": error, "fix": fix, "tags": []})
        + "\n"
        for task, error, fix in records
    )
