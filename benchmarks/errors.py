"""How well `yaoki recall --error` finds the record for a raw failing output.

Within each group, in start order, the ledger holds the labelled failures of earlier runs, each as
the observer would store it. A query is right if the first record has the same labelled kind.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks.corpus import corpus_folder, indexed_runs
from yaoki.memory.matching import ErrorIndex
from yaoki.memory.signatures import error_line
from yaoki.traces.events import Start, ToolEnd, ToolStart
from yaoki.traces.files import open_trace


class Failure(NamedTuple):
    kind: str
    output: str


class Query(NamedTuple):
    task: str
    failure: Failure
    is_repeat: bool
    """Whether its own run has had this kind already."""
    is_seen: bool
    first: Failure | None


def failures_of(run: dict[str, Any], kinds: dict[int, str]) -> tuple[str, list[Failure]]:
    began, count, failures = "", 0, []
    numbers: dict[str, int] = {}
    for event in open_trace(corpus_folder() / run["file"]).events():
        if isinstance(event, Start):
            began = began or event.ts or ""
        elif isinstance(event, ToolStart):
            numbers[event.id] = count = count + 1
        elif isinstance(event, ToolEnd) and (kind := kinds.get(numbers.get(event.id, 0))):
            failures.append(Failure(kind, event.output))
    return began, failures


def queries() -> Iterator[Query]:
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for row in indexed_runs("error-kinds.jsonl"):
        kinds[row["file"]][row["call"]] = row["kind"]
    runs = [(run, *failures_of(run, kinds[run["file"]])) for run in indexed_runs()]
    ledgers: dict[str, list[Failure]] = defaultdict(list)
    for run, _, failures in sorted(runs, key=lambda each: each[1]):
        ledger = ledgers[run["group"]]
        index = ErrorIndex(record.output for record in ledger)
        seen = {record.kind for record in ledger}
        for place, failure in enumerate(failures):
            first = next((ledger[found] for found in index.matches(failure.output)), None)
            is_repeat = any(earlier.kind == failure.kind for earlier in failures[:place])
            yield Query(run["task"], failure, is_repeat, failure.kind in seen, first)
        ledger += dict.fromkeys(Failure(kind, error_line(output)) for kind, output in failures)


def report(title: str, asked: list[Query]) -> None:
    counts: Counter[str] = Counter()
    for query in asked:
        counts["seen" if query.is_seen else "new"] += 1
        if query.first:
            counts["right"] += query.first.kind == query.failure.kind
            counts["false"] += not query.is_seen
    right, seen, false, new = (counts[name] for name in ("right", "seen", "false", "new"))
    print(
        f"{title:28} right record first {right}/{seen} ({right / seen:.1%}), "
        f"a match for a new error {false}/{new} ({false / new:.1%})"
    )


def main() -> None:
    asked = list(queries())
    report("every failing call", asked)
    report("each kind once a run", [query for query in asked if not query.is_repeat])
    for half, title in enumerate(("tasks used to shape rules", "the other tasks")):
        report(title, [query for query in asked if zlib.crc32(query.task.encode()) % 2 == half])


if __name__ == "__main__":
    main()
