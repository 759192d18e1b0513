"""The live watchdog: asks the judge, and carries out what can be done within one session."""

import contextlib
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from yaoki.heartbeat import write_heartbeat
from yaoki.memory.matching.signatures import error_line
from yaoki.runs import attempts, handover
from yaoki.runs.check import changed_since
from yaoki.runs.run import Run
from yaoki.runs.session import Session
from yaoki.runs.store.record import Outcome
from yaoki.traces.events import Alive, Intervention, StopMode
from yaoki.util.text import duration
from yaoki.watch.clock import TICK_S
from yaoki.watch.judge import Pulse
from yaoki.watch.ladder import GiveUp, Recovery, refuse_restart
from yaoki.watch.verdicts import Blocked, Done, Stop, Verdict, Wait

_WITHHELD_KEPT = 100


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    reason: str


class Watchdog:
    def __init__(self, run: Run, session: Session) -> None:
        self.run = run
        self.decision: Recovery | Ending | None = None
        """What `watch` or `nudge` last came to."""
        self._session = session
        self._recorder = run.recorder
        self._progress = run.recorder.judge.progress
        self._pulse: Pulse | None = None
        self._resumed_with: str | None = None

    def watch(self, check: Callable[[], object]) -> Recovery | Ending:
        """Watch until the run ends or the ladder is needed. `check` runs the job's check."""
        while self.decision is None:
            self.decision = self._pause(self.run.job.limits.poll_s, self._has_news)
            if self.decision is None and (verdict := self._look()):
                self.decision = self._decide(verdict, check)
        return self.decision

    def nudge(self, recovery: Recovery) -> None:
        """Tier 1. Watching goes on after it, unless the run cannot."""
        self.decision = self._nudge(recovery.stop)

    def _nudge(self, stop: Stop) -> Ending | None:
        session = self._session
        failed_check = self.run.record.check_output if stop.mode is StopMode.UNFINISHED else ""
        with self._recorder.lock:
            note = handover.nudge(stop, self._recorder.worklog, failed_check)
        message = handover.to_same_session(note, self.run.job.prompt)
        event = Intervention(mode=stop.mode, tier=1, evidence=stop.evidence, message=message)
        with self._recorder.lock:  # so that the agent's answer is recorded after the nudge
            offered = session.is_running and session.spoke and session.adapter.offer_nudge(message)
            if offered:
                self._intervene(event.model_copy(update={"in_place": True}))
            results = self._recorder.judge.new_results
        if not offered:
            session.stop()
            self._intervene(event)
            return self._carry_on(note, stop.evidence)
        ending = self._pause(self.run.job.limits.nudge_s, self._nudge_is_settled)
        got_going = session.exit_code == 0 or self._recorder.judge.new_results > results
        if taken := session.adapter.nudge_taken():
            self._recorder.record(Alive(sign="nudged"))
        if ending or taken or got_going:
            return ending
        self.run.say("The nudge was not read, so the command starts again.")
        session.stop()
        return self._carry_on(note, stop.evidence)

    def _intervene(self, event: Intervention) -> None:
        self._recorder.record(event)
        self._progress = self._recorder.judge.progress

    def _look(self) -> Verdict | None:
        self._recorder.news.clear()
        with self._recorder.lock:
            judge, now = self._recorder.judge, self._recorder.now()
            verdict, progress, pulse = judge.verdict(now), judge.progress, judge.pulse
        if progress > self._progress:
            self._progress, self._resumed_with = progress, None
            attempts.credit_attempt(self.run)
        self.run.ladder.note_progress(progress, now)
        if pulse != self._pulse:
            self._pulse = pulse
            self._write_heartbeat(pulse)
        return verdict

    def _decide(self, verdict: Verdict, check: Callable[[], object]) -> Recovery | Ending | None:
        if isinstance(verdict, Done):
            if not (shortfall := self._shortfall(check)):
                return self._success()
            verdict = shortfall
        if ending := self._forced_ending():
            return ending
        if self.run.job.watch_only:
            return self._only_report(verdict)
        if isinstance(verdict, Blocked):
            return Ending(Outcome.BLOCKED, verdict.evidence)
        if isinstance(verdict, Wait):
            return self._wait_out(verdict)
        if verdict.may_be_done and self.run.job.check:
            return self._check_first(verdict, check)
        return self._climb(verdict)

    def _check_first(self, stop: Stop, check: Callable[[], object]) -> Recovery | Ending | None:
        check()
        if self.run.record.verified:
            return self._success()
        latest = self._look()  # the call may have ended while the check ran
        still_stalled = isinstance(latest, Stop) and latest.may_be_done
        return self._forced_ending() or (self._climb(stop) if still_stalled else None)

    def _climb(self, verdict: Stop) -> Recovery | Ending | None:
        if verdict.mode is StopMode.SESSION_DEAD and self._resumed_with and not self._session.spoke:
            # It would not resume. That is the same tier, carried on in a new session.
            note, self._resumed_with = self._resumed_with, None
            self._session.stop()
            return self._start_afresh(note, verdict.evidence)
        step = self.run.ladder.climb(verdict)
        if isinstance(step, GiveUp):
            return self._failure(step, verdict.mode)
        attempts.begin_attempt(self.run, step)
        return step

    def _failure(self, given_up: GiveUp, mode: str | None) -> Ending:
        """An exit status alone tells nothing to the person who is woken by it."""
        with self._recorder.lock:
            printed = "\n".join(self._recorder.worklog.printed)
        error = error_line(printed) if mode == StopMode.SESSION_DEAD else ""
        told = f" It printed: {error}" if error not in given_up.reason else ""
        return Ending(Outcome.FAILED, given_up.reason + told)

    def _shortfall(self, check: Callable[[], object]) -> Stop | Wait | None:
        run = self.run
        if run.job.check:
            check()
        with self._recorder.lock:
            if not self._recorder.judge.unfinished(changed_files=False):
                return None
        began = run.record.started.timestamp()
        changed = changed_since(run.job.workspace, began, ignoring=run.project.home)
        with self._recorder.lock:
            return self._recorder.judge.unfinished(changed_files=changed)

    def _success(self) -> Ending:
        attempts.credit_attempt(self.run)
        outcome = Outcome.RECOVERED if self.run.record.interventions else Outcome.COMPLETED
        checked = (
            "The check passed." if self.run.job.check else "The job has no check to confirm it."
        )
        return Ending(outcome, checked)

    def _only_report(self, verdict: Stop | Wait | Blocked) -> Ending | None:
        if not isinstance(verdict, Stop):
            self.run.note(f"Watching only; yaoki would wait or end the run. {verdict.evidence}")
        elif len(self.run.record.withheld) < _WITHHELD_KEPT:
            step = self.run.ladder.climb(verdict)
            attempts.withhold_attempt(self.run, verdict, getattr(step, "tier", 0))
        if self._session.is_running and getattr(verdict, "mode", None) is not StopMode.UNFINISHED:
            with self._recorder.lock:  # for the judge alone: the trace shows what really happened
                self._recorder.judge.overlook(verdict, self._recorder.now())
            return None
        outcome = Outcome.FAILED if isinstance(verdict, Stop) else Outcome.BLOCKED
        return Ending(outcome, verdict.evidence)

    def _wait_out(self, outage: Wait) -> Ending | None:
        session, waited = self._session, Intervention(mode="waiting", evidence=outage.evidence)
        if session.is_running and not (self.run.job.restart or session.adapter.resumes):
            # Stopping it would be final, so it runs through the outage.
            self._intervene(waited.model_copy(update={"in_place": True}))
            return None
        seconds = self.run.ladder.wait(outage, self._recorder.now())
        if isinstance(seconds, Blocked):
            return Ending(Outcome.BLOCKED, seconds.evidence)
        self.run.escalate("wait", f"{outage.evidence} Waiting {duration(seconds)}.")
        self.run.say(f"{outage.evidence} Waiting {duration(seconds)}.", logging.WARNING)
        session.stop()
        if ending := self._pause(seconds):
            return ending
        self._intervene(waited)
        return self._carry_on(handover.after_wait(seconds, self._recorder.worklog), outage.evidence)

    def _carry_on(self, note: str, evidence: str) -> Ending | None:
        if self._session.resume(handover.to_same_session(note, self.run.job.prompt)):
            self._resumed_with = note
            return None
        return self._start_afresh(note, evidence)

    def _start_afresh(self, note: str, evidence: str) -> Ending | None:
        if not self.run.job.restart:
            mode = next((step.mode for step in reversed(self.run.record.interventions)), None)
            return self._failure(refuse_restart(evidence), mode)
        self._session.start_afresh(note)
        return None

    def _pause(self, seconds: float, until: Callable[[], bool] = bool) -> Ending | None:
        """Let time pass, in steps short enough to keep the clock awake and to notice a cancel."""
        deadline = self._recorder.now() + seconds
        while not (ending := self._forced_ending()) and not until():
            if (left := deadline - self._recorder.now()) <= 0:
                break
            if self._recorder.news.wait(min(left, TICK_S)) and not until():
                self._recorder.news.clear()
        return ending

    def _forced_ending(self) -> Ending | None:
        if reason := self.run.cancellation:
            return Ending(Outcome.CANCELLED, reason)
        spent = self.run.ladder.exhausted(self._recorder.now(), self._recorder.tokens)
        return Ending(Outcome.FAILED, spent.reason) if spent else None

    def _has_news(self) -> bool:
        return self._recorder.news.is_set()

    def _nudge_is_settled(self) -> bool:
        return self._session.adapter.nudge_taken() or not self._session.is_running

    def _write_heartbeat(self, pulse: Pulse) -> None:
        folders = [self.run.folder.path]
        if self._session.adapter.prints_events:  # a command writes its own
            pulse = replace(pulse, session_id=self._session.adapter.session_id)
            folders.append(self.run.folder.state_dir)
        for folder in folders:
            with contextlib.suppress(OSError):
                write_heartbeat(folder, **asdict(pulse))
