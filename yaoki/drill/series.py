"""Several drills, a few at a time."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from pathlib import Path

from yaoki.config.project import yaoki_home
from yaoki.drill.faults import Fault
from yaoki.drill.rehearsal import rehearse
from yaoki.drill.result import Result
from yaoki.drill.scene import StartRun
from yaoki.runs.store.record import RunFolder

_MOST_AT_ONCE = 6


def rehearse_all(
    faults: Sequence[Fault], agent: str, folder: Path, start_run: StartRun
) -> Generator[Result, None, None]:
    """Each result as it comes. If it is interrupted or closed, the live runs are cancelled."""
    # A drill mostly waits, but a runtime that starts takes a core for a few seconds.
    at_once = min(1 + (os.cpu_count() or 1), _MOST_AT_ONCE)
    longest_first = sorted(faults, key=lambda fault: -len(fault.ladder))
    with ThreadPoolExecutor(at_once) as pool:
        drills = [
            pool.submit(rehearse, fault, agent, folder / f"{agent}-{fault.name}", start_run)
            for fault in longest_first
        ]
        try:
            yield from (drill.result() for drill in as_completed(drills))
        finally:
            live = [drill for drill in drills if not drill.cancel()]
            while wait(live, timeout=0.2).not_done:  # again and again: a run may just be starting
                for path in yaoki_home().glob("projects/*/runs/*"):
                    RunFolder(path).cancel_file.touch()
