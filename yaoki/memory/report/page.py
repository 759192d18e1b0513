"""The report's chart, and the page that holds it. Neither loads anything or runs a script."""

from pathlib import Path

import jinja2
import polars as pl
import pygal  # type: ignore[import-untyped]

from yaoki.config.project import Project
from yaoki.memory.report.figures import Report
from yaoki.memory.report.tables import NOTHING_TO_REPORT, tables_of
from yaoki.util.files import write_atomically

_MONTHS_CHARTED = 24
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ title }}</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2rem 0 0 }
p { margin: 0 0 .5rem; color: #555 }
img { max-width: 100% }
table { border-collapse: collapse }
th, td { padding: .2rem 1.5rem .2rem 0; text-align: left; border-bottom: 1px solid #ddd }
td { overflow-wrap: anywhere }
</style>
<h1>{{ title }}</h1>
<img src="{{ chart }}" alt="Both recurrence rates by month">
{% for table in tables %}
<h2>{{ table.title }}</h2>
<p>{{ table.note }}</p>
<table>
<tr>{% for header in table.headers %}<th>{{ header }}</th>{% endfor %}</tr>
{% for row in table.rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% else %}<p>{{ nothing }}</p>
{% endfor %}</html>
"""


def chart_uri(report: Report) -> str:
    """An SVG image as a data URI, which is the one form that Prefect's UI shows."""
    months = report.months.tail(_MONTHS_CHARTED)
    style = pygal.style.Style(
        background="white",
        plot_background="white",
        foreground="#333",
        colors=("#0072b2", "#e69f00"),
        opacity="1",
        font_family="sans-serif",
        label_font_size=13,
        major_label_font_size=13,
        no_data_font_size=24,
    )
    chart = pygal.Bar(
        title="Failures that had already appeared that month",
        x_labels=months["month"].to_list(),
        x_label_rotation=45 if months.height > 10 else 0,
        y_labels=[0, 25, 50, 75, 100],
        range=(0, 100),
        value_formatter="{:.0f}%".format,
        legend_at_bottom=True,
        width=900,
        height=380,
        explicit_size=True,
        style=style,
        js=[],
        no_data_text="No failures yet",
    )
    for name, column in (("same error", "recurrence_rate"), ("same tags", "tag_recurrence_rate")):
        chart.add(name, months.select(pl.col(column) * 100).to_series().to_list())
    return str(chart.render_data_uri())


def write_page(project: Project, report: Report, year: int | None, out: Path | None = None) -> Path:
    """Write the page, by default to the state folder, and return where it is."""
    page = jinja2.Template(_PAGE, autoescape=True).render(
        title=f"{project.root.name}: failures{f' in {year}' if year else ''}",
        chart=chart_uri(report),
        tables=tables_of(report),
        nothing=NOTHING_TO_REPORT,
    )
    path = out or project.state / f"report{f'-{year}' if year else ''}.html"
    write_atomically(path, page)
    return path.resolve()
