"""Judging a drill: every way in which what happened differs from what should have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from yaoki.drill.faults import Fault
from yaoki.runs.store.record import RunRecord
from yaoki.util.text import counted, one_line


@dataclass(frozen=True)
class Aftermath:
    record: RunRecord
    began: bool
    """Whether the agent got far enough to meet the fault."""
    sessions: int
    steps: tuple[str, ...]
    alerts: Sequence[str]
    leftovers: Sequence[str]


def shortfalls(fault: Fault, after: Aftermath) -> Iterator[str]:
    if not after.began:
        yield "The agent never met the fault."
    yield from _of_record(fault, after.record)
    sessions = 1 + sum(attempt.tier > 1 for attempt in after.record.interventions)
    # A command has no session that could outlive its process.
    if after.sessions > sessions and after.record.agent != "command":
        yield f"The session was lost: the run had {after.sessions}, not {sessions}."
    if after.steps != fault.steps:
        yield f"The work done was: {_listed(after.steps)}. Expected: {_listed(fault.steps)}."
    if len(after.alerts) != fault.alerts:
        yield f"{counted(len(after.alerts), 'alert')} arrived, not {fault.alerts}."
    if after.leftovers:
        yield f"Processes were left: {_listed(after.leftovers)}."


def _ladder(ladder: Iterable[tuple[str, int]]) -> str:
    return _listed(f"{mode} (tier {tier})" for mode, tier in ladder)


def _of_record(fault: Fault, record: RunRecord) -> Iterator[str]:
    if record.outcome is not fault.outcome:
        reason = one_line(record.reason, 400)
        yield f"The run ended as {record.outcome}, not {fault.outcome}. {reason}".strip()
    elif record.outcome.is_success and not record.verified:
        yield "The run was called a success without its check."
    ladder = tuple((attempt.mode, attempt.tier) for attempt in record.interventions)
    worked = [attempt.tier for attempt in record.interventions if attempt.worked]
    mended = [tier for _, tier in fault.ladder[-1:] if fault.outcome.is_success]
    if ladder != fault.ladder:
        yield f"Interventions: {_ladder(ladder)}. Expected: {_ladder(fault.ladder)}."
    elif worked != mended:
        yield f"Tiers said to have worked: {_listed(worked)}. Expected: {_listed(mended)}."


def _listed(things: Iterable[object]) -> str:
    return ", ".join(map(str, things)) or "none"
