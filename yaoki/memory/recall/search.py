"""What the ledger has to say before a run, and about an error."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta

from yaoki.config.project import Project
from yaoki.memory.ledger.forgotten import Forgotten
from yaoki.memory.ledger.record import Record
from yaoki.memory.ledger.timestamps import MAX_AGE
from yaoki.memory.ledger.transaction import Books, read_books
from yaoki.memory.matching.matcher import ErrorIndex
from yaoki.memory.matching.signatures import error_line, signature, wording
from yaoki.memory.recall.ranking import Dated, Request, lessons_in, precedence, rank
from yaoki.memory.recall.shortlist import shortlist
from yaoki.memory.recall.usage import read_usage

_STABLE_WORD = re.compile(r"(?<!<)\b[^\W\d]{3,}\d*")
_MOST_ERROR_WORDS = 8


def lessons_for(
    project: Project, *, task: str, prompt: str, tags: Sequence[str] = (), limit: int = 8
) -> list[Record]:
    """The records for the head of a run's prompt: each of another error, best first."""
    books, request, now = read_books(project), Request(task, prompt, tags), datetime.now(UTC)
    records = shortlist(
        books.live,
        since=(now - MAX_AGE - timedelta(days=1)).date(),
        task=task,
        words=[*request.query, *map(str.lower, tags)],
    )
    return rank(_fresh(books, records, now), request, read_usage(project), now)[:limit]


def proven_lessons(project: Project) -> list[Record]:
    """The fix that may be given for each error, the latest error first."""
    books = read_books(project)
    lessons = lessons_in(_fresh(books, books.live.records.values(), datetime.now(UTC)))
    lessons.sort(key=lambda lesson: max(time for time, _ in lesson.sightings), reverse=True)
    return [lesson.record for lesson in lessons if lesson.record.fix]


def records_of_error(project: Project, output: str) -> list[Record]:
    """Of any age, best first. The archive answers if the live file does not know the error."""
    books = read_books(project)
    error = error_line(output)
    words = _STABLE_WORD.findall(signature(error))
    words = sorted(dict.fromkeys(words), key=len, reverse=True)[:_MOST_ERROR_WORDS]
    worded = wording(error)

    def merit(sighting: Dated) -> tuple[str, bool, bool, datetime]:
        """One interpreter's missing module may need another fix than another's."""
        corrected, has_fix, time = precedence(sighting)
        return corrected, has_fix, wording(sighting[1].error) == worded, time

    for book in (books.live, books.archive):
        known = _dated(books, shortlist(book, since=date.min, words=words))
        matches = [known[at] for at in ErrorIndex(one.error for _, one in known).matches(output)]
        if matches:
            return [
                record
                for lesson in lessons_in(matches)
                for _, record in sorted(lesson.sightings, key=merit, reverse=True)
            ]
    return []


def _fresh(books: Books, records: Iterable[Record], now: datetime) -> list[Dated]:
    return [(time, record) for time, record in _dated(books, records) if now - time <= MAX_AGE]


def _dated(books: Books, records: Iterable[Record]) -> list[Dated]:
    forgotten = Forgotten(books)
    return [(record.time(books.project), record) for record in records if record not in forgotten]
