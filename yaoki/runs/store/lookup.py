"""Finding the run that a user means."""

import contextlib
from pathlib import Path

from yaoki.config.project import Project
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord, past_runs
from yaoki.util.errors import InputError
from yaoki.util.text import one_line


def find_run(project: Project, which: str | None) -> tuple[RunFolder, RunRecord]:
    """By its id, either end of its id, or its job's name. With none, the project's latest run."""
    runs = past_runs(project)
    # A run that was skipped is seldom the one that is meant.
    latest_first = sorted(runs, key=lambda run: run[1].outcome is Outcome.SKIPPED)
    for folder, record in latest_first:
        if which in (None, record.job):
            return folder, record
    if not which:
        raise InputError(f"{project.root} has no runs yet. Start one with `yaoki run`.")
    found = [
        run for run in runs if run[1].run_id.startswith(which) or run[1].run_id.endswith(which)
    ]
    if len(found) > 1:
        raise InputError(f"`{which}` fits {len(found)} runs. Give more of the id.")
    if not found:
        raise InputError(f"No run has the id or job `{one_line(which)}`. See `yaoki status`.")
    return found[0]


def find_trace(project: Project, given: Path) -> Path:
    """The file, or if there is none, the trace of the run that the word names."""
    with contextlib.suppress(InputError, OSError):
        if not given.exists():
            return find_run(project, str(given))[0].trace_file
    return given
