"""Finish a run after its agent has stopped: observe it, and settle it if its process was killed."""

import os
from datetime import UTC, datetime

from yaoki.config.jobs import project_environment
from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.memory.ledger.store import end_run
from yaoki.memory.recall.usage import count_run
from yaoki.observers.observe import observe_trace
from yaoki.process.keeper import end_processes, marked_processes
from yaoki.redaction.redactor import Redactor
from yaoki.runs.cost import spending_in
from yaoki.runs.run_alerts import alert_about, alert_due
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord, past_runs
from yaoki.runs.store.writer import RecordWriter
from yaoki.runs.unread_events import append_unread_events
from yaoki.small_model import SmallModel
from yaoki.traces.events import Check
from yaoki.traces.formats import Trace, open_trace
from yaoki.util.errors import InputError
from yaoki.util.files import write_atomically
from yaoki.util.locks import try_lock
from yaoki.watch.learned_limits import timings_of


def observe_run(
    project: Project,
    folder: RunFolder,
    writer: RecordWriter,
    *,
    redactor: Redactor,
    small_model: SmallModel | None,
) -> None:
    """Add what the run's trace proves to the ledger. A second call adds nothing."""
    record = writer.record
    found: list[Record] = []
    try:
        for note in end_run(project, record.run_id):
            writer.note(note)
        if trace := _trace_of(folder, writer):
            found = observe_trace(
                project,
                trace,
                redactor=redactor,
                small_model=small_model,
                tags=record.tags,
                blocked=record.outcome is Outcome.BLOCKED,
                note=writer.note,
            )
            count_run(project, record.run_id, trace.events())
            write_atomically(folder.timings_file, timings_of(trace.events()).model_dump_json())
    except (InputError, OSError) as error:
        writer.note(f"The run could not be observed; a later run will try again. {error}")
    else:
        writer.mark_observed(new.as_json() for new in found)


def settle_killed_runs(project: Project) -> list[RunRecord]:
    """Finish for the runs whose process died first, and alert their failures. No model is asked."""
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
    try:
        env = project_environment(project)
    except InputError:
        env = dict(os.environ)
    redactor = Redactor(env)
    writer = RecordWriter(project, folder, record, redactor, quiet=True)
    if record.outcome is None:
        last_write = max(path.stat().st_mtime for path in folder.path.glob("*.json*"))
        append_unread_events(folder, redactor)
        _end_killed(writer, _trace_of(folder, writer), datetime.fromtimestamp(last_write, UTC))
    if kind := alert_due(record):
        alert_about(project, env, writer, kind, record.reason)
    observe_run(project, folder, writer, redactor=redactor, small_model=None)
    folder.clear_state()


def _end_killed(writer: RecordWriter, trace: Trace | None, died_at: datetime) -> None:
    if trace:
        writer.set_spending(spending_in(trace.events()))
    events = trace.events() if trace else ()
    if check := next((e for e in events if isinstance(e, Check) and e.ok), None):
        writer.set_check(check)
        writer.mark_worked(check.t or 0)
        writer.note("yaoki's own process was killed after the check had passed.")
        outcome = Outcome.RECOVERED if writer.record.interventions else Outcome.COMPLETED
        writer.set_outcome(outcome, "The check passed.", died_at=died_at)
    else:
        reason = "yaoki's own process was killed, or the machine went down."
        writer.set_outcome(Outcome.FAILED, reason, died_at=died_at)


def _trace_of(folder: RunFolder, writer: RecordWriter) -> Trace | None:
    """Open the run's trace. One that cannot be read now never will be, so it is only noted."""
    if not (folder.trace_file.exists() and folder.trace_file.stat().st_size):
        return None
    try:
        return open_trace(folder.trace_file)
    except InputError as error:
        writer.note(f"Its trace cannot be read. {error}")
        return None
