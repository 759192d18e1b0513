"""How much a ledger learns from the corpus, with the observer's rules alone.

The runs are replayed in start order, with one ledger for each group. Each labelled failure is first
looked up in what the earlier runs left, and then its run is observed.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import corpus_folder, indexed_runs, is_in_second_half
from benchmarks.errors import Run, read_run
from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.memory.recall.search import known_fix
from yaoki.observers.observe import observe_trace
from yaoki.redaction.redactor import Redactor
from yaoki.traces.formats import open_trace


class Lookup(NamedTuple):
    kind: str
    is_seen: bool
    """Whether an earlier run of the group met this kind."""
    is_repeat: bool
    """Whether its own run has had this kind already."""
    fix: Record | None


class Replayed(NamedTuple):
    run: Run
    lookups: list[Lookup]
    records: list[Record]


def runs_in_start_order() -> list[tuple[Run, Path]]:
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for label in indexed_runs("error-kinds.jsonl"):
        kinds[label["file"]][label["call"]] = label["kind"]
    runs = [
        (read_run(row, kinds[row["file"]]), corpus_folder() / row["file"]) for row in indexed_runs()
    ]
    return sorted(runs, key=lambda pair: pair[0].began)


def replay(scratch: Path) -> Iterator[Replayed]:
    met: dict[str, set[str]] = defaultdict(set)
    redactor = Redactor({})
    for run, path in runs_in_start_order():
        project = Project(scratch / run.group, scratch / "home")
        project.root.mkdir(exist_ok=True)
        kinds = [failure.kind for failure in run.failures]
        lookups = [
            Lookup(kind, kind in met[run.group], kind in kinds[:at], known_fix(project, output))
            for at, (kind, output) in enumerate(run.failures)
        ]
        met[run.group].update(kinds)
        records = observe_trace(project, open_trace(path), redactor=redactor, small_model=None)
        yield Replayed(run, lookups, records)


def figures(replayed: list[Replayed], commonest: str) -> dict[str, list[bool]]:
    records = [record for each in replayed for record in each.records]
    lookups = [lookup for each in replayed for lookup in each.lookups]
    first = [lookup for lookup in lookups if not lookup.is_repeat]
    others = [record for record in records if record.signature != commonest]
    return {
        "records with a fix": [bool(record.fix) for record in records],
        "  without the commonest error": [bool(record.fix) for record in others],
        "  of those fixes, with a command": [bool(each.command) for each in others if each.fix],
        "a kind met before recalls a fix": [bool(each.fix) for each in first if each.is_seen],
        "  with every failing call asked": [bool(each.fix) for each in lookups if each.is_seen],
        "a new kind recalls a fix": [bool(each.fix) for each in first if not each.is_seen],
        "evidence with an absolute path": [
            Path(str((record.evidence or {})["trace"])).is_absolute() for record in records
        ],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        replayed = list(replay(Path(scratch)))
    errors = Counter(record.signature for each in replayed for record in each.records)
    [(commonest, count)] = errors.most_common(1)
    parts = {
        "all runs": replayed,
        "first half": [each for each in replayed if not is_in_second_half(each.run.task)],
        "second half": [each for each in replayed if is_in_second_half(each.run.task)],
    }
    columns = {title: figures(part, commonest) for title, part in parts.items()}
    print(f"The commonest error has {count} records: {commonest}")
    print(f"{'':34}{''.join(f'{title:20}' for title in columns)}".rstrip())
    for name in columns["all runs"]:
        shares = (_share(column[name]) for column in columns.values())
        print(f"{name:34}{''.join(f'{share:20}' for share in shares)}".rstrip())


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})" if hits else "none"


if __name__ == "__main__":
    main()
