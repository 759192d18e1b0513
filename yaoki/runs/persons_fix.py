"""Learn from a person: when a resumed run succeeds, their note is the fix for what stopped it."""

from yaoki.memory.ledger.edits import record_note_as_fix
from yaoki.memory.matching.signatures import error_line
from yaoki.memory.recall.search import ask_for_fix
from yaoki.runs.run import Run
from yaoki.runs.store.record import Outcome, RunRecord, earlier_runs
from yaoki.util.errors import InputError


def record_persons_fix(run: Run) -> None:
    """With no note, the run's report asks for the fix."""
    project, record = run.plan.project, run.record
    if record.is_unfinished:
        return
    errors = (_stopping_error(earlier) for _, earlier in earlier_runs(project, record))
    if not (error := next(filter(None, errors), None)):
        return
    try:
        if note := run.plan.redactor.text(run.note):
            fix = record_note_as_fix(
                project, error=error, note=note, task=record.task, tags=record.tags
            )
            run.writer.update(recorded=[*record.recorded, fix.as_json()])
        elif question := ask_for_fix(project, error):
            run.writer.note(question)
    except (InputError, OSError) as fault:
        run.writer.note(f"The fix could not be recorded: {fault}")


def _stopping_error(record: RunRecord) -> str:
    if record.killed or record.outcome not in (Outcome.FAILED, Outcome.BLOCKED):
        return ""
    unfixed = [str(each["error"]) for each in record.recorded if not each.get("fix")]
    return unfixed[-1] if unfixed else error_line(record.check_output or record.reason)
