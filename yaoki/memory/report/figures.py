"""Computes the report from the live ledger, the archive and the escalation log."""

import os
from dataclasses import dataclass
from typing import Any

import polars as pl

from yaoki.config.project import Project
from yaoki.memory.escalations import read_escalations
from yaoki.memory.ledger.record import Record, carries_id, lesson_key, tag_set, withhold_harm
from yaoki.memory.ledger.transaction import read_ledger
from yaoki.memory.matching.signatures import signature
from yaoki.memory.recall.usage import read_usage
from yaoki.redaction.redactor import Redactor

_TOP = 10
_INTERVENTION_SCHEMA = {
    "year": pl.Int64,
    "run_id": pl.String,
    "incident": pl.Int64,
    "mode": pl.String,
    "tier": pl.Int64,
    "worked": pl.Boolean,
}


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
    ledger = read_ledger(project)
    records = [*ledger.archive.records.values(), *ledger.live.records.values()]
    failures, steps = _failures(project, records), _interventions(project)
    if year is not None:
        failures = failures.filter(pl.col("month").str.starts_with(f"{year}-"))
        steps = steps.filter(pl.col("year") == year)
    return Report(
        months=_months(failures),
        top_errors=_redacted(_top_errors(failures, records), "error"),
        top_tags=_redacted(_top_tags(failures), "tag"),
        lessons=_redacted(_lessons(project, records, year), "error", "fix"),
        stop_modes=_stop_modes(steps),
        tiers=_tiers(steps),
    )


def _redacted(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Mask secrets in a short table, which goes to a page and to Prefect's database."""
    redact, rows = Redactor(os.environ).text, frame.to_dicts()
    for row in rows:
        masked = {name: redact(row[name]) for name in columns}
        # A signature is in lower case, so the redactor would miss a secret in it.
        if "signature" in row and masked["error"] != row["error"]:
            masked["signature"] = signature(masked["error"])
        row.update(masked)
    return pl.DataFrame(rows, schema=frame.schema)


def _failures(project: Project, records: list[Record]) -> pl.DataFrame:
    """Return a row for each line. `count` is ignored, as the lines that it counts are archived."""
    rows = [
        (
            record.time(project).astimezone(project.zone).isoformat()[:7],
            record.signature,
            record.error,
            tag_set(record),
            record.id if carries_id(record) else None,
        )
        for record in records
    ]
    texts = dict.fromkeys(("month", "signature", "error", "tag_set"), pl.String)
    return (
        pl.DataFrame(rows, schema={**texts, "id": pl.String}, orient="row")
        .sort("month", "error", "tag_set")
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


def _top_errors(failures: pl.DataFrame, records: list[Record]) -> pl.DataFrame:
    errors = failures.group_by("signature").agg(
        error=pl.col("error").last(),
        failures=pl.len(),
        last_month=pl.col("month").max(),
    )
    top = errors.sort("failures", "signature", descending=[True, False]).head(_TOP)
    has_fix = [
        any(withhold_harm(record).fix for record in records if record.signature == error)
        for error in top["signature"]
    ]
    return top.with_columns(has_fix=pl.Series(has_fix, dtype=pl.Boolean))


def _top_tags(failures: pl.DataFrame) -> pl.DataFrame:
    tagged = failures.filter(pl.col("tag_set") != "")
    tags = tagged.select(tag=pl.col("tag_set").str.split("\n")).explode("tag")
    totals = tags.group_by("tag").len("failures")
    return totals.sort("failures", "tag", descending=[True, False]).head(_TOP)


def _lessons(project: Project, records: list[Record], year: int | None) -> pl.DataFrame:
    usage = read_usage(project, year)
    latest = {lesson_key(record): record for record in records} if usage else {}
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


def _interventions(project: Project) -> pl.DataFrame:
    """Return a row for each intervention, in order."""
    log = read_escalations(project)
    worked = {(entry.run_id, entry.attempt) for entry in log if entry.step == "worked"}
    rows = [
        (
            entry.ts.astimezone(project.zone).year,
            entry.run_id,
            entry.incident,
            entry.mode,
            entry.tier,
            (entry.run_id, entry.attempt) in worked,
        )
        for entry in log
        if entry.step == "intervene" and entry.tier
    ]
    return pl.DataFrame(rows, schema=_INTERVENTION_SCHEMA, orient="row")


def _stop_modes(steps: pl.DataFrame) -> pl.DataFrame:
    modes = steps.group_by("mode").agg(attempts=pl.len(), worked=pl.col("worked").sum())
    return modes.sort("attempts", "mode", descending=[True, False])


def _tiers(steps: pl.DataFrame) -> pl.DataFrame:
    """Sum up each tier. An incident is covered by the tier of its last step, if that worked."""
    is_last = pl.struct("run_id", "incident").is_last_distinct()
    return (
        steps.with_columns(is_last=is_last)
        .group_by("tier")
        .agg(
            attempts=pl.len(),
            worked=pl.col("worked").sum(),
            success_rate=pl.col("worked").mean(),
            incidents=pl.col("is_last").sum(),
            covered=(pl.col("is_last") & pl.col("worked")).sum(),
        )
        .sort("tier")
        .with_columns(cumulative_cover=pl.col("covered").cum_sum() / pl.col("incidents").sum())
        .drop("incidents", "covered")
    )
