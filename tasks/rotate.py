"""Tier 3: a clean session, on the job's fallback."""

from yaoki.runs import handover
from yaoki.runs.run import Run
from yaoki.tasks.step import step
from yaoki.watch.verdicts import Stop


@step("rotate (tier 3)")
def rotate(run: Run, stop: Stop) -> str:
    return handover.rotation(stop, run.recorder.judge.pulse, run.recorder.worklog)
