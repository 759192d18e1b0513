"""How many of a run's already-seen error kinds do the eight lessons at the top of its prompt cover?

Within each group of the corpus, in start order, the ledger holds the earlier runs' failures: one
record for each labelled kind of each run, dated as long before today as it was before this run.
"""

import gzip
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.corpus import corpus_folder, indexed_runs
from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record, to_line
from yaoki.memory.matching.signatures import error_line
from yaoki.memory.recall.search import lessons_for


@dataclass(frozen=True)
class Run:
    started: datetime
    task: str
    prompt: str
    errors: dict[str, str]
    """The error line of each kind's first failure."""


Chooser = Callable[[Run, list[Run]], list[str]]


def groups() -> list[list[Run]]:
    kinds, by_group = defaultdict(dict), defaultdict(list)
    for label in indexed_runs("error-kinds.jsonl"):
        kinds[label["file"]][label["call"]] = label["kind"]
    for row in indexed_runs():
        with gzip.open(corpus_folder() / row["file"], "rt", encoding="utf-8") as lines:
            start, *events = map(json.loads, lines)
        calls = [event["id"] for event in events if event["type"] == "tool_start"]
        outputs = {end["id"]: end.get("output") for end in events if end["type"] == "tool_end"}
        errors = {}
        for call, kind in sorted(kinds[row["file"]].items()):
            errors.setdefault(kind, error_line(outputs[calls[call - 1]] or ""))
        started = datetime.fromisoformat(start["ts"])
        by_group[row["group"]].append(Run(started, row["task"], start.get("prompt") or "", errors))
    return [sorted(runs, key=lambda run: run.started) for runs in by_group.values()]


def newest(run: Run, earlier: list[Run]) -> list[str]:
    return list(dict.fromkeys(kind for past in earlier[::-1] for kind in past.errors))[:8]


def most_frequent(run: Run, earlier: list[Run]) -> list[str]:
    seen = Counter(kind for past in earlier[::-1] for kind in past.errors)
    return [kind for kind, _ in seen.most_common(8)]


def by_yaoki(project: Project, *, labels_as_errors: bool) -> Chooser:
    def choose(run: Run, earlier: list[Run]) -> list[str]:
        shift = datetime.now(UTC) - run.started
        records = [
            Record(
                ts=(past.started + shift).isoformat(),
                task=past.task,
                error=kind if labels_as_errors else error,
                extra={"kind": kind},
            )
            for past in earlier
            for kind, error in past.errors.items()
        ]
        project.ledger_file.write_bytes(b"\n".join(to_line(record) for record in records))
        lessons = lessons_for(project, task=run.task, prompt=run.prompt)
        return [lesson.extra["kind"] for lesson in lessons]

    return choose


def cover(runs: list[Run], choose: Chooser) -> Iterator[tuple[int, int]]:
    for position, run in enumerate(runs):
        earlier = runs[:position]
        if seen := run.errors.keys() & {kind for past in earlier for kind in past.errors}:
            yield len(seen.intersection(choose(run, earlier))), len(seen)


def main() -> None:
    corpus = groups()
    with TemporaryDirectory() as folder:
        os.environ["YAOKI_HOME"] = str(Path(folder, "state"))
        project = Project.at(folder)
        choosers = {
            "the newest 8": newest,
            "the most frequent 8": most_frequent,
            "yaoki, labels as errors": by_yaoki(project, labels_as_errors=True),
            "yaoki, real error lines": by_yaoki(project, labels_as_errors=False),
        }
        for name, choose in choosers.items():
            scores = [score for runs in corpus for score in cover(runs, choose)]
            covered, seen = map(sum, zip(*scores, strict=True))
            per_run = mean(hits / total for hits, total in scores)
            print(f"{name:24} {covered}/{seen} = {covered / seen:.1%}; mean of runs {per_run:.1%}")


if __name__ == "__main__":
    main()
