"""The run's account as a Prefect artifact."""

import re

from prefect.artifacts import create_markdown_artifact
from slugify import slugify

from yaoki.runs.account import headline, sections
from yaoki.runs.record import RunRecord
from yaoki.runs.run import Run
from yaoki.tasks.step import step
from yaoki.text import one_line


@step("publish")
def publish(run: Run) -> None:
    key = slugify(f"run {run.project.root.name} {run.job.name}")
    create_markdown_artifact(as_markdown(run.record), key, f"Run {run.record.run_id}")


def as_markdown(record: RunRecord) -> str:
    parts = [f"**{_inert(headline(record))}**"]
    for section in sections(record):
        items = (f"- {_inert(line)}" for line in section.lines if line.strip())
        parts.append("\n".join([f"### {section.heading}", "", *items]))
    return "\n\n".join(parts)


def _inert(text: str) -> str:
    """With its punctuation escaped, an agent's text can make no image, tag or heading."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", one_line(text, 1200))
