"""Put a job's status into words, for `yaoki status` and the digest."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel, ValidationError

from yaoki.config.project import Project
from yaoki.ops.job_status import JobStatus
from yaoki.runs.store.record import RunFolder, RunRecord
from yaoki.util.text import counted, duration, one_line

_TIMES_NAMED = 3


class Heartbeat(BaseModel):
    ts: int
    stage: str
    step_idx: int
    context_tokens: int | None = None
    session_id: str | None = None
    last_tool: str | None = None


def read_heartbeat(folder: RunFolder) -> Heartbeat | None:
    try:
        return Heartbeat.model_validate_json(folder.heartbeat_file.read_bytes())
    except (OSError, ValidationError):
        return None


def when(moment: datetime, project: Project) -> str:
    return f"{moment.astimezone(project.zone):%a %Y-%m-%d %H:%M}"


def details(status: JobStatus, project: Project, now: datetime) -> Iterator[str]:
    """Yield the lines that describe a job, the most important first."""
    for folder, record in status.live:
        yield _live_line(folder, record, now)
    if status.missed:
        yield (
            f"No run came at {_times(status.missed, project)}. "
            "The machine was asleep or off, or `yaoki up` was not running."
        )
    if status.last:
        record = status.last[1]
        yield f"{when(record.started, project)}: {_result(record)}"
        yield from (f"Note: {one_line(note, 300)}" for note in record.notes)
    if status.skipped:
        due = [record.scheduled or record.started for record in status.skipped]
        reason = one_line(status.skipped[-1].reason)
        yield f"Skipped {counted(len(due), 'run')}, of {_times(due, project)}. {reason}"


def _live_line(folder: RunFolder, record: RunRecord, now: datetime) -> str:
    line = f"Run {record.run_id}, for {duration((now - record.started).total_seconds())}: "
    if not (beat := read_heartbeat(folder)):
        return f"{line}starting."
    facts = [
        one_line(beat.stage, 30),
        f"step {beat.step_idx}",
        beat.last_tool and f"last tool {one_line(beat.last_tool, 40)}",
        beat.context_tokens and f"{beat.context_tokens:,} tokens in context",
        f"heartbeat {duration(max(now.timestamp() - beat.ts / 1000, 0))} ago",
        record.interventions and counted(len(record.interventions), "intervention"),
    ]
    return f"{line}{', '.join(str(fact) for fact in facts if fact)}."


def _result(record: RunRecord) -> str:
    facts = [
        f"{record.outcome} after {duration(record.awake_s)}" if record.awake_s else record.outcome,
        record.interventions and counted(len(record.interventions), "intervention"),
        record.recorded and f"{counted(len(record.recorded), 'record')} written",
    ]
    return f"{', '.join(str(fact) for fact in facts if fact)}. {one_line(record.reason, 300)}"


def _times(moments: Sequence[datetime], project: Project) -> str:
    named = ", ".join(when(moment, project) for moment in moments[:_TIMES_NAMED])
    more = len(moments) - _TIMES_NAMED
    return f"{named} and {more:,} more" if more > 0 else named
