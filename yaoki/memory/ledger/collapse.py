"""Keeps the live ledger short, by moving old and repeated records to the archive unchanged."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from yaoki.config.project import Project
from yaoki.memory.ledger.line_file import Edit
from yaoki.memory.ledger.record import Record, carries_id, tag_set, with_fields, withhold_harm
from yaoki.memory.ledger.store import Forgotten
from yaoki.memory.ledger.timestamps import MAX_AGE
from yaoki.memory.ledger.transaction import Transaction, transaction
from yaoki.util.text import counted

_SCHEMA = {
    "position": pl.Int64,
    "time": pl.Float64,
    "signature": pl.String,
    "tag_set": pl.String,
    "has_fix": pl.Boolean,
    "awaits_review": pl.Boolean,
    "corrected": pl.String,
    "pinned": pl.Boolean,
    "count": pl.Int64,
    "id": pl.String,
}


@dataclass(frozen=True)
class Collapse:
    """How many records stayed and moved. The names are keys of `yaoki collapse --json`."""

    kept: int
    old: int
    repeats: int
    crowded: int
    """Lessons beyond the limit for their tag set."""
    echoes: int
    """Copies of yaoki's own lines that a merge brought back. The originals stay."""

    def __str__(self) -> str:
        dropped = f" Dropped {counted(self.echoes, 'merged-in duplicate')}." if self.echoes else ""
        return (
            f"Live: {counted(self.kept, 'record')}. To the archive: {self.old:,} over "
            f"{MAX_AGE.days} days old, {self.repeats:,} repeated, {self.crowded:,} beyond the "
            f"limit for a tag set.{dropped}"
        )


def collapse_ledger(
    project: Project, *, dry_run: bool = False, now: datetime | None = None
) -> Collapse:
    oldest = ((now or datetime.now(UTC)) - MAX_AGE).timestamp()
    per_tag_set = project.settings.lessons_per_tag_set
    with transaction(project) as ledger:
        duplicates = _merge_duplicates(ledger)
        records = _frame(ledger, duplicates)
        fresh = records.filter(pl.col("time") >= oldest)
        lessons = _one_for_each_signature(fresh)
        kept = _newest_of_each_tag_set(lessons, per_tag_set)
        if not dry_run:
            displaced = records.join(kept, on="position", how="anti")["position"].sort().to_list()
            ledger.commit(
                live=Edit(dict.fromkeys([*displaced, *duplicates]) | _recounted(ledger, kept)),
                archive=Edit(append=[ledger.live.lines[position] for position in displaced]),
            )
    return Collapse(
        kept=kept.height,
        old=records.height - fresh.height,
        repeats=fresh.height - lessons.height,
        crowded=lessons.height - kept.height,
        echoes=len(duplicates),
    )


def _merge_duplicates(ledger: Transaction) -> set[int]:
    seen, duplicates = set(ledger.archive.lines), set()
    for position, record in ledger.live.records.items():
        line = ledger.live.lines[position]
        if line in seen and carries_id(record):
            duplicates.add(position)
        seen.add(line)
    return duplicates


def _frame(ledger: Transaction, duplicates: set[int]) -> pl.DataFrame:
    """Tabulate the live records. Skip forgotten ones, which must not displace a lesson in use."""
    forgotten = Forgotten(ledger)
    records = {
        position: record
        for position, record in ledger.live.records.items()
        if position not in duplicates and record not in forgotten
    }
    records |= _judge_repeats(records, ledger.project)
    rows = [
        (
            position,
            record.time(ledger.project).timestamp(),
            record.signature,
            tag_set(record),
            bool(record.fix),
            bool(record.withheld_fix and not record.reviewed),
            record.corrected or "",
            record.pinned,
            record.count,
            record.id if carries_id(record) else None,
        )
        for position, record in records.items()
    ]
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def _judge_repeats(records: dict[int, Record], project: Project) -> dict[int, Record]:
    """Judge each repeated error's fixes, newest first, so no harmful one displaces a good one."""
    groups, judged = defaultdict(list), {}
    for position, record in records.items():
        groups[record.signature].append(position)
    for group in (group for group in groups.values() if len(group) > 1):
        for position in sorted(group, key=lambda at: (records[at].time(project), at), reverse=True):
            judged[position] = withhold_harm(records[position])
            if judged[position].fix:
                break
    return judged


def _one_for_each_signature(records: pl.DataFrame) -> pl.DataFrame:
    """Keep the record that recall would choose, or else one to review, and sum the counts."""
    # A merge can bring back a line as it was before an earlier collapse gave it a count.
    is_counted = pl.col("id").is_null() | pl.col("id").is_last_distinct()
    return (
        records.sort("count")
        .with_columns(pl.col("count") * is_counted)
        .sort("corrected", "has_fix", "awaits_review", "time", "position")
        .group_by("signature")
        .agg(
            pl.col("position", "tag_set").last(),
            pl.col("time").max(),
            pl.col("pinned").any(),
            pl.col("count").sum(),
        )
    )


def _newest_of_each_tag_set(lessons: pl.DataFrame, limit: int) -> pl.DataFrame:
    place = pl.int_range(pl.len()).over("tag_set", "pinned")
    return lessons.sort("time", "position", descending=True).filter(
        (place < limit) | pl.col("pinned") | (pl.col("tag_set") == "")
    )


def _recounted(ledger: Transaction, kept: pl.DataFrame) -> dict[int, bytes | None]:
    lines: dict[int, bytes | None] = {}
    for position, count, pinned in kept.select("position", "count", "pinned").iter_rows():
        record = ledger.live.records[position]
        changes = {
            name: value
            for name, value in (("count", count), ("pinned", pinned))
            if value != getattr(record, name) and name not in record.extra
        }
        if changes:
            lines[position] = with_fields(ledger.live.lines[position], **changes)
    return lines
