"""failures.jsonl, for those who read it or add to it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from yaoki.config.project import Project
from yaoki.memory.ledger.forgotten import Forgotten
from yaoki.memory.ledger.line_file import Edit
from yaoki.memory.ledger.record import Record, parse_record
from yaoki.memory.ledger.transaction import open_books, read_books
from yaoki.util.errors import InputError


class Ledger:
    def __init__(self, project: Project) -> None:
        self._project = project

    def records(self) -> list[Record]:
        """The live records in file order, without those that are withheld or forgotten."""
        books = read_books(self._project)
        forgotten = Forgotten(books)
        return [record for record in books.live.records.values() if record not in forgotten]

    def append(self, records: Iterable[Record]) -> list[Record]:
        """Add the records that are not live, archived or forgotten already, and return those."""
        offered = [as_read_back(record) for record in records]
        added: dict[str, Record] = {}
        with open_books(self._project) as books:
            forgotten = Forgotten(books)
            known = {
                record.id
                for ts in {record.ts for record in offered}
                for book in (books.live, books.archive)
                for record in book.holding(ts.encode())
            }
            for record in offered:
                if record.id not in known and not forgotten.has_error_of(record):
                    added.setdefault(record.id, record)
            books.commit(live=Edit(append=[record.as_line() for record in added.values()]))
        return list(added.values())

    def tags(self) -> list[str]:
        """The tags in use, commonest first."""
        uses = Counter(tag for record in self.records() for tag in record.tags)
        return [tag for tag, _ in uses.most_common()]


def as_read_back(record: Record) -> Record:
    """The record as the next reader will find it. One that would be a bad line is refused."""
    try:
        read = parse_record(record.as_line())
    except ValueError as error:
        raise InputError(f"The record cannot be added: {error}.") from None
    return replace(read, extra=record.extra)
