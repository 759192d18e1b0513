"""Keeping the live ledger short. Whatever is displaced goes to the archive as it stands."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from yaoki.config.project import Project
from yaoki.memory.ledger.forgotten import Forgotten
from yaoki.memory.ledger.line_file import Edit
from yaoki.memory.ledger.record import with_fields
from yaoki.memory.ledger.timestamps import MAX_AGE
from yaoki.memory.ledger.transaction import Books, open_books
from yaoki.util.text import counted

_SCHEMA = {
    "position": pl.Int64,
    "time": pl.Float64,
    "signature": pl.String,
    "tag_set": pl.String,
    "has_fix": pl.Boolean,
    "corrected": pl.String,
    "pinned": pl.Boolean,
    "count": pl.Int64,
    "id": pl.String,
}


@dataclass(frozen=True)
class Collapse:
    kept: int
    old: int
    repeats: int
    crowded: int
    """Lessons beyond the limit for their tag set."""
    echoes: int
    """Copies of yaoki's own lines that a merge brought back. The originals stay."""

    def __str__(self) -> str:
        echoes = f" Dropped {counted(self.echoes, 'merged-in duplicate')}." if self.echoes else ""
        return (
            f"Live: {counted(self.kept, 'record')}. To the archive: {self.old:,} over "
            f"{MAX_AGE.days} days old, {self.repeats:,} repeated, {self.crowded:,} beyond the "
            f"limit for a tag set.{echoes}"
        )


def collapse_ledger(
    project: Project, *, dry_run: bool = False, now: datetime | None = None
) -> Collapse:
    oldest = ((now or datetime.now(UTC)) - MAX_AGE).timestamp()
    per_tag_set = project.settings.lessons_per_tag_set
    with open_books(project) as books:
        echoes = _echoes(books)
        records = _frame(books, echoes)
        fresh = records.filter(pl.col("time") >= oldest)
        lessons = _one_for_each_signature(fresh)
        kept = _newest_of_each_tag_set(lessons, per_tag_set)
        if not dry_run:
            displaced = records.join(kept, on="position", how="anti")["position"].sort().to_list()
            books.commit(
                live=Edit(dict.fromkeys([*displaced, *echoes]) | _recounted(books, kept)),
                archive=Edit(append=[books.live.lines[position] for position in displaced]),
            )
    return Collapse(
        kept=kept.height,
        old=records.height - fresh.height,
        repeats=fresh.height - lessons.height,
        crowded=lessons.height - kept.height,
        echoes=len(echoes),
    )


def _echoes(books: Books) -> set[int]:
    seen, echoes = set(books.archive.lines), set()
    for position, record in books.live.records.items():
        line = books.live.lines[position]
        if line in seen and record.carries_id:
            echoes.add(position)
        seen.add(line)
    return echoes


def _frame(books: Books, echoes: set[int]) -> pl.DataFrame:
    """A forgotten line that came back is left alone: it must not displace a lesson in use."""
    forgotten = Forgotten(books)
    rows = [
        (
            position,
            record.time(books.project).timestamp(),
            record.signature,
            record.tag_set,
            bool(record.fix),
            record.corrected or "",
            record.pinned,
            record.count,
            record.id if record.carries_id else None,
        )
        for position, record in books.live.records.items()
        if position not in echoes and record not in forgotten
    ]
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def _one_for_each_signature(records: pl.DataFrame) -> pl.DataFrame:
    """The record that recall would choose, standing for the others."""
    # A merge can bring back a line as it was before an earlier collapse gave it a count.
    is_counted = pl.col("id").is_null() | pl.col("id").is_last_distinct()
    return (
        records.sort("count")
        .with_columns(pl.col("count") * is_counted)
        .sort("corrected", "has_fix", "time", "position")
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


def _recounted(books: Books, kept: pl.DataFrame) -> dict[int, bytes | None]:
    lines: dict[int, bytes | None] = {}
    for position, count, pinned in kept.select("position", "count", "pinned").iter_rows():
        record = books.live.records[position]
        changes = {
            name: value
            for name, value in (("count", count), ("pinned", pinned))
            if value != getattr(record, name) and name not in record.extra
        }
        if changes:
            lines[position] = with_fields(books.live.lines[position], **changes)
    return lines
