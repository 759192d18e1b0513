"""The live state of one run: its folder, its locks, its record and its event stream."""

import hashlib
from datetime import UTC, datetime

from yaoki.config.prices import PriceList
from yaoki.config.settings import ADHOC
from yaoki.runs.cost import Budget
from yaoki.runs.plan import RunPlan
from yaoki.runs.recorder import Recorder
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord
from yaoki.runs.store.requests import save_request
from yaoki.runs.store.writer import RecordWriter
from yaoki.util.locks import try_lock
from yaoki.util.text import one_line
from yaoki.watch.clock import AwakeClock, Clock
from yaoki.watch.judge import Judge


class Run:
    """Made by `open_run`. The run counts as live until `close` is called or its process dies."""

    # Prefect stores a flow's parameters by calling vars() on them, and the plan holds keys.
    __slots__ = ("_cancelled", "_locks", "folder", "plan", "recorder", "writer")

    def __init__(
        self, plan: RunPlan, folder: RunFolder, writer: RecordWriter, recorder: Recorder
    ) -> None:
        self.plan = plan
        self.folder = folder
        self.writer = writer
        self.recorder = recorder
        self._locks = [try_lock(folder.life_lock)]
        self._cancelled: str | None = None

    @property
    def record(self) -> RunRecord:
        return self.writer.record

    def lock_job(self) -> str | None:
        """Take the job's locks. If another run holds one, return why this run is skipped."""
        job = self.plan.job
        for name in sorted(filter(None, {job.lock} | ({job.name} - {ADHOC}))):
            digest = hashlib.sha256(name.encode()).hexdigest()[:16]
            if not (lock := try_lock(self.plan.project.state / f"job-{digest}.lock")):
                return f"Another live run holds the lock `{name}`."
            self._locks.append(lock)
        return None

    def cancel(self, reason: str) -> None:
        """Ask the run to end. It takes no lock, so a signal handler may call it."""
        self._cancelled = self._cancelled or reason

    def cancellation(self) -> str | None:
        """Return why the run should end, if this process or another has asked for that."""
        if not self._cancelled and self.folder.cancel_file.exists():
            reason = self.folder.cancel_file.read_text(encoding="utf-8", errors="replace")
            self.cancel(one_line(reason) or "It was cancelled.")
        return self._cancelled

    def end(self, outcome: Outcome, reason: str) -> None:
        """Set the outcome, unless the run has one."""
        if self.record.outcome is not None:
            return
        recorder = self.recorder
        last_message = "" if outcome is Outcome.SKIPPED else recorder.worklog.last_words
        self.writer.set_spending(recorder.spending)
        self.writer.set_usage(awake_s=recorder.now(), last_message=last_message)
        for warning in filter(None, [recorder.writer.gap, recorder.budget.warning]):
            self.writer.note(warning)
        self.writer.set_outcome(outcome, reason)

    @property
    def is_closed(self) -> bool:
        return not self._locks

    def close(self) -> None:
        self.end(Outcome.CANCELLED, "It was interrupted.")
        self.recorder.writer.close()
        self.folder.clear_state()
        while self._locks:
            if lock := self._locks.pop():
                lock.release()


def open_run(plan: RunPlan, *, resumed_from: str | None = None, clock: Clock | None = None) -> Run:
    """Make the run's folder and save its first record."""
    job, folder = plan.job, RunFolder.create(plan.project)
    record = RunRecord(
        run_id=folder.run_id,
        job=job.name,
        task=plan.task,
        agent=job.agent,
        tags=job.tags,
        started=datetime.now(UTC),
        verified=False if job.check else None,
        limits=plan.limit_origins,
        request=plan.redactor.event(plan.request).model_dump(),
        resumed_from=resumed_from,
        alert_due=not job.watch_only,
    )
    judge = Judge(job.limits, wait_on=job.wait_on, blocked_on=job.blocked_on)
    budget = Budget(job, PriceList(plan.project.settings.prices))
    recorder = Recorder(folder.trace_file, judge, budget, plan.redactor, clock or AwakeClock())
    run = Run(plan, folder, RecordWriter(plan.project, folder, record, plan.redactor), recorder)
    save_request(plan.project, folder, plan.request)
    folder.save(record)  # only now that it is locked, or it could be taken for a killed run
    return run
