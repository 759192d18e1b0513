"""Tier 2: a small model sums up the work, for a new session to start from."""

from prefect import flow

from yaoki.runs.run import Run
from yaoki.runs.summary import summary_by_model, summary_by_rule
from yaoki.small_model import SmallModel


@flow(
    name="context-reset",
    flow_run_name="tier 2",
    persist_result=False,
    validate_parameters=False,
)
def context_reset(run: Run) -> str:
    """Summarise a session's work, and return the summary."""
    work, summary = run.recorder.worklog, None
    if model := SmallModel.configured(run.project.settings, run.env):
        summary = summary_by_model(model, run.redactor.text(run.job.prompt), work)
        if summary is None:
            run.note("The small model gave no summary, so one was made by rule.")
    run.say(f"The work was summarised by {model.name if model and summary else 'rule'}.")
    return run.redactor.text(summary or summary_by_rule(work))
