"""How runs stopped and which tier got them going, from the escalation log."""

import polars as pl

from yaoki.config.project import Project
from yaoki.memory.escalations import read_escalations

_SCHEMA = {
    "year": pl.Int64,
    "run_id": pl.String,
    "incident": pl.Int64,
    "mode": pl.String,
    "tier": pl.Int64,
    "worked": pl.Boolean,
}


def interventions(project: Project) -> pl.DataFrame:
    """A row for each, in the order they were made."""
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
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def stop_modes(steps: pl.DataFrame) -> pl.DataFrame:
    modes = steps.group_by("mode").agg(attempts=pl.len(), worked=pl.col("worked").sum())
    return modes.sort("attempts", "mode", descending=[True, False])


def tiers(steps: pl.DataFrame) -> pl.DataFrame:
    """An incident is covered by the tier of its last step, if that step worked."""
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
