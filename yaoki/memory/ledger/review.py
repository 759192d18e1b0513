"""The user's decision on lines that appeared during a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from yaoki.config.project import Project
from yaoki.memory.ledger.file import Book, meaning
from yaoki.memory.ledger.line_file import Edit
from yaoki.memory.ledger.record import digest, parse_record
from yaoki.memory.ledger.transaction import Books, open_books, read_books
from yaoki.util.errors import InputError
from yaoki.util.text import one_line


@dataclass(frozen=True)
class Withheld:
    id: str
    """Names this very line, so that what is accepted is what was read."""
    file: str
    line: int
    text: str


def withheld_lines(project: Project) -> list[Withheld]:
    return _waiting(read_books(project))


def settle(project: Project, ids: Sequence[str], *, accept: bool) -> list[Withheld]:
    """Accept or delete the withheld lines with these ids; with none, all of them."""
    with open_books(project) as books:
        waiting = _waiting(books)
        if unknown := set(ids) - {line.id for line in waiting}:
            names = one_line(", ".join(sorted(unknown)))
            raise InputError(f"No withheld line has the id {names}. `yaoki review` lists them.")
        chosen = [line for line in waiting if not ids or line.id in ids]
        live, archive = (_edit(book, chosen, accept) for book in (books.live, books.archive))
        books.commit(live=live, archive=archive)
    return chosen


def _waiting(books: Books) -> list[Withheld]:
    return [
        Withheld(digest(text)[:10], book.file.path.name, position + 1, text)
        for book in (books.live, books.archive)
        for position in book.withheld
        for text in [book.file.lines[position].decode(errors="replace")]
    ]


def _edit(book: Book, chosen: Sequence[Withheld], accept: bool) -> Edit:
    positions = [line.line - 1 for line in chosen if line.file == book.file.path.name]
    if not accept:
        return Edit(dict.fromkeys(positions))
    edit = Edit({position: book.file.lines[position] for position in positions})
    for position in positions:
        edit.replace |= dict.fromkeys(_originals(book, book.file.lines[position]))
    return edit


def _originals(book: Book, altered: bytes) -> list[int]:
    """The restored line whose place an accepted alteration takes."""
    try:
        record = parse_record(altered)
    except ValueError:
        return []
    earlier = [
        position
        for position, known in book.records.items()
        if known.id == record.id and meaning(book.lines[position]) != meaning(altered)
    ]
    mispunctuated = [
        position
        for position, line in enumerate(book.lines)
        if position not in book.records and _words(line) == _words(altered)
    ]
    return (earlier or mispunctuated)[-1:]


def _words(line: bytes) -> list[str]:
    return re.findall(r"\w+", line.decode(errors="replace"))
