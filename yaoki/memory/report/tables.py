"""The report as tables of short text, the same in the terminal, the page and Prefect's UI."""

import re
from dataclasses import dataclass

import polars as pl

from yaoki.memory.report.figures import Report
from yaoki.util.text import one_line

NOTHING_TO_REPORT = "No failure or intervention is on record for this period."

_FIGURE = re.compile(r"[\d,%-]*")
_CODE_SAFE = str.maketrans("`|", "'¦")


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    headers: list[str]
    rows: list[list[str]]

    def as_markdown(self) -> str:
        rows = [[_inert(cell) for cell in row] for row in self.rows]
        lines = [self.headers, ["---"] * len(self.headers), *rows]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"## {self.title}\n\n{self.note}\n\n{grid}"


def tables_of(report: Report) -> list[Table]:
    """Those that have rows."""
    sections = [
        (
            "Failures by month",
            "A failure recurs if its error, or its tag set, had already appeared that month.",
            report.months,
        ),
        (
            "Commonest errors",
            "Sightings that differ only in times, ids or temporary paths are one error.",
            report.top_errors.drop("signature"),
        ),
        ("Commonest tags", "A failure counts under each of its tags.", report.top_tags),
        (
            "Lessons shown",
            "An error stays away when its fix helps, but also when a run never comes near it.",
            report.lessons.rename({"help_rate": "stayed_away"}),
        ),
        ("Stop modes", "An attempt worked if new progress followed.", report.stop_modes),
        (
            "Tiers",
            "Cover is the share of incidents that were mended at this tier or a lower one.",
            report.tiers,
        ),
    ]
    return [_table(*section) for section in sections if section[2].height]


def _table(title: str, note: str, frame: pl.DataFrame) -> Table:
    headers = [name.replace("_", " ") for name in frame.columns]
    return Table(title, note, headers, [[_cell(value) for value in row] for row in frame.rows()])


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0%}"
    return f"{value:,}" if isinstance(value, int) else one_line(str(value or ""), 100)


def _inert(text: str) -> str:
    """As code, since Prefect's UI makes a link of an address even when it is escaped."""
    return text if _FIGURE.fullmatch(text) else f"`{text.translate(_CODE_SAFE)}`"
