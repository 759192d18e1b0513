"""Ranks lessons for a task, in languages with and without spaces. It does no I/O."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from yaoki.memory.ledger.record import Record, lesson_key, withhold_harm
from yaoki.memory.recall.usage import Usage
from yaoki.util.text import one_line

Dated = tuple[datetime, Record]

_HALF_LIFE = timedelta(days=45)
_SAME_TASK_WEIGHT = 5
_QUERY_WEIGHT = 20
_OTHER_TASK_DAMPING = 0.25
_MOST_QUERY_WORDS = 12
_MOST_PROMPT_WORDS = 100
_PROMPT_CHARS = 4000
_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
_PIECE = re.compile(rf"([{_JAPANESE}]+)|[^\s,;、。「」{_JAPANESE}]+")
# Kanji and katakana carry the meaning; the hiragana between them are mostly grammar.
_JAPANESE_STEM = re.compile("[\u30a1-\u30fa\u30fc]+|[\u3400-\u9fff]+")
_PUNCTUATION = ".:!?'\"`()[]{}<>*#-"
_FILLER = re.compile(
    "an|and|are|as|at|be|by|do|for|from|if|in|is|it|its|of|on|or|please|so|that|the|then|this|to"
    "|was|we|with|you|your"
)


@dataclass(frozen=True)
class Request:
    """The work that lessons are wanted for."""

    task: str
    prompt: str
    tags: Sequence[str] = ()

    @cached_property
    def title(self) -> str:
        """A job's name, or the whole prompt of an ad hoc run, whose task is only its start."""
        is_ad_hoc = self.task == one_line(self.prompt, 60)
        return one_line(self.prompt, _PROMPT_CHARS) if is_ad_hoc else self.task

    @cached_property
    def query(self) -> list[str]:
        """Words that put a record first. A long prompt has none: it would match everything."""
        words = keywords(self.title)
        return words if len(words) <= _MOST_QUERY_WORDS else []

    @cached_property
    def words(self) -> list[str]:
        return keywords(f"{self.task} {self.prompt[:_PROMPT_CHARS]}")[:_MOST_PROMPT_WORDS]

    def is_task_of(self, record: Record) -> bool:
        task = fold(record.task)
        return bool(task) and (task == fold(self.task) or self._opening.startswith(f"{task} "))

    def shares_tag_with(self, record: Record) -> bool:
        return not set(map(fold, self.tags)).isdisjoint(map(fold, record.tags))

    @cached_property
    def _opening(self) -> str:
        return f"{fold(self.title)} "


def precedence(dated: Dated) -> tuple[str, bool, datetime]:
    """Return the sort key among one error's records: a correction wins, else the newest fix."""
    time, record = dated
    return record.corrected or "", bool(record.fix), time


@dataclass(frozen=True)
class Lesson:
    """All records of one error."""

    occurrences: Sequence[Dated]

    @cached_property
    def candidate(self) -> Record:
        """The record that wins unless its fix proves harmful."""
        return max(reversed(self.occurrences), key=precedence)[1]

    @cached_property
    def record(self) -> Record:
        """The record that wins once harmful fixes are withheld."""
        if (best := withhold_harm(self.candidate)).fix == self.candidate.fix:
            return best
        judged = [(time, withhold_harm(record)) for time, record in self.occurrences]
        return max(reversed(judged), key=precedence)[1]

    @cached_property
    def text(self) -> str:
        records = (record for _, record in self.occurrences)
        parts = ((one.task, one.tool, one.error, one.fix, *one.tags) for one in records)
        return fold("\n".join({text for part in parts for text in part}))


def lessons_in(records: Iterable[Dated]) -> list[Lesson]:
    by_signature = defaultdict(list)
    for time, record in records:
        by_signature[record.signature].append((time, record))
    return [Lesson(occurrences) for occurrences in by_signature.values()]


