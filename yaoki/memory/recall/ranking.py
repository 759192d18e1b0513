"""Choosing lessons. Pure: records, a request and a time in, the best first out."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from yaoki.memory.ledger.record import Record
from yaoki.memory.recall.usage import Usage
from yaoki.memory.recall.words import fold, keywords, mentions
from yaoki.util.text import one_line

Dated = tuple[datetime, Record]

_HALF_LIFE = timedelta(days=45)
_SAME_TASK_WEIGHT = 5
_QUERY_WEIGHT = 20
_OTHER_TASK_DAMPING = 0.25
_MOST_QUERY_WORDS = 12
_MOST_PROMPT_WORDS = 100
_PROMPT_CHARS = 4000


@dataclass(frozen=True)
class Request:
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
    """Of one error's records, the greatest speaks for all: a correction, else the newest fix."""
    time, record = dated
    return record.corrected or "", bool(record.fix), time


@dataclass(frozen=True)
class Lesson:
    """Every sighting of one error."""

    sightings: Sequence[Dated]

    @cached_property
    def record(self) -> Record:
        return max(reversed(self.sightings), key=precedence)[1]

    @cached_property
    def text(self) -> str:
        records = (record for _, record in self.sightings)
        parts = ((one.task, one.tool, one.error, one.fix, *one.tags) for one in records)
        return fold("\n".join({text for part in parts for text in part}))


def lessons_in(records: Iterable[Dated]) -> list[Lesson]:
    by_signature = defaultdict(list)
    for time, record in records:
        by_signature[record.signature].append((time, record))
    return [Lesson(sightings) for sightings in by_signature.values()]


def rank(
    records: Iterable[Dated], request: Request, usage: Mapping[str, Usage], now: datetime
) -> list[Record]:
    """One record for each error, best first."""
    lessons = lessons_in(records)

    def merit(lesson: Lesson, of_query: float, of_prompt: float) -> tuple[bool, bool, int, float]:
        seen = [record for _, record in lesson.sightings]
        use = usage.get(lesson.record.lesson_key, Usage())
        is_pinned = any(record.pinned for record in seen)
        is_relevant = of_query > 0 or any(
            request.is_task_of(record) or request.shares_tag_with(record) for record in seen
        )
        wording = 1 + _QUERY_WEIGHT * of_query**2 + of_prompt
        score = _frequency(lesson, request, now) * wording * use.help_rate
        return is_pinned, is_relevant, _standing(lesson.record, use), score

    overlaps = _overlaps(lessons, request.query), _overlaps(lessons, request.words)
    merits = map(merit, lessons, *overlaps)
    ranked = sorted(zip(merits, range(len(lessons)), strict=True), reverse=True)
    return [lessons[position].record for _, position in ranked]


def _standing(record: Record, use: Usage) -> int:
    """A fix that does not help sinks below the others, and a failure with no fix comes last."""
    if not record.fix:
        return 0
    if use.has_failed:
        return 1
    return 3 if record.corrected else 2


def _frequency(lesson: Lesson, request: Request, now: datetime) -> float:
    """An error of many tasks is the machine's; one that a single other task repeats is its own."""
    here = 0.0
    elsewhere: dict[str, float] = defaultdict(float)
    for time, record in lesson.sightings:
        weight = record.count * math.pow(0.5, max(0, (now - time) / _HALF_LIFE))
        if request.is_task_of(record):
            here += weight
        else:
            elsewhere[record.task] += weight
    damped = (min(weight, math.pow(weight, _OTHER_TASK_DAMPING)) for weight in elsewhere.values())
    return _SAME_TASK_WEIGHT * here + sum(damped)


def _overlaps(lessons: Sequence[Lesson], words: Sequence[str]) -> list[float]:
    """For each lesson, the share of the words that it mentions. Rare words count for more."""
    found, total = [0.0] * len(lessons), 0.0
    for word in words:
        holders = [at for at, lesson in enumerate(lessons) if mentions(lesson.text, word)]
        rarity = math.log(1 + len(lessons) / (1 + len(holders)))
        total += rarity
        for at in holders:
            found[at] += rarity
    return [part / total if total else 0 for part in found]
