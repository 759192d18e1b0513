"""`yaoki report`: the second half of the monthly flow, by hand."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, print_table, say
from yaoki.config.project import Project
from yaoki.memory.report.figures import build_report
from yaoki.memory.report.render import NOTHING_TO_REPORT, tables_of, write_page
from yaoki.util.errors import InputError


def report(
    *,
    year: Annotated[int | None, Parameter(validator=validators.Number(gte=1970, lt=3000))] = None,
    out: Path | None = None,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> None:
    """Show whether failures come back, and which tiers work. The archive is included.

    Parameters
    ----------
    year
        Only this year, such as 2026.
    out
        Where to write the HTML page; by default, the state folder.
    """
    if out and (out.suffix.lower() not in (".html", ".htm") or not out.parent.is_dir()):
        raise InputError(f"--out takes an .html file in a folder that exists, not {out}.")
    folder = Project.at(project)
    figures = build_report(folder, year)
    page = write_page(folder, figures, year, out)
    if json:
        print_json({**figures.as_json(), "page": str(page)})
        return
    tables = tables_of(figures)
    for table in tables:
        print_table(table.headers, table.rows, f"{table.title}. {table.note}")
        say()
    say(f"With a chart: {page}" if tables else NOTHING_TO_REPORT)
