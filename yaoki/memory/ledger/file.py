"""One of the two ledger files, as read under the lock."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import msgspec

from yaoki.memory.ledger.line_file import LineFile
from yaoki.memory.ledger.record import Record, parse_record

logger = logging.getLogger(__name__)

_BAD_LINES_NAMED = 20
_DEEPEST = 500


@dataclass(frozen=True)
class Book:
    file: LineFile
    withheld_lines: Sequence[bytes] = ()

    @cached_property
    def withheld(self) -> list[int]:
        """The positions of the lines that wait for review."""
        return positions_of(self.withheld_lines, self.file.lines)

    @cached_property
    def lines(self) -> list[bytes]:
        """The file's lines, with the withheld ones blank."""
        lines = list(self.file.lines)
        for position in self.withheld:
            lines[position] = b""
        return lines

    @cached_property
    def records(self) -> dict[int, Record]:
        """By position, from 0."""
        return self.parse(range(len(self.lines)))

    def parse(self, positions: Iterable[int]) -> dict[int, Record]:
        """The records at these positions. A bad line is reported and passed over."""
        records, problems = {}, []
        for position in positions:
            if not self.lines[position].strip():
                continue
            try:
                records[position] = parse_record(self.lines[position])
            except ValueError as error:
                problems.append(f"line {position + 1} is kept but passed over: {error}")
        for problem in problems[:_BAD_LINES_NAMED]:
            _warn_once(f"{self.file.path}, {problem}.")
        if unnamed := problems[_BAD_LINES_NAMED:]:
            _warn_once(f"{self.file.path} has {len(unnamed)} more bad lines.")
        return records

    def holding(self, text: bytes) -> list[Record]:
        """The records whose line holds the text, found without parsing the others."""
        if text not in self.file.content:
            return []
        return [*self.parse(at for at, line in enumerate(self.lines) if text in line).values()]

    def with_ids(self, ids: Collection[str]) -> list[Record]:
        return [record for record in self.records.values() if record.id in ids] if ids else []


@lru_cache
def _warn_once(problem: str) -> None:
    """One run reads the ledger several times."""
    logger.warning("%s", problem)


def positions_of(wanted: Iterable[bytes], lines: Sequence[bytes]) -> list[int]:
    """Where the wanted lines are, however they were reformatted. Of equal lines, the last."""
    left, found = Counter(map(meaning, wanted)), []
    for position in reversed(range(len(lines)) if left else ()):
        if left[key := meaning(lines[position])]:
            left[key] -= 1
            found.append(position)
    return found[::-1]


def meaning(line: bytes) -> bytes:
    """Equal for lines that differ only in spacing, escapes or the order of keys."""
    # Near the recursion limit, decoding would succeed or fail with the depth of the caller.
    if line.count(b"[") + line.count(b"{") > _DEEPEST:
        return line.strip()
    try:
        return msgspec.json.encode(msgspec.json.decode(line), order="sorted")
    except ValueError:
        return line.strip()
