from datetime import UTC, datetime

from markdown_it import MarkdownIt

from yaoki.runs.run_report import as_text, next_command
from yaoki.runs.store.record import RunRecord
from yaoki.tasks.publish import as_markdown


def record(**fields):
    names = {"run_id": "r1", "job": "deploy", "task": "deploy", "agent": "command"}
    return RunRecord(**names, started=datetime.now(UTC), **fields)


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
