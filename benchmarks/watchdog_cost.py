"""Measure the cost of one event and one verdict, and whether it grows with a run's length."""

import gc
import time
from collections.abc import Iterable, Iterator
from itertools import count, islice
from statistics import median
from sys import getsizeof
from types import FunctionType, ModuleType

from benchmarks.corpus import corpus_folder, indexed_runs
from yaoki.cli.output import print_table, say
from yaoki.config.limits import Limits
from yaoki.traces.events import Event, Model, ToolEnd, ToolStart
from yaoki.traces.formats import open_trace
from yaoki.watch.judge import Judge

LENGTHS = (10_000, 100_000, 1_000_000)
CHUNK = 1000


def endless_work() -> Iterator[Event]:
    """Yield reads, edits and tests whose results are all new: the worst case for memory."""
    for n in count():
        steps = [
            (f"cat src/part{n}.py", f"def part{n}(rows):\n    return sorted(rows)\n" * 20, 0),
            (f"sed -i s/old/new/ src/part{n}.py", "", 0),
            ("pytest -q", f"FAILED test_part{n} - assert 3 == 4\n1 failed in 0.{n % 97}s", 1),
        ]
        for step, (command, output, code) in enumerate(steps):
            t, call = 9.0 * n + 3 * step, f"{n}.{step}"
            yield Model(t=t, text="Next step.", context_tokens=5000)
            yield ToolStart(t=t, id=call, tool="Bash", args={"command": command})
            yield ToolEnd(t=t + 1, id=call, ok=not code, exit_code=code, output=output)


def cpu_seconds(judge: Judge, events: Iterable[Event]) -> float:
    began = time.process_time()
    for event in events:
        judge.observe(event)
        judge.verdict(event.t or 0)
    return time.process_time() - began


def bytes_held(root: object) -> int:
    seen, pending, total = set(), [root], 0
    while pending:
        item = pending.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            total += getsizeof(item)
            pending += gc.get_referents(item)
    return total


def measure(length: int) -> tuple[float, int]:
    """Return the median chunk's microseconds an event, and the judge's size at the end."""
    judge, events = Judge(Limits()), endless_work()
    chunks = [cpu_seconds(judge, list(islice(events, CHUNK))) for _ in range(length // CHUNK)]
    return median(chunks) / CHUNK * 1e6, bytes_held(judge)


def main() -> None:
    results = {length: measure(length) for length in LENGTHS}
    first_cost, first_size = results[LENGTHS[0]]
    print_table(
        ["events", "µs an event", "ratio", "KiB held", "ratio"],
        [
            [
                f"{n:,}",
                f"{cost:.1f}",
                f"{cost / first_cost:.2f}",
                size // 1024,
                f"{size / first_size:.2f}",
            ]
            for n, (cost, size) in results.items()
        ],
    )
    seconds, events = 0.0, 0
    for run in indexed_runs():
        recorded = list(open_trace(corpus_folder() / run["file"]).events())
        seconds += cpu_seconds(Judge(Limits()), recorded)
        events += len(recorded)
    say(f"The corpus's {events:,} real events: {seconds / events * 1e6:.1f} µs an event")


if __name__ == "__main__":
    main()
