"""What `yaoki doctor` finds in the ledger and on the disk."""

import os
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from yaoki.config.project import Project
from yaoki.memory.ledger.file import Book
from yaoki.memory.ledger.record import Record
from yaoki.memory.ledger.transaction import read_books
from yaoki.ops.checkup import Finding, Grade
from yaoki.redaction.redactor import Redactor
from yaoki.util.errors import InputError
from yaoki.util.sizes import MIB
from yaoki.util.text import counted

_LOW_DISK_BYTES = 500 * MIB
_LINES_NAMED = 5


def storage_findings(project: Project) -> Iterator[Finding]:
    try:
        live = read_books(project).live
    except (InputError, OSError) as error:
        yield Finding(Grade.PROBLEM, "ledger", str(error))
    else:
        yield Finding(Grade.OK, "ledger", f"It holds {counted(len(live.records), 'record')}.")
        yield from (Finding(Grade.NOTE, "ledger", note) for note in _notes(project, live))
    if (free := shutil.disk_usage(project.state).free) < _LOW_DISK_BYTES:
        detail = f"Only {free // MIB} MiB are free in {project.home}. Free some, or set YAOKI_HOME."
        yield Finding(Grade.PROBLEM, "disk", detail)


def _notes(project: Project, live: Book) -> Iterator[str]:
    if bad := sum(bool(line.strip()) for line in live.lines) - len(live.records):
        yield f"Mend the {counted(bad, 'bad line')} named above."
    if live.withheld:
        yield f"Settle {counted(len(live.withheld), 'withheld line')} with `yaoki review`."
    tomorrow, redact = datetime.now(UTC) + timedelta(days=1), Redactor(os.environ).text
    slips: dict[str, Callable[[Record], bool]] = {
        "The date is in the future": lambda record: record.time(project) > tomorrow,
        'There is no "fix", but a field that yaoki does not read': _may_hide_a_fix,
        "There seems to be a secret, which `yaoki forget ID --purge` removes": lambda record: any(
            redact(text) != text for text in (record.error, record.fix)
        ),
    }
    for slip, has_it in slips.items():
        if lines := [str(at + 1) for at, record in live.records.items() if has_it(record)]:
            more = "…" if lines[_LINES_NAMED:] else ""
            yield f"{slip}: line {', '.join(lines[:_LINES_NAMED])}{more}."


def _may_hide_a_fix(record: Record) -> bool:
    return not record.fix and "id" not in record.extra and bool(record.extra)
