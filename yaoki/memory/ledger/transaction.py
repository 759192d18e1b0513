"""The one way into the ledger's files: locked, recovered after a kill, and checked by the guard."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from yaoki.config.project import Project
from yaoki.memory.ledger import journal
from yaoki.memory.ledger.file import Book, positions_of
from yaoki.memory.ledger.guard_state import Custody
from yaoki.memory.ledger.line_file import Edit, LineFile


@dataclass(frozen=True)
class Books:
    """What was read stays readable after the lock is gone. `commit` needs the lock, once."""

    project: Project
    custody: Custody
    live: Book
    archive: Book

    def commit(self, *, live: Edit | None = None, archive: Edit | None = None) -> None:
        """Make yaoki's own change. Replacing a withheld line, even by itself, settles it."""
        edits: list[tuple[LineFile, Edit]] = []
        # The archive first: a script that reads between the two writes misses no record.
        for book, edit in ((self.archive, archive), (self.live, live)):
            if edit:
                edits += [(book.file, edit), *self._guard_edits(book, edit)]
        if edits:
            journal.commit(self.project.root, edits)

    def _guard_edits(self, book: Book, edit: Edit) -> Iterator[tuple[LineFile, Edit]]:
        """The same change, as the guard's files must see it."""
        if settled := edit.replace.keys() & set(book.withheld):
            listed = LineFile.read(self.custody.withheld_list(book.file.path))
            gone = positions_of((book.file.lines[at] for at in settled), listed.lines)
            yield listed, Edit(dict.fromkeys(gone))
        if self.custody.is_watching:
            trusted = LineFile.read(self.custody.trusted_copy(book.file.path))
            replaced = filter(None, (book.lines[at] for at in edit.replace))
            added = [*filter(None, edit.replace.values()), *edit.append]
            yield trusted, Edit(dict.fromkeys(positions_of(replaced, trusted.lines)), added)


@contextmanager
def open_books(project: Project) -> Iterator[Books]:
    # Projects that link to one shared ledger must share its lock too.
    with journal.locked(project.ledger_file.resolve().parent):
        custody = Custody(project)
        files = [project.archive_file, project.ledger_file]
        files += [*map(custody.withheld_list, files), *map(custody.trusted_copy, files)]
        journal.finish_pending(project.root, [path for path in files if path.parent.exists()])
        live, archive = map(custody.open_book, (project.ledger_file, project.archive_file))
        custody.release_dead_runs()
        yield Books(project, custody, live, archive)


def read_books(project: Project) -> Books:
    with open_books(project) as books:
        return books
