"""What follows every run, however it ended: the ledger's guard, the records, the timings."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

from yaoki.config.project import Project
from yaoki.memory.ledger.guard import end_run
from yaoki.memory.recall.usage import count_run
from yaoki.observers.observe import observe_trace
from yaoki.process.keeper import end_processes, marked_processes
from yaoki.redaction.redactor import Redactor
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord, past_runs
from yaoki.small_model import SmallModel
from yaoki.traces.files import open_trace
from yaoki.util.errors import InputError
from yaoki.util.files import write_atomically
from yaoki.util.locks import try_lock
from yaoki.watch.learned_limits import timings_of


def observe_run(
    project: Project,
    folder: RunFolder,
    record: RunRecord,
    *,
    redactor: Redactor,
    small_model: SmallModel | None,
) -> Sequence[str]:
    """Fill in the record, and return what the user should know. Twice is the same as once."""
    notes = []
    try:
        notes += end_run(project, record.run_id)
        if folder.trace_file.exists() and folder.trace_file.stat().st_size:
            trace = open_trace(folder.trace_file)
            found = observe_trace(
                project, trace, redactor=redactor, small_model=small_model, tags=record.tags
            )
            record.recorded += [new.as_json() for new in found]
            count_run(project, record.run_id, trace.events())
            write_atomically(folder.timings_file, timings_of(trace.events()).model_dump_json())
        record.observed = True
    except (InputError, OSError) as error:
        notes.append(f"The run could not be observed; a later run will try again. {error}")
    return notes


def settle_killed_runs(project: Project) -> list[RunRecord]:
    """Finish for the runs whose process died first. No model is asked: their keys are gone."""
    settled = []
    for folder, seen in past_runs(project):
        if _is_settled(seen) or not (lock := try_lock(folder.life_lock)):
            continue
        try:
            if (record := folder.load()) and not _is_settled(record):
                _settle(project, folder, record)
                settled.append(record)
        finally:
            lock.release()
    return settled


def _is_settled(record: RunRecord) -> bool:
    return record.observed or record.outcome is Outcome.SKIPPED


def _settle(project: Project, folder: RunFolder, record: RunRecord) -> None:
    end_processes(lambda: marked_processes(f"{record.run_id}/"))
    if record.outcome is None:
        last_write = max(path.stat().st_mtime for path in folder.path.glob("*.json*"))
        record.ended = datetime.fromtimestamp(last_write, UTC)
        record.outcome, record.killed = Outcome.FAILED, True
        record.reason = "yaoki's own process was killed, or the machine went down."
    notes = observe_run(project, folder, record, redactor=Redactor(os.environ), small_model=None)
    record.notes += [note for note in notes if note not in record.notes]
    folder.clear_state()
    folder.save(record)
