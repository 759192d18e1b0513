"""Publish a run's report as a Prefect artifact."""

import re

from prefect.artifacts import create_markdown_artifact
from slugify import slugify

from yaoki.runs.result import RunResult
from yaoki.runs.run import Run
from yaoki.runs.run_report import headline, sections
from yaoki.tasks.step import step
from yaoki.util.text import one_line

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_LINK_START = re.compile(r"(?i):(?=//)|www(?=\.)|@")


@step("publish")
def publish(run: Run) -> None:
    result = RunResult.of(run.record, run.folder)
    key = slugify(f"run {run.plan.project.root.name} {result.job}")
    create_markdown_artifact(as_markdown(result), key, f"Run {result.run_id}")


def as_markdown(result: RunResult) -> str:
    parts = [f"**{_escaped(headline(result))}**"]
    for section in sections(result):
        items = [f"- {_escaped(line)}" for line in section.lines if line.strip()]
        if body := "\n".join(items) or section.if_empty:
            parts += [f"### {section.heading}", body]
    return "\n\n".join(parts)


def _escaped(text: str) -> str:
    """Escape punctuation, so that an agent's text can make no image, tag or heading."""
    unlinked = _LINK_START.sub("\\g<0>\N{WORD JOINER}", one_line(text, 1200))
    return _PUNCTUATION.sub(r"\\\g<0>", unlinked)
