"""Whether the work is really done: the job's check, or else any trace of work."""

import itertools
import os
from pathlib import Path

from yaoki.process.child import KeptProcess
from yaoki.process.tail import OutputTail
from yaoki.runs.run import Run
from yaoki.traces.events import Check
from yaoki.util.text import duration
from yaoki.watch.clock import TICK_S

_FILES_LOOKED_AT = 50_000


def run_check(run: Run) -> Check:
    """Run the job's check, and record its answer."""
    job, clock = run.job, run.recorder
    assert job.check
    printed = OutputTail()
    started = clock.now()
    limit_s = min(job.limits.check_s, max(job.limits.run_s - started, 1))
    owner = run.record.run_id
    with KeptProcess(job.check, cwd=job.workspace, env=run.env, owner=owner) as process:
        while process.exit_code is None and clock.now() < started + limit_s:
            if run.cancellation:
                break
            process.read(TICK_S, printed.feed, printed.feed)
    output = printed.take()
    if process.exit_code is None:
        output += f"\nThe check was stopped after {duration(clock.now() - started)}."
    elif process.exit_code and not output:
        output = f"It printed nothing, and exited with status {process.exit_code}."
    check = run.recorder.record(Check(ok=process.exit_code == 0, output=output.strip()))
    run.record.verified, run.record.check_output = check.ok, check.output
    run.say("The check passed." if check.ok else f"The check failed: {check.output[-300:]}")
    return check


def changed_since(folder: Path, moment: float, *, ignoring: Path) -> bool:
    """Whether anything in the folder was written after `moment`."""
    paths = (
        Path(parent, name)
        for parent, _, files in os.walk(folder)
        if not Path(parent).is_relative_to(ignoring)
        for name in ("", *files)
    )
    return any(_written_at(path) > moment for path in itertools.islice(paths, _FILES_LOOKED_AT))


def _written_at(path: Path) -> float:
    try:
        return path.lstat().st_ctime
    except OSError:
        return 0
