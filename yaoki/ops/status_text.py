"""A job's standing in words, for `yaoki status` and for the digest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel, ValidationError

from yaoki.config.project import Project
from yaoki.ops.job_status import Standing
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


def heartbeat_of(folder: RunFolder) -> Heartbeat | None:
    try:
        return Heartbeat.model_validate_json(folder.heartbeat_file.read_bytes())
    except (OSError, ValidationError):
        return None


def when(moment: datetime, project: Project) -> str:
    return f"{moment.astimezone(project.zone):%a %Y-%m-%d %H:%M}"


def details(standing: Standing, project: Project, now: datetime) -> Iterator[str]:
    for folder, record in standing.live:
        yield _live_line(folder, record, now)
    if standing.missed:
        yield (
            f"No run came at {_times(standing.missed, project)}. "
            "The machine was asleep or off, or `yaoki up` was not running."
        )
    if standing.last:
        record = standing.last[1]
        yield f"{when(record.started, project)}: {_result(record)}"
        yield from (f"Note: {one_line(note, 300)}" for note in record.notes)
    if standing.skipped:
        due = [record.scheduled or record.started for record in standing.skipped]
        reason = one_line(standing.skipped[-1].reason)
        yield f"Skipped {counted(len(due), 'run')}, of {_times(due, project)}. {reason}"


def digest_message(
    standings: Sequence[Standing], project: Project, now: datetime
) -> tuple[str, str]:
    """A title and a body. What needs a person comes first, as a phone cuts the end."""
    states = Counter(standing.state for standing in standings)
    tally = ", ".join(f"{count} {state}" for state, count in states.most_common()) or "no jobs"
    parts = []
    for standing in sorted(standings, key=lambda standing: not standing.needs_attention):
        latest = next(details(standing, project, now), "")
        lines = [f"{one_line(standing.job)}: {standing.state}", one_line(latest, 240)]
        parts.append("\n".join([*filter(None, lines), standing.next_command(project)]))
    return f"yaoki, {one_line(project.root.name)}: {tally}", "\n\n".join(parts) or "No jobs."


def _live_line(folder: RunFolder, record: RunRecord, now: datetime) -> str:
    line = f"Run {record.run_id}, for {duration((now - record.started).total_seconds())}: "
    if not (beat := heartbeat_of(folder)):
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
