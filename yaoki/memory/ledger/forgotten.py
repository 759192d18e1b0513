"""What the user has told yaoki to forget.

A forgotten record stays in the archive with a mark, so the decision travels with the project.
A purged one leaves only digests, in the state folder.
"""

from collections.abc import Iterable
from pathlib import Path

from yaoki.config.project import Project
from yaoki.memory.ledger.line_file import LineFile
from yaoki.memory.ledger.record import Record, digest
from yaoki.memory.ledger.transaction import Books


class Forgotten:
    def __init__(self, books: Books) -> None:
        marked = (record for record in books.archive.holding(b'"forgotten"') if record.forgotten)
        purged = LineFile.read(_purged_file(books.project)).lines
        self._keys = {*_keys_of(marked), *(key.decode(errors="replace") for key in purged)}

    def __contains__(self, record: Record) -> bool:
        """The observer may not learn the error again; the user may still write a new fix for it."""
        if not self._keys:
            return False
        if record.corrected:
            return record.id in self._keys
        if record.evidence or record.mode:
            return self.has_error_of(record)
        return record.id in self._keys or record.lesson_key in self._keys

    def has_error_of(self, record: Record) -> bool:
        return digest(record.signature) in self._keys


def remember_purge(project: Project, records: Iterable[Record]) -> None:
    LineFile.read(_purged_file(project)).append(key.encode() for key in _keys_of(records))


def _keys_of(records: Iterable[Record]) -> set[str]:
    return {
        key
        for record in records
        for key in (record.id, record.lesson_key, digest(record.signature))
    }


def _purged_file(project: Project) -> Path:
    return project.state / "purged.txt"
