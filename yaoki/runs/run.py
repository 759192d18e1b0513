"""One run: what its flow, its tasks and its sessions share."""

import contextlib
import hashlib
import logging
from datetime import UTC, datetime

from yaoki.config.jobs import RunRequest, job_environment, resolve_job, with_variables
from yaoki.config.project import Project
from yaoki.config.settings import ADHOC, Job
from yaoki.memory.escalations import Escalation, Step, log_escalation
from yaoki.redaction.redactor import Redactor
from yaoki.runs.alerts import alert_urls
from yaoki.runs.preflight import preflight
from yaoki.runs.recorder import Recorder
from yaoki.runs.store.history import limits_for
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord
from yaoki.util.locks import try_lock
from yaoki.util.text import one_line
from yaoki.watch.judge import Judge
from yaoki.watch.ladder import Ladder

logger = logging.getLogger(__name__)

_LOG_LINES = 50_000


def redactor_for(project: Project, job: Job, env: dict[str, str]) -> Redactor:
    """Knows the job's environment, its MCP servers' settings and the project's alert URLs."""
    for server in with_variables(job, env).mcp_servers.values():
        env = env | server.env | server.headers
    return Redactor(env, secrets=alert_urls(project, env))


class Run:
    """Raises InputError, and leaves nothing behind, if the request cannot be run."""

    # Prefect stores a flow's parameters by calling vars() on them, and `env` holds keys.
    __slots__ = (
        "_cancelled",
        "_held",
        "_lines_logged",
        "env",
        "folder",
        "job",
        "ladder",
        "project",
        "record",
        "recorder",
        "redactor",
    )

    def __init__(self, project: Project, request: RunRequest) -> None:
        job = resolve_job(project, request)
        preflight(project, job)
        self.project = project
        self.env = job_environment(job)
        self.redactor = redactor_for(project, job, self.env)
        shown = job.model_copy(update={"prompt": self.redactor.text(job.prompt)})
        limits, origins = limits_for(project, shown)
        self.job = with_variables(job, self.env).model_copy(update={"limits": limits})
        self.ladder = Ladder(limits, may_restart=job.restart)
        self.folder = RunFolder.create(project)
        self._held = [try_lock(self.folder.life_lock)]
        self._cancelled: str | None = None
        self._lines_logged = 0
        judge = Judge(limits, wait_on=job.wait_on, blocked_on=job.blocked_on)
        self.recorder = Recorder(self.folder.trace_file, judge, self.redactor)
        self.record = RunRecord(
            run_id=self.folder.run_id,
            job=job.name,
            task=shown.task,
            agent=job.agent,
            tags=job.tags,
            started=datetime.now(UTC),
            limits=origins,
            request=self.redactor.event(request).model_dump(),
        )

    def take_turn(self) -> str | None:
        """Take the job's lock. If another run has it, say why this one is skipped."""
        names = {self.job.lock} | ({self.job.name} - {ADHOC})
        for name in sorted(filter(None, names)):
            digest = hashlib.sha256(name.encode()).hexdigest()[:16]
            if not (lock := try_lock(self.project.state / f"job-{digest}.lock")):
                return f"Another live run holds the lock `{name}`."
            self._held.append(lock)
        return None

    def cancel(self, reason: str) -> None:
        """Safe in a signal handler: it takes no lock."""
        self._cancelled = self._cancelled or reason

    @property
    def cancellation(self) -> str | None:
        if not self._cancelled and self.folder.cancel_file.exists():
            reason = self.folder.cancel_file.read_text(encoding="utf-8", errors="replace")
            self.cancel(one_line(reason) or "It was cancelled.")
        return self._cancelled

    def say(self, text: str, level: int = logging.INFO) -> None:
        """Show progress: in the terminal, in Prefect, and in the run's own log."""
        self._lines_logged += 1
        if self._lines_logged > _LOG_LINES and level <= logging.INFO:
            return
        line = one_line(self.redactor.text(text), 1500)
        logger.log(level, "%s", line)
        with contextlib.suppress(OSError), self.folder.log_file.open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now(self.project.zone):%H:%M:%S} {line}\n")

    def note(self, text: str) -> None:
        """Tell the user, now and in the morning, that something was missing or odd."""
        text = self.redactor.text(text)
        if text not in self.record.notes:
            self.record.notes.append(text)
            self.say(text, logging.WARNING)

    def escalate(
        self, step: Step, evidence: str, *, mode: str | None = None, tier: int | None = None
    ) -> None:
        numbered = step in ("intervene", "worked")
        entry = Escalation(
            run_id=self.record.run_id,
            job=self.job.name,
            step=step,
            attempt=len(self.record.interventions) if numbered else None,
            incident=self.ladder.incident or None,
            mode=mode,
            tier=tier,
            evidence=self.redactor.text(evidence),
        )
        log_escalation(self.project, entry)

    def save(self) -> None:
        self.record.tokens = self.recorder.tokens
        self.folder.save(self.record)

    def conclude(self, outcome: Outcome, reason: str) -> None:
        """Set the outcome. An ended run is final: a second call changes nothing."""
        record = self.record
        if record.outcome is not None:
            return
        record.outcome, record.reason = outcome, self.redactor.text(reason)
        record.ended, record.awake_s = datetime.now(UTC), round(self.recorder.now(), 1)
        if outcome is not Outcome.SKIPPED:
            record.verified = bool(record.verified) if self.job.check else None
            record.result = one_line(self.recorder.worklog.last_words, 2000)
        if gap := self.recorder.writer.gap:
            record.notes.append(gap)
        if outcome in (Outcome.BLOCKED, Outcome.FAILED):
            self.escalate("blocked" if outcome is Outcome.BLOCKED else "give_up", reason)
        self.save()
        self.say(f"The run is {outcome}. {reason}")

    @property
    def is_closed(self) -> bool:
        return not self._held

    def close(self) -> None:
        self.recorder.writer.close()
        self.folder.clear_state()
        while self._held:
            if lock := self._held.pop():
                lock.release()
