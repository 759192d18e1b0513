"""Which records of a very large ledger are worth reading in full.

Masking an error costs many times what reading its line does, so past `READ_WHOLE` lines only a
bounded number of records are weighed: the best of each sort that could win, and an even sample
from which the commonest errors show.
"""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import islice

import msgspec

from yaoki.memory.ledger.file import Book
from yaoki.memory.ledger.record import Record

READ_WHOLE = 3000
_OF_EACH_SORT = 100
_OF_EACH_WORD = 25
_SAMPLED = 200
_HITS_WEIGHED = 1000
_BLOCK_LINES = 1000


class _Glance(msgspec.Struct, gc=False):
    ts: str
    error: str
    task: str = ""
    fix: str | None = ""
    count: int = 1
    pinned: bool = False
    corrected: str | None = None


def shortlist(book: Book, *, since: date, task: str = "", words: Sequence[str]) -> list[Record]:
    """In file order. The caller still has to leave out records from before `since`."""
    if len(book.lines) <= READ_WHOLE:
        return list(book.records.values())
    glances, first_day = _glances(book), since.isoformat()
    recent, same_task, marked = [], [], []
    for at, glance in enumerate(glances):
        if glance.ts >= first_day:
            recent.append(at)
            if glance.task == task:
                same_task.append(at)
            if glance.count > 1 or glance.pinned or glance.corrected:
                marked.append((glance.pinned, glance.corrected or "", glance.count, at))
    chosen = {at for *_, at in heapq.nlargest(_SAMPLED, marked)}
    for sort in (recent, same_task):
        chosen.update(sort[:: len(sort) // _SAMPLED + 1])
        chosen.update(islice((at for at in reversed(sort) if glances[at].fix), _OF_EACH_SORT))
    chosen.update(_mentioning(book.lines, words, set(recent)))
    return list(book.parse(sorted(chosen)).values())


def _glances(book: Book) -> list[_Glance]:
    """One for each line. Only a line of unusual form is parsed in full, or reported as bad."""
    decode = msgspec.json.Decoder(_Glance).decode
    glances, unusual = [], []
    for at, line in enumerate(book.lines):
        try:
            glance = decode(line)
            datetime.fromisoformat(glance.ts)
        except (ValueError, RecursionError):
            glance = _Glance(ts="", error="")
            unusual.append(at)
        glances.append(glance)
    for at, record in book.parse(unusual).items():
        glances[at] = msgspec.convert(record, _Glance, from_attributes=True)
    return glances


def _mentioning(lines: Sequence[bytes], words: Sequence[str], among: set[int]) -> Iterator[int]:
    """For each word, its last lines, preferring those that hold the other words too."""
    spellings = {form for word in words if word for form in _spellings(word)}

    def merit(at: int) -> tuple[int, int]:
        return sum(map(lines[at].lower().__contains__, spellings)), at

    hits: dict[bytes, list[int]] = {form: [] for form in spellings}
    # A block at a time from the end, since common words have enough hits long before the start.
    for end in range(len(lines), 0, -_BLOCK_LINES):
        wanted = [form for form in spellings if len(hits[form]) < _HITS_WEIGHED]
        if not wanted:
            break
        text = b"\n".join(lines[max(0, end - _BLOCK_LINES) : end]).lower()
        for form in wanted:
            hits[form] += (at for at in _lines_holding(form, text, end - 1) if at in among)
    for found in hits.values():
        yield from heapq.nlargest(_OF_EACH_WORD, found[:_HITS_WEIGHED], key=merit)


def _spellings(word: str) -> Iterable[bytes]:
    for cased in (word, word.capitalize()):
        for escaped in (True, False):
            yield json.dumps(cased, ensure_ascii=escaped)[1:-1].encode(errors="replace").lower()


def _lines_holding(word: bytes, text: bytes, last: int) -> Iterator[int]:
    """Backwards from the text's last line, whose position is `last`."""
    position, end = last, len(text)
    while (hit := text.rfind(word, 0, end)) >= 0:
        position -= text.count(b"\n", hit, end)
        yield position
        end = text.rfind(b"\n", 0, hit) + 1
