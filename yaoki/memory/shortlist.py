"""Which records of a very large ledger are worth reading in full.

Masking an error costs twenty times what reading its line does, so past `READ_WHOLE` lines only a
bounded number of records are weighed: the newest of each sort that could win, and an even sample
from which the commonest errors show.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import islice

import msgspec

from yaoki.memory.book import Book
from yaoki.memory.record import Record

READ_WHOLE = 3000
_OF_EACH_SORT = 100
_OF_EACH_WORD = 25
_SAMPLED = 200


class _Glance(msgspec.Struct, gc=False):
    ts: str
    error: str
    task: str = ""
    fix: str | None = ""
    count: int = 1
    pinned: bool = False
    corrected: str | None = None


def shortlist(book: Book, *, since: date, task: str = "", words: Sequence[str]) -> list[Record]:
    """In file order. It may hold records from before `since`, but seldom."""
    if len(book.lines) <= READ_WHOLE:
        return list(book.records.values())
    glances, first_day = _glances(book), since.isoformat()
    times = [glance.ts for glance in glances]
    recent = [at for at, ts in enumerate(times) if ts >= first_day]
    recent.sort(key=times.__getitem__)
    recent.reverse()
    same_task = [at for at in recent if glances[at].task == task]
    marked = [
        at for at in recent if (seen := glances[at]).count > 1 or seen.pinned or seen.corrected
    ]
    marked.sort(key=lambda at: (not glances[at].pinned, not glances[at].corrected))
    chosen = {*marked[:_OF_EACH_SORT], *_mentioning(book, recent, words)}
    for sort in (recent, same_task):
        chosen.update(sort[:: len(sort) // _SAMPLED + 1])
        chosen.update(islice((at for at in sort if glances[at].fix), _OF_EACH_SORT))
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


def _mentioning(book: Book, positions: list[int], words: Sequence[str]) -> Iterator[int]:
    def holding(word: str, among: Iterable[int]) -> Iterator[int]:
        plain, escaped = word, json.dumps(word)[1:-1]
        if plain == escaped:
            return (at for at in among if plain in lowered[at])
        return (at for at in among if plain in lowered[at] or escaped in lowered[at])

    if not words:
        return
    lowered = [line.decode(errors="replace").lower() for line in book.lines]
    holding_all: Iterable[int] = positions
    for word in words:
        yield from islice(holding(word, positions), _OF_EACH_WORD)
        holding_all = holding(word, holding_all)
    yield from islice(holding_all, _OF_EACH_SORT)
