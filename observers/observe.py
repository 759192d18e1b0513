"""Add a finished trace's new records to the ledger."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.memory.ledger.store import Forgotten, Ledger
from yaoki.memory.ledger.timestamps import iso_spelling
from yaoki.memory.ledger.transaction import read_ledger
from yaoki.observers.failed_calls import MOST_ERRORS
from yaoki.observers.findings import Finding
from yaoki.observers.fixes.rewording import reword
from yaoki.observers.trace_reader import read_trace
from yaoki.redaction.redactor import Redactor
from yaoki.runs.store.lookup import find_trace
from yaoki.small_model import SmallModel
from yaoki.traces.formats import Trace, open_trace
from yaoki.util.text import counted, one_line


def _ignore(_: str) -> None:
    pass


def observe(
    project: Project,
    trace: Path,
    *,
    dry_run: bool = False,
    local_only: bool = False,
    task: str | None = None,
    note: Callable[[str], object] = _ignore,
) -> list[Record]:
    """Observe a trace file, or a run by its id or job, with this process's environment."""
    return observe_trace(
        project,
        open_trace(find_trace(project, trace)),
        redactor=Redactor(os.environ),
        small_model=None if local_only else SmallModel.configured(project.settings, os.environ),
        task=task,
        dry_run=dry_run,
        note=note,
    )


def observe_trace(
    project: Project,
    trace: Trace,
    *,
    redactor: Redactor,
    small_model: SmallModel | None,
    tags: Sequence[str] = (),
    task: str | None = None,
    dry_run: bool = False,
    blocked: bool = False,
    note: Callable[[str], object] = _ignore,
) -> list[Record]:
    """Append the trace's records to the ledger, and return those that are new.

    `note` is told what those records do not show: failures past the limit, and other harmful steps.
    """
    found = read_trace(trace.events(), redactor, blocked=blocked)
    if found.left_out:
        note(
            f"The trace has over {MOST_ERRORS:,} different errors, which is the observer's limit. "
            f"It left out {counted(found.left_out, 'later failure')}."
        )
    if not found.findings:
        return []
    began = _time(found.start.ts, project, trace)
    task = task or found.start.task or _first_line(found.start.prompt) or trace.path.stem

    def record_of(finding: Finding) -> Record:
        return Record(
            ts=began.isoformat(timespec="seconds"),
            task=one_line(redactor.text(task)),
            tool=one_line(finding.tool, 80),
            error=finding.error,
            fix=finding.fix,
            withheld=finding.withheld.reason if finding.withheld else None,
            withheld_fix=finding.withheld.step if finding.withheld else None,
            tags=list(dict.fromkeys(filter(None, [*finding.tags, *tags]))),
            evidence={
                "trace": str(trace.path.absolute()),
                "calls": finding.calls,
                "origin": finding.origin,
            },
            mode=finding.mode,
            tier=finding.tier,
        )

    files, ledger = read_ledger(project), Ledger(project)
    forgotten = Forgotten(files)
    observed = [
        each
        for file in (files.live, files.archive)
        for each in file.records_containing(b'"origin"')
    ]
    origins = {each.evidence.get("origin") for each in observed if each.evidence}
    new = [
        finding
        for finding in found.findings
        if finding.origin not in origins and not forgotten.has_error_of(record_of(finding))
    ]
    if new and small_model:
        new = reword(new, small_model, ledger.tags(), redactor)
    taken = {each.id for each in observed}
    records = [_with_free_id(record_of(finding), taken) for finding in new]
    records = records if dry_run else ledger.append(records)
    for text in _unrecorded_harms(found.findings, records):
        note(text)
    return records


def _unrecorded_harms(findings: Sequence[Finding], records: Sequence[Record]) -> list[str]:
    recorded = {record.withheld_fix for record in records}
    harms = {harm.step: harm for each in findings for harm in each.harms}
    return [
        f"A step of this run is not taught, because {harm.reason}: {step}"
        for step, harm in harms.items()
        if step not in recorded
    ]


def _time(stated: str | None, project: Project, trace: Trace) -> datetime:
    with suppress(ValueError):
        began = datetime.fromisoformat(iso_spelling(stated or ""))
        return (began if began.tzinfo else began.replace(tzinfo=project.zone)).astimezone(UTC)
    return datetime.fromtimestamp(trace.path.stat().st_mtime, UTC)


def _first_line(prompt: str | None) -> str:
    return one_line((prompt or "").strip().partition("\n")[0], 80)


def _with_free_id(record: Record, taken: set[str]) -> Record:
    """Move the record on by a second until its id, made from its time and error, is unused."""
    while record.id in taken:
        later = datetime.fromisoformat(record.ts) + timedelta(seconds=1)
        record = replace(record, ts=later.isoformat())
    return record
