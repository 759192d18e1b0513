"""Picks the records of a very large ledger that are worth parsing in full.

Masking an error costs many times what reading its line does, so past `READ_WHOLE` lines only a
bounded number of records are weighed: the best of each group that could win, and an even sample
from which the commonest errors show.
"""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import islice

import msgspec

from yaoki.memory.ledger.file import LedgerFile
from yaoki.memory.ledger.record import Record

READ_WHOLE = 3000
_OF_EACH_GROUP = 100
_OF_EACH_WORD = 25
_SAMPLED = 200
_HITS_WEIGHED = 1000
_BLOCK_LINES = 1000


class _Preview(msgspec.Struct, gc=False):
    ts: str
    error: str
    task: str = ""
    fix: str | None = ""
    count: int = 1
    pinned: bool = False
    corrected: str | None = None
    changed: object = None


def shortlist(
    file: LedgerFile, *, since: date, task: str = "", words: Sequence[str]
) -> list[Record]:
    """Return the candidates in file order. The caller must still drop those before `since`."""
    if len(file.lines) <= READ_WHOLE:
        return list(file.records.values())
    previews, first_day = _previews(file), since.isoformat()
    recent, same_task, marked = [], [], []
    for at, preview in enumerate(previews):
        if preview.ts >= first_day or preview.pinned:
            recent.append(at)
            if preview.task == task:
                same_task.append(at)
            if preview.count > 1 or preview.pinned or preview.corrected or preview.changed:
                marked.append((preview.pinned, preview.corrected or "", preview.count, at))
    chosen = {at for *_, at in heapq.nlargest(_SAMPLED, marked)}
    for group in (recent, same_task):
        chosen.update(group[:: len(group) // _SAMPLED + 1])
        chosen.update(islice((at for at in reversed(group) if previews[at].fix), _OF_EACH_GROUP))
    chosen.update(_mentioning(file.lines, words, set(recent)))
    return file.records_at(sorted(chosen))


def _previews(file: LedgerFile) -> list[_Preview]:
    """Decode a few fields of each line. Only an unusual line is parsed in full, or reported."""
    decode = msgspec.json.Decoder(_Preview).decode
    previews, unusual = [], []
    for at, line in enumerate(file.lines):
        try:
            preview = decode(line)
            datetime.fromisoformat(preview.ts)
        except (ValueError, RecursionError):
            preview = _Preview(ts="", error="")
            unusual.append(at)
        previews.append(preview)
    for at, record in file.parse(unusual).items():
        previews[at] = msgspec.convert(record, _Preview, from_attributes=True)
    return previews


def _mentioning(lines: Sequence[bytes], words: Sequence[str], among: set[int]) -> Iterator[int]:
    """Yield each word's last lines, preferring those that contain the other words too."""
    spellings = {form for word in words if word for form in _spellings(word)}

    def sort_key(at: int) -> tuple[int, int]:
        return sum(map(lines[at].lower().__contains__, spellings)), at

    hits: dict[bytes, list[int]] = {form: [] for form in spellings}
    # A block at a time from the end, since common words have enough hits long before the start.
    for end in range(len(lines), 0, -_BLOCK_LINES):
        wanted = [form for form in spellings if len(hits[form]) < _HITS_WEIGHED]
        if not wanted:
            break
        text = b"\n".join(lines[max(0, end - _BLOCK_LINES) : end]).lower()
        for form in wanted:
            hits[form] += (at for at in _lines_containing(form, text, end - 1) if at in among)
    for found in hits.values():
        yield from heapq.nlargest(_OF_EACH_WORD, found[:_HITS_WEIGHED], key=sort_key)


def _spellings(word: str) -> Iterable[bytes]:
    for cased in (word, word.capitalize()):
        for escaped in (True, False):
            yield json.dumps(cased, ensure_ascii=escaped)[1:-1].encode(errors="replace").lower()


def _lines_containing(word: bytes, text: bytes, last: int) -> Iterator[int]:
    """Yield matching positions backwards. `last` is the position of the text's last line."""
    position, end = last, len(text)
    while (hit := text.rfind(word, 0, end)) >= 0:
        position -= text.count(b"\n", hit, end)
        yield position
        end = text.rfind(b"\n", 0, hit) + 1
