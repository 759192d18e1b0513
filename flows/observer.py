"""The observer: after every run, its failures and their proven fixes go into the ledger."""

from prefect import flow

from yaoki.observers.finalize import observe_run
from yaoki.runs.run import Run
from yaoki.runs.store.record import Outcome
from yaoki.small_model import SmallModel
from yaoki.util.text import counted


@flow(
    name="observer",
    flow_run_name="record failures",
    persist_result=False,
    validate_parameters=False,
)
def observer(run: Run) -> None:
    """Read the run's trace, and append what it proves to failures.jsonl."""
    # Whoever cancelled is waiting, and a worker kills its run 30 s after asking it to stop.
    hurried = run.record.outcome is Outcome.CANCELLED
    model = None if hurried else SmallModel.configured(run.project.settings, run.env)
    notes = observe_run(
        run.project, run.folder, run.record, redactor=run.redactor, small_model=model
    )
    for note in notes:
        run.note(note)
    run.save()
    run.say(f"The observer wrote {counted(len(run.record.recorded), 'record')}.")