def rank(
    records: Iterable[Dated],
    request: Request,
    usage: Mapping[str, Usage],
    now: datetime,
    limit: int,
) -> list[Record]:
    """Return the best records, one for each error."""
    lessons = lessons_in(records)
    of_query, of_prompt = _overlaps(lessons, request.query), _overlaps(lessons, request.words)

    def sort_key(at: int, record: Record) -> tuple[bool, bool, int, float, int]:
        seen = [one for _, one in lessons[at].occurrences]
        use = usage.get(lesson_key(record), Usage())
        is_pinned = any(one.pinned for one in seen)
        is_relevant = of_query[at] > 0 or any(
            request.is_task_of(one) or request.shares_tag_with(one) for one in seen
        )
        wording = 1 + _QUERY_WEIGHT * of_query[at] ** 2 + of_prompt[at]
        score = _frequency(lessons[at], request, now) * wording * use.help_rate
        return is_pinned, is_relevant, _fix_rank(record, use), score, at

    # Fixes are judged from the top, only until enough lessons have kept their place.
    order = sorted(range(len(lessons)), key=lambda at: sort_key(at, lessons[at].candidate))
    judged, unchanged = [], 0
    while order and unchanged < limit:
        judged.append(at := order.pop())
        unchanged += lessons[at].record.fix == lessons[at].candidate.fix
    judged.sort(key=lambda at: sort_key(at, lessons[at].record), reverse=True)
    return [lessons[at].record for at in judged[:limit]]


def _fix_rank(record: Record, use: Usage) -> int:
    """Rank a corrected fix over a proven one, then one that does not help, then no fix."""
    if not record.fix:
        return 0
    if use.has_failed:
        return 1
    return 3 if record.corrected else 2


def _frequency(lesson: Lesson, request: Request, now: datetime) -> float:
    """Count occurrences, decayed by age. Damp one other task's repeats, which are its own."""
    here = 0.0
    elsewhere: dict[str, float] = defaultdict(float)
    for time, record in lesson.occurrences:
        weight = record.count * math.pow(0.5, max(0, (now - time) / _HALF_LIFE))
        if request.is_task_of(record):
            here += weight
        else:
            elsewhere[record.task] += weight
    damped = (min(weight, math.pow(weight, _OTHER_TASK_DAMPING)) for weight in elsewhere.values())
    return _SAME_TASK_WEIGHT * here + sum(damped)


def _overlaps(lessons: Sequence[Lesson], words: Sequence[str]) -> list[float]:
    """Return the share of the words that each lesson mentions. Rare words count for more."""
    found, total = [0.0] * len(lessons), 0.0
    for word in words:
        holders = [at for at, lesson in enumerate(lessons) if mentions(lesson.text, word)]
        rarity = math.log(1 + len(lessons) / (1 + len(holders)))
        total += rarity
        for at in holders:
            found[at] += rarity
    return [part / total if total else 0 for part in found]


def fold(text: str) -> str:
    """Return the text without differences of letter case or character width."""
    return unicodedata.normalize("NFKC", text).casefold()


def keywords(text: str) -> list[str]:
    """Return the distinct words worth looking for, folded."""
    words = []
    for piece in _PIECE.finditer(fold(text)):
        if japanese := piece[1]:
            stems = _JAPANESE_STEM.findall(japanese)
            words += [part for stem in stems for part in _parts(stem)]
        else:
            words.append(piece[0].strip(_PUNCTUATION))
    meaningful = [word for word in words if len(word) > 1 and not _FILLER.fullmatch(word)]
    return list(dict.fromkeys(meaningful or fold(text).split()))


def mentions(folded: str, word: str) -> bool:
    """Match the word at the start of a word: `port` is in `ports`, but not in `import`."""
    if word not in folded:
        return False
    return not word[0].isascii() or bool(re.search(f"(?<![a-z]){re.escape(word)}", folded))


def _parts(stem: str) -> list[str]:
    """Split a Japanese compound into overlapping pieces, since it has no spaces."""
    size = 2 if stem[0] >= "\u3400" else 4
    return [stem[start : start + size] for start in range(max(1, len(stem) - size + 1))]
