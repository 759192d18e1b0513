"""The folder that the agent works in: run the job's check there, and see whether it changed."""

import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path

from yaoki.process.child import KeptProcess
from yaoki.process.tail import OutputTail
from yaoki.runs.plan import RunPlan
from yaoki.traces.events import Check
from yaoki.watch.clock import TICK_S

_FILES_LOOKED_AT = 50_000


class Workspace:
    def __init__(self, plan: RunPlan, run_id: str) -> None:
        self._plan = plan
        self._run_id = run_id
        self._opened_at = time.time()

    def run_check(self, reason_to_stop: Callable[[], str | None]) -> Check:
        """Run the job's check to its end, or until `reason_to_stop` gives one."""
        job, env, printed = self._plan.job, self._plan.env, OutputTail()
        assert job.check
        stopped = None
        with KeptProcess(job.check, cwd=job.workspace, env=env, owner=self._run_id) as process:
            while process.exit_code is None and not (stopped := reason_to_stop()):
                process.read(TICK_S, printed.feed, printed.feed)
        output = printed.take()
        if stopped:
            output += f"\n{stopped}"
        elif process.exit_code and not output:
            output = f"It printed nothing, and exited with status {process.exit_code}."
        return Check(ok=process.exit_code == 0, output=output.strip())

    def has_changed(self) -> bool:
        """Return whether anything in the folder was written since the run began."""
        paths = (
            Path(parent, name)
            for parent, _, files in os.walk(self._plan.job.workspace)
            if not Path(parent).is_relative_to(self._plan.project.home)
            for name in ("", *files)
        )
        looked_at = itertools.islice(paths, _FILES_LOOKED_AT)
        return any(_written_at(path) > self._opened_at for path in looked_at)


def _written_at(path: Path) -> float:
    try:
        return path.lstat().st_ctime
    except OSError:
        return 0
