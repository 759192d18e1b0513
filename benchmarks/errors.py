"""How well `yaoki recall --error` finds the record for a raw failing output.

Within each group, in start order, the ledger holds the labelled failures of earlier runs, each as
the observer would store it. A query is right if the first record has the same labelled kind.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.corpus import corpus_folder, indexed_runs
from yaoki.memory.ledger import Ledger
from yaoki.memory.recall import records_of_error
from yaoki.memory.record import Record
from yaoki.memory.signatures import error_line, signature
from yaoki.project import Project
from yaoki.traces.events import Start, ToolEnd, ToolStart
from yaoki.traces.files import open_trace


class Failure(NamedTuple):
    kind: str
    output: str


class Query(NamedTuple):
    failure: Failure
    is_repeat: bool
    """Whether its own run has had this kind already."""
    is_seen: bool
    found: str | None
    """The kind of the first record that `recall --error` gives."""
    found_by_text: str | None
    """The same for the baseline, which compares whole outputs."""
    has_same_signature: bool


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


def queries(scratch: Path) -> Iterator[Query]:
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for row in indexed_runs("error-kinds.jsonl"):
        kinds[row["file"]][row["call"]] = row["kind"]
    runs = [(run, *failures_of(run, kinds[run["file"]])) for run in indexed_runs()]
    earlier: dict[str, list[Failure]] = defaultdict(list)
    for run, began, failures in sorted(runs, key=lambda each: each[1]):
        project = Project(scratch / run["group"], scratch / "home")
        project.root.mkdir(exist_ok=True)
        by_text = {output: kind for kind, output in earlier[run["group"]]}
        seen = {kind for kind, _ in earlier[run["group"]]}
        for place, failure in enumerate(failures):
            first = next(iter(records_of_error(project, failure.output)), None)
            is_same = first is not None and first.signature == signature(error_line(failure.output))
            is_repeat = any(other.kind == failure.kind for other in failures[:place])
            answers = first and first.extra["kind"], by_text.get(failure.output), is_same
            yield Query(failure, is_repeat, failure.kind in seen, *answers)
        earlier[run["group"]] += failures
        Ledger(project).append(
            Record(ts=began, task=run["file"], error=error_line(output), extra={"kind": kind})
            for kind, output in failures
        )


def report(title: str, asked: list[Query], answer: str = "found") -> None:
    seen = [getattr(query, answer) == query.failure.kind for query in asked if query.is_seen]
    new = [getattr(query, answer) is not None for query in asked if not query.is_seen]
    print(f"{title:28} right record first {_share(seen)}, a match for a new error {_share(new)}")


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        asked = list(queries(Path(scratch)))
    distinct = [query for query in asked if not query.is_repeat]
    for title, some in (("each kind once a run", distinct), ("every failing call", asked)):
        report(title, some)
        report("  exact text (baseline)", some, "found_by_text")
        split = [q for q in some if q.has_same_signature and q.found != q.failure.kind]
        misses = sum(query.is_seen for query in split)
        print(f"  same signature, other label: {misses} misses, {len(split) - misses} new errors")


if __name__ == "__main__":
    main()
