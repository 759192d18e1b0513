"""Work out and describe each job's status: its live runs, last result and missed runs."""

import heapq
import itertools
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel, ValidationError

from yaoki.config.project import Project
from yaoki.config.settings import ADHOC
from yaoki.ops.deployed import DeploymentState
from yaoki.runs.run_report import next_command
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord, past_runs
from yaoki.util.text import counted, duration, one_line

_START_WITHIN = timedelta(minutes=2)  # a worker looks every 10 s, and a busy machine is slow
_MISSES_COUNTED = 1000
_TIMES_NAMED = 3
_RECENT = timedelta(days=3)  # a Friday night's run is still shown on Monday morning


@dataclass(frozen=True)
class JobStatus:
    job: str
    live: list[tuple[RunFolder, RunRecord]]
    last: tuple[RunFolder, RunRecord] | None
    """The latest run that has ended, and was not skipped."""
    skipped: list[RunRecord]
    """Those skipped since the last run was due, oldest first."""
    missed: list[datetime]
    """When it has been due since, with no run at all."""
    next_due: datetime | None
    schedule_notes: list[str]
    """Why a schedule of this job will not fire."""

    @property
    def state(self) -> str:
        if self.live:
            return "running"
        if self.missed:
            return "missed"
        too_late = [run for run in self.skipped if not self.last or _is_after(run, self.last[1])]
        if too_late:
            return Outcome.SKIPPED
        return str(self.last[1].outcome) if self.last else "never run"

    @property
    def needs_attention(self) -> bool:
        return self.state in ("missed", Outcome.FAILED, Outcome.BLOCKED, Outcome.CANCELLED)

    def next_command(self, project: Project | None = None) -> str:
        """Return what to type next. With `project`, it works from any folder."""
        where = f" --project {shlex.quote(str(project.root))}" if project else ""
        if self.live:
            return f"yaoki show {self.live[0][1].run_id} --follow{where}"
        if self.last and self.state == self.last[1].outcome:
            return next_command(self.last[1], project)
        return f"yaoki run {shlex.quote(self.job)}{where}"


def job_statuses(
    project: Project, deployments: Sequence[DeploymentState], now: datetime
) -> list[JobStatus]:
    """Return one for each job in yaoki.toml, for ad hoc runs, and for any other recent run."""
    runs = past_runs(project)
    others = [
        record.job
        for _, record in runs
        if record.job == ADHOC or record.outcome is None or now - record.started < _RECENT
    ]
    return [
        _status(
            job,
            [run for run in runs if run[1].job == job],
            [each for each in deployments if job in each.jobs],
            now,
        )
        for job in dict.fromkeys([*project.settings.jobs, *others])
    ]


def _status(
    job: str,
    runs: list[tuple[RunFolder, RunRecord]],
    deployments: list[DeploymentState],
    now: datetime,
) -> JobStatus:
    last = next((run for run in runs if run[1].outcome not in (None, Outcome.SKIPPED)), None)
    skipped = [record for _, record in runs if record.outcome is Outcome.SKIPPED]
    if last:  # runs that fall due together start in any order
        skipped = [run for run in skipped if run.started > last[1].started - _START_WITHIN]
    latest_start = [record.started for _, record in runs[:1]]
    schedules = [
        (s, each) for each in deployments for s in each.active_schedules if each.job(s) == job
    ]
    due = heapq.merge(*(s.times_after(max([each.since, *latest_start])) for s, each in schedules))
    upcoming = heapq.merge(*(s.times_after(now) for s, each in schedules if not each.off_reason))
    overdue = itertools.takewhile(lambda moment: moment < now - _START_WITHIN, due)
    return JobStatus(
        job=job,
        live=[run for run in runs if run[1].outcome is None],
        last=last,
        skipped=sorted(skipped, key=lambda run: run.scheduled or run.started),
        missed=list(itertools.islice(overdue, _MISSES_COUNTED)),
        next_due=next(upcoming, None),
        schedule_notes=[
            f"{each.title} {each.off_reason}." for each in deployments if each.off_reason
        ],
    )


def _is_after(skipped: RunRecord, last: RunRecord) -> bool:
    """Return whether it was due after the last run had ended, so that nothing did its work."""
    return bool(skipped.scheduled and last.ended and skipped.scheduled > last.ended)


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
