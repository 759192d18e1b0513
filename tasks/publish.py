"""The run's account as a Prefect artifact."""

import re

from prefect.artifacts import create_markdown_artifact
from slugify import slugify

from yaoki.runs.run import Run
from yaoki.runs.run_report import headline, sections
from yaoki.runs.store.record import RunRecord
from yaoki.tasks.step import step
from yaoki.util.text import one_line

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_LINK_START = re.compile(r"(?i):(?=//)|www(?=\.)|@")


@step("publish")
def publish(run: Run) -> None:
    key = slugify(f"run {run.project.root.name} {run.job.name}")
    create_markdown_artifact(as_markdown(run.record), key, f"Run {run.record.run_id}")


def as_markdown(record: RunRecord) -> str:
    parts = [f"**{_inert(headline(record))}**"]
    for section in sections(record):
        items = [f"- {_inert(line)}" for line in section.lines if line.strip()]
        if body := "\n".join(items) or section.if_empty:
            parts += [f"### {section.heading}", body]
    return "\n\n".join(parts)


def _inert(text: str) -> str:
    """With its punctuation escaped, an agent's text can make no image, tag or heading."""
    unlinked = _LINK_START.sub("\\g<0>\N{WORD JOINER}", one_line(text, 1200))
    return _PUNCTUATION.sub(r"\\\g<0>", unlinked)
