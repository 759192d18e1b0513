"""When a backlog goes on and when it ends, with items that only say how they went."""

import contextlib

import pytest

from yaoki.config.jobs import RunRequest
from yaoki.runs.items import ItemLoop
from yaoki.runs.plan import plan_run
from yaoki.runs.run import open_run
from yaoki.runs.store.record import Outcome


def night(project, backlog):
    """Each item's text is its outcome."""
    (project.root / "TODO.md").write_text(backlog)
    settings = {"agent": "command", "command": ["true"], "backlog": "TODO.md"}
    project.settings_file.write_text("[jobs.job]")
    run = open_run(plan_run(project, RunRequest(job="job", settings=settings)))
    with contextlib.closing(run):
        ItemLoop(run, lambda item: item.end(Outcome(item.record.title), "Why.")).run()
    return run.record


@pytest.mark.parametrize(
    ("items", "begun", "outcome"),
    [
        ("completed completed", 2, "completed"),
        ("failed completed", 2, "failed"),
        ("failed failed completed failed failed completed", 6, "failed"),
        ("completed failed failed failed completed", 4, "failed"),
        ("completed blocked completed", 2, "blocked"),
        ("cancelled completed", 1, "cancelled"),
        ("", 0, "completed"),
    ],
)
def test_three_failures_in_a_row_or_a_blocked_item_end_the_night(project, items, begun, outcome):
    texts = items.split()
    record = night(project, "".join(f"- [ ] {text}\n" for text in texts))
    assert record.outcome == outcome
    never_begun = ["skipped"] * (len(texts) - begun)
    assert [item.outcome for item in record.items] == texts[:begun] + never_begun


def test_a_list_with_no_boxes_says_how_to_write_one(project):
    (note,) = night(project, "- Fix the parser\n").notes
    assert "`- [ ] item`" in note
