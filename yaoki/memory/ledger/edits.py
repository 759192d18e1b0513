"""What the user does to records: add, correct, pin and forget."""

from dataclasses import replace
from datetime import datetime, timedelta

from yaoki.config.project import Project
from yaoki.memory.ledger.file import Book
from yaoki.memory.ledger.forgotten import Forgotten
from yaoki.memory.ledger.line_file import Edit
from yaoki.memory.ledger.record import Record, parse_record, with_fields
from yaoki.memory.ledger.store import as_read_back
from yaoki.memory.ledger.timestamps import now_stamp
from yaoki.memory.ledger.transaction import Books, open_books
from yaoki.util.errors import InputError
from yaoki.util.text import one_line

_SHORTEST_ID = 4


def records_named(books: Books, typed_id: str) -> list[Record]:
    """The records with this id or the start of it, live ones first."""
    start = typed_id.strip().lower()
    found = [
        record
        for book in (books.live, books.archive)
        for record in book.records.values()
        if (len(start) >= _SHORTEST_ID and record.id.startswith(start))
        or str(record.extra.get("id", record.id)) == typed_id
    ]
    if len(ids := sorted({record.id for record in found})) > 1:
        raise InputError(f"{one_line(typed_id)} could be {one_line(' or '.join(ids))}.")
    return found


def find(books: Books, typed_id: str) -> Record:
    if found := records_named(books, typed_id):
        return found[0]
    raise InputError(f"No record has the id {one_line(typed_id)}. `yaoki lessons` lists them.")


def add_record(project: Project, record: Record) -> Record:
    """Unlike the observer's, the user's record is always added, and overrules what was decided."""
    record = as_read_back(record)
    with open_books(project) as books:
        while _is_taken(books, record):
            later = datetime.fromisoformat(record.ts) + timedelta(seconds=1)
            record = replace(record, ts=later.isoformat())
        corrected = (known for known in books.live.holding(b'"corrected"') if known.corrected)
        overrules = record.fix and record.signature in {known.signature for known in corrected}
        if overrules or record in Forgotten(books):
            record = replace(record, corrected=now_stamp())
        books.commit(live=Edit(append=[record.as_line()]))
    return record


def correct_record(
    project: Project, typed_id: str, *, fix: str | None, tags: list[str] | None
) -> Record:
    changes: dict[str, object] = {} if tags is None else {"tags": tags}
    if fix is not None:
        changes |= {"fix": fix, "corrected": now_stamp()}
    with open_books(project) as books:
        record = _find_live(books, typed_id)
        positions = [at for at, known in books.live.records.items() if known.id == record.id]
        lines = {at: with_fields(books.live.lines[at], **changes) for at in positions}
        try:
            corrected = [parse_record(line) for line in lines.values()]
        except ValueError as error:
            raise InputError(f"The record cannot be changed so: {error}.") from None
        books.commit(live=Edit({**lines}))
    return corrected[0]


def pin_record(project: Project, typed_id: str, *, pinned: bool) -> Record:
    """A pin on any record of an error holds for its lesson, so unpinning clears them all."""
    with open_books(project) as books:
        record, edit = _find_live(books, typed_id), Edit()
        for at, known in same_error(books.live, record).items():
            if known.id == record.id if pinned else known.pinned:
                edit.replace[at] = with_fields(books.live.lines[at], pinned=pinned or None)
        books.commit(live=edit)
    return replace(record, pinned=pinned)


def forget_record(project: Project, typed_id: str) -> list[Record]:
    """Move every live record of that error to the archive, marked, and return what was marked."""
    with open_books(project) as books:
        record = find(books, typed_id)
        live, archived = same_error(books.live, record), same_error(books.archive, record)
        books.commit(
            live=Edit(dict.fromkeys(live)),
            archive=Edit(
                {at: with_fields(books.archive.lines[at], forgotten=True) for at in archived},
                [with_fields(books.live.lines[at], forgotten=True) for at in live],
            ),
        )
    return [*live.values(), *archived.values()]


def same_error(book: Book, record: Record) -> dict[int, Record]:
    return {at: known for at, known in book.records.items() if known.signature == record.signature}


def _find_live(books: Books, typed_id: str) -> Record:
    record = find(books, typed_id)
    if not books.live.with_ids([record.id]):
        heirs = [heir.id for heir in same_error(books.live, record).values()]
        advice = f"Its error lives on as {heirs[-1]}." if heirs else "`yaoki add` writes a new one."
        raise InputError(f"{record.id} is in the archive. {advice}")
    return record


def _is_taken(books: Books, record: Record) -> bool:
    same_time = (book.holding(record.ts.encode()) for book in (books.live, books.archive))
    return any(known.id == record.id for records in same_time for known in records)
