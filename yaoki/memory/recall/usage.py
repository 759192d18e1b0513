"""Whether lessons help: how often each was shown, and how often its error came back anyway."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from yaoki.config.project import Project
from yaoki.memory.ledger.line_file import LineFile
from yaoki.memory.ledger.transaction import open_books, read_books
from yaoki.memory.matching.matcher import ErrorIndex

if TYPE_CHECKING:
    from yaoki.traces.events import Event

_FAIR_TRIAL = 3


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
        return self.came_back >= _FAIR_TRIAL and self.came_back > self.shown / 2


class _Tally(msgspec.Struct):
    run_id: str
    ts: datetime
    came_back: dict[str, bool]
    """For each lesson that the run was shown, by its key."""


def count_run(project: Project, run_id: str, events: Iterable["Event"]) -> None:
    """Count a finished run, once. The failure that called for a mid-run lesson is not a return."""
    excused: dict[str, int] = {}
    failures = []
    for event in events:
        if event.type == "lesson":
            excused.setdefault(event.id, int(event.mid_run))
        elif event.type == "tool_end" and event.failed:
            failures.append(event.output)
    if not excused:
        return
    books = read_books(project)
    shown = {record.id: record for record in books.live.with_ids(excused)}
    # A collapse may have moved a lesson while the run was live.
    shown |= {record.id: record for record in books.archive.with_ids(excused.keys() - shown)}
    index = ErrorIndex(record.error for record in shown.values())
    returns = Counter(position for output in failures for position in index.matches(output))
    came_back = {
        record.lesson_key: returns[position] > excused[record.id]
        for position, record in enumerate(shown.values())
    }
    with open_books(project):
        if run_id not in _tallies(project):
            tally = msgspec.json.encode(_Tally(run_id, datetime.now(UTC), came_back))
            LineFile.read(_usage_file(project)).append([tally])


def read_usage(project: Project, year: int | None = None) -> dict[str, Usage]:
    """By `Record.lesson_key`, so a corrected fix starts afresh."""
    usage: dict[str, Usage] = defaultdict(Usage)
    for tally in _tallies(project).values():
        if year is not None and tally.ts.astimezone(project.zone).year != year:
            continue
        for key, came_back in tally.came_back.items():
            usage[key].shown += 1
            usage[key].came_back += came_back
    return dict(usage)


def _tallies(project: Project) -> dict[str, _Tally]:
    tallies = {}
    for line in LineFile.read(_usage_file(project)).lines:
        try:
            tally = msgspec.json.decode(line, type=_Tally)
        except ValueError:
            continue  # cut short by a kill
        tallies[tally.run_id] = tally
    return tallies


def _usage_file(project: Project) -> Path:
    return project.state / "usage.jsonl"
