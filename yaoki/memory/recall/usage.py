"""Counts how often each lesson was shown, and how often its error came back anyway."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from yaoki.config.project import Project
from yaoki.memory.ledger.line_file import LineFile
from yaoki.memory.ledger.record import lesson_key, withhold_harm
from yaoki.memory.ledger.transaction import read_ledger, transaction
from yaoki.memory.matching.matcher import ErrorIndex

if TYPE_CHECKING:
    from yaoki.traces.events import Event

_RETURNS_BEFORE_DEMOTION = 3


@dataclass
class Usage:
    shown: int = 0
    came_back: int = 0

    @property
    def help_rate(self) -> float:
        """From 0 to 1. A new lesson starts at 1, so that the shown ones cannot keep it out."""
        return (self.shown - self.came_back + 1) / (self.shown + 1)

    @property
    def has_failed(self) -> bool:
        return self.came_back >= _RETURNS_BEFORE_DEMOTION and self.came_back > self.shown / 2


class _RunUsage(msgspec.Struct):
    run_id: str
    ts: datetime
    came_back: dict[str, bool]
    """For each lesson that the run was shown, by its key."""


def count_run(project: Project, run_id: str, events: Iterable["Event"]) -> None:
    """Count a finished run, once. The failure that called for a mid-run lesson is not a return."""
    expected: dict[str, int] = {}
    failures = []
    for event in events:
        if event.type == "lesson":
            expected.setdefault(event.id, int(event.mid_run))
        elif event.type == "tool_end" and event.failed:
            failures.append(event.output)
    if not expected:
        return
    ledger = read_ledger(project)
    shown = {record.id: record for record in ledger.live.records_with_ids(expected)}
    # A collapse may have moved a lesson while the run was live.
    shown |= {
        record.id: record for record in ledger.archive.records_with_ids(expected.keys() - shown)
    }
    index = ErrorIndex(record.error for record in shown.values())
    returns = Counter(position for output in failures for position in index.matches(output))
    came_back = {
        lesson_key(withhold_harm(record)): returns[position] > expected[record.id]
        for position, record in enumerate(shown.values())
    }
    with transaction(project):
        if run_id not in _usage_by_run(project):
            run = msgspec.json.encode(_RunUsage(run_id, datetime.now(UTC), came_back))
            LineFile.read(_usage_file(project)).append([run])


def read_usage(project: Project, year: int | None = None) -> dict[str, Usage]:
    """Return the usage by `lesson_key`, so a corrected fix starts afresh."""
    usage: dict[str, Usage] = defaultdict(Usage)
    for run in _usage_by_run(project).values():
        if year is not None and run.ts.astimezone(project.zone).year != year:
            continue
        for key, came_back in run.came_back.items():
            usage[key].shown += 1
            usage[key].came_back += came_back
    return dict(usage)


def _usage_by_run(project: Project) -> dict[str, _RunUsage]:
    runs = {}
    for line in LineFile.read(_usage_file(project)).lines:
        try:
            run = msgspec.json.decode(line, type=_RunUsage)
        except ValueError:
            continue  # cut short by a kill
        runs[run.run_id] = run
    return runs


def _usage_file(project: Project) -> Path:
    return project.state / "usage.jsonl"
