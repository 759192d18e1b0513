"""A record as its owner reads it."""

import os
from pathlib import Path

from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.memory.matching.signatures import error_line
from yaoki.memory.recall.usage import read_usage
from yaoki.util.errors import InputError
from yaoki.util.text import counted, one_line


def listing_line(record: Record) -> str:
    marks = [f"×{record.count}"] * (record.count > 1) + ["pinned"] * record.pinned
    about = one_line(" ".join([record.task, *marks]), 60)
    label = f" [{about}]" if about else ""
    fix = f" → {one_line(record.fix, 100)}" if record.fix else ""
    return f"{record.id} {record.day}{label} {one_line(record.error, 100)}{fix}"


def describe(project: Project, record: Record) -> str:
    fields = record.as_json() | {"tags": ", ".join(record.tags)}
    fields.pop("evidence", None)
    if use := read_usage(project).get(record.lesson_key):
        fields["shown"] = f"in {counted(use.shown, 'run')}; it came back in {use.came_back}"
    lines = [f"{one_line(name):10} {one_line(str(value), 2000)}" for name, value in fields.items()]
    return "\n".join(lines + _evidence(project, record))


def _evidence(project: Project, record: Record) -> list[str]:
    if not record.evidence:
        return []
    trace, calls = record.evidence.get("trace"), record.evidence.get("calls")
    if not isinstance(trace, str) or not isinstance(calls, list):
        return [f"{'evidence':10} {one_line(str(record.evidence), 2000)}"]
    heading = f"{'evidence':10} {one_line(f'{trace}, calls {calls}', 2000)}"
    try:
        return [heading, *_calls(project.root / trace, calls)]
    except (InputError, ValueError):
        return [heading, "  The trace is gone or cannot be read."]


def _calls(trace: Path, numbers: list[object]) -> list[str]:
    # Only this view reads traces, and their readers are slow to import.
    from yaoki.redaction.redactor import Redactor
    from yaoki.traces.events import describe_call
    from yaoki.traces.files import open_trace

    lines, shown, started = [], set(), 0
    for event in open_trace(trace).events():
        if event.type == "tool_start":
            started += 1
            if started in numbers:
                shown.add(event.id)
                lines.append(f"call {started}: {event.tool} {describe_call(event)}")
        elif event.type == "tool_end" and event.id in shown:
            shown.remove(event.id)
            lines.append(f"→ failed: {error_line(event.output)}" if event.failed else "→ ok")
    redact = Redactor(os.environ).text
    return [f"  {one_line(redact(line))}" for line in lines]
