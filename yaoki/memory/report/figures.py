"""The figures of the report, from the live ledger and the archive together."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.memory.ledger.transaction import read_books
from yaoki.memory.recall.usage import read_usage
from yaoki.memory.report.tiers import interventions, stop_modes, tiers

_TOP = 10


@dataclass(frozen=True)
class Report:
    months: pl.DataFrame
    top_errors: pl.DataFrame
    top_tags: pl.DataFrame
    lessons: pl.DataFrame
    stop_modes: pl.DataFrame
    tiers: pl.DataFrame

    def as_json(self) -> dict[str, list[dict[str, Any]]]:
        return {name: frame.to_dicts() for name, frame in vars(self).items()}


def build_report(project: Project, year: int | None = None) -> Report:
    books = read_books(project)
    records = [*books.archive.records.values(), *books.live.records.values()]
    failures, steps = _failures(project, records), interventions(project)
    if year is not None:
        failures = failures.filter(pl.col("month").str.starts_with(f"{year}-"))
        steps = steps.filter(pl.col("year") == year)
    return Report(
        months=_months(failures),
        top_errors=_top_errors(failures),
        top_tags=_top_tags(failures),
        lessons=_lessons(project, records, year),
        stop_modes=stop_modes(steps),
        tiers=tiers(steps),
    )


def _failures(project: Project, records: list[Record]) -> pl.DataFrame:
    """A row for each line. `count` is left out, since the lines that it counts are archived."""
    rows = [
        (
            record.time(project).astimezone(project.zone).isoformat()[:7],
            record.signature,
            record.error,
            record.tag_set,
            bool(record.fix),
            record.id if record.carries_id else None,
        )
        for record in records
    ]
    texts = dict.fromkeys(("month", "signature", "error", "tag_set"), pl.String)
    return (
        pl.DataFrame(rows, schema={**texts, "has_fix": pl.Boolean, "id": pl.String}, orient="row")
        .sort("month", "error", "tag_set", "has_fix")
        .filter(pl.col("id").is_null() | pl.col("id").is_last_distinct())
        .with_columns(is_first=pl.col("signature").is_first_distinct())
    )


def _months(failures: pl.DataFrame) -> pl.DataFrame:
    repeats_error = ~pl.col("signature").is_first_distinct()
    repeats_tags = ~pl.col("tag_set").is_first_distinct() & (pl.col("tag_set") != "")
    return failures.group_by("month", maintain_order=True).agg(
        failures=pl.len(),
        recurrence_rate=repeats_error.sum() / pl.len(),
        tag_recurrence_rate=repeats_tags.sum() / pl.len(),
        first_seen=pl.col("is_first").sum(),
        returning=(~pl.col("is_first")).sum(),
    )


def _top_errors(failures: pl.DataFrame) -> pl.DataFrame:
    errors = failures.group_by("signature").agg(
        error=pl.col("error").last(),
        failures=pl.len(),
        last_month=pl.col("month").max(),
        has_fix=pl.col("has_fix").any(),
    )
    return errors.sort("failures", "signature", descending=[True, False]).head(_TOP)


def _top_tags(failures: pl.DataFrame) -> pl.DataFrame:
    tagged = failures.filter(pl.col("tag_set") != "")
    tags = tagged.select(tag=pl.col("tag_set").str.split("\n")).explode("tag")
    totals = tags.group_by("tag").len("failures")
    return totals.sort("failures", "tag", descending=[True, False]).head(_TOP)


def _lessons(project: Project, records: list[Record], year: int | None) -> pl.DataFrame:
    usage = read_usage(project, year)
    latest = {record.lesson_key: record for record in records} if usage else {}
    rows = [
        (record.id, record.error, record.fix, use.shown, use.came_back)
        for key, use in usage.items()
        if (record := latest.get(key))
    ]
    texts = dict.fromkeys(("id", "error", "fix"), pl.String)
    return (
        pl.DataFrame(rows, schema={**texts, "shown": pl.Int64, "came_back": pl.Int64}, orient="row")
        .with_columns(
            help_rate=pl.when(pl.col("fix") != "").then(1 - pl.col("came_back") / pl.col("shown"))
        )
        .sort("shown", "help_rate", "id", descending=[True, True, False], nulls_last=True)
        .head(2 * _TOP)
    )
