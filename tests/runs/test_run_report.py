from datetime import UTC, datetime
from pathlib import Path

from markdown_it import MarkdownIt

from yaoki.runs.result import RunResult
from yaoki.runs.run_report import as_text, next_command
from yaoki.runs.store.record import RunFolder, RunRecord
from yaoki.tasks.publish import as_markdown


def record(**fields):
    names = {"run_id": "r1", "job": "deploy", "task": "deploy", "agent": "command"}
    stored = RunRecord(**names, started=datetime.now(UTC), **fields)
    return RunResult.of(stored, RunFolder(Path("/runs/r1")))


def test_an_agents_text_stays_text_in_the_artifact():
    text = "![x](http://a.example/i.png) <img src=x>\n# Heading **bold**"
    hostile = record(outcome="failed", reason=text, result=text, verified=False, check_output=text)
    page = MarkdownIt().render(as_markdown(hostile))
    assert "&lt;img src=x&gt;" in page
    assert not any(mark in page for mark in ("<img", "<h1", "<a ", "http://", "<strong>bold"))


def test_the_artifact_says_what_did_not_happen_and_the_terminal_stays_short():
    quiet = record(outcome="completed", reason="Done.")
    assert "### Interventions\n\nNone." in as_markdown(quiet)
    assert as_text(quiet) == "deploy: completed. Done."


def test_an_unfinished_run_points_to_resume():
    assert next_command(record(outcome="blocked")) == "yaoki resume r1"
    assert next_command(record(outcome="recovered")) == "yaoki show r1"


def test_a_harmful_step_is_pointed_out_first():
    written = {"ts": "2026-05-03T01:12", "error": "Your local changes would be overwritten"}
    written |= {"withheld": "it discards uncommitted work", "withheld_fix": "git reset --hard"}
    result = record(outcome="completed", recorded=[written])
    line = as_text(result).splitlines()[2]
    assert "git reset --hard (it discards uncommitted work)" in line
    assert line.endswith(f"yaoki review --accept {result.recorded[0].id}")
