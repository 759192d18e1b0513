"""How many of the corpus's failures get a fix from the rules, and a seeded sample to read.

python -m benchmarks.fixes            the counts
python -m benchmarks.fixes SEED [N]   N fixes (50) drawn with that seed, each beside its calls
python -m benchmarks.fixes withheld   every step that is not taught, with the reason
"""

import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks.corpus import corpus_folder, indexed_runs
from yaoki.observers.findings import Finding
from yaoki.observers.trace_reader import read_trace
from yaoki.redaction.redactor import Redactor
from yaoki.traces.events import ToolEnd, ToolStart, describe_call
from yaoki.traces.formats import open_trace
from yaoki.util.text import one_line


def corpus_findings() -> list[tuple[Path, Finding]]:
    paths = [corpus_folder() / run["file"] for run in indexed_runs()]
    return [
        (path, finding)
        for path in paths
        for finding in read_trace(open_trace(path).events(), Redactor({})).findings
    ]


def show(path: Path, finding: Finding) -> None:
    """Every call from the failure to the success. A star marks those given as evidence."""
    print(f"{path.name}\n  error: {finding.error}\n  fix:   {finding.fix}")
    started: dict[str, tuple[int, ToolStart]] = {}
    count = 0
    for event in open_trace(path).events():
        if isinstance(event, ToolStart):
            count += 1
            started[event.id] = count, event
        elif isinstance(event, ToolEnd) and event.id in started:
            number, call = started[event.id]
            if finding.calls[0] <= number <= finding.calls[-1]:
                mark, room = ("*", 220) if number in finding.calls else (" ", 90)
                asked, said = one_line(describe_call(call), room), one_line(event.output, 10**5)
                print(f"  {mark}{number} {call.tool} {asked} => ok={event.ok} {said[-room // 2 :]}")


def main(seed: int | None = None, size: int = 50) -> None:
    findings = corpus_findings()
    fixed = [(path, finding) for path, finding in findings if finding.fix]
    print(f"{len(findings)} records, {len(fixed)} with a fix ({len(fixed) / len(findings):.0%})")
    withheld = [finding.withheld for _, finding in findings if finding.withheld]
    print(f"{len(withheld)} with a harmful step in place of a fix")
    for reason, count in Counter(harm.reason for harm in withheld).most_common():
        print(f"  {count:3} {reason}")
    labelled = {(row["file"], row["kind"]) for row in indexed_runs("error-kinds.jsonl")}
    print(f"{len(fixed) / len(labelled):.0%} of {len(labelled)} labelled failures, each once a run")
    if seed is not None:
        for place, (path, finding) in enumerate(random.Random(seed).sample(fixed, size), 1):
            print(f"\n#{place} ", end="")
            show(path, finding)


def list_withheld() -> None:
    for path, finding in corpus_findings():
        if harm := finding.withheld:
            print(f"{path.name} {finding.calls}\n  {finding.error}\n  {harm.reason}: {harm.step}")


if __name__ == "__main__":
    if sys.argv[1:] == ["withheld"]:
        list_withheld()
    else:
        main(*map(int, sys.argv[1:]))
