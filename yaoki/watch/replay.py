"""The watchdog's verdicts over a recorded run, as watch-only mode would have reported them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from yaoki.traces.events import ApiError, Event, Exit, Intervention
from yaoki.watch.judge import Judge
from yaoki.watch.verdicts import Blocked, Done, Stop, Verdict, Wait

_SIGNS_OF_WORK = ("model", "tool_start", "tool_end", "beat", "output", "compaction", "check")
_FRESH_STARTS = ("start", "intervention")


@dataclass(frozen=True)
class Finding:
    mode: str
    call: int
    """The number of calls started so far."""
    at_s: float | None
    evidence: str


@dataclass
class Report:
    calls: int = 0
    failed_calls: int = 0
    interventions: list[Finding] = field(default_factory=list)
    outages: list[Finding] = field(default_factory=list)
    """Waits and blocks, which are not for the ladder."""


def replay_events(events: Iterable[Event], judge: Judge) -> Report:
    replay = _Replay(judge)
    for event in events:
        replay.step(event)
    replay.finish()
    return replay.report


def _carries_on(event: Event) -> bool:
    if event.type == "end":
        return event.ok is not False
    return event.type in _SIGNS_OF_WORK + _FRESH_STARTS


class _Replay:
    def __init__(self, judge: Judge) -> None:
        self.report = Report()
        self._judge = judge
        self._now = 0.0
        self._last: Event | None = None
        self._reported: str | None = None
        """The mode of a verdict after which the agent has not worked yet. One is enough."""
        self._claims_done = False
        self._may_be_done = False

    def step(self, event: Event) -> None:
        if event.t is not None:
            if not self._reported and event.type != "start":
                self._judge_gap(until=event.t)
            self._now = event.t
        if event.type in _FRESH_STARTS and event.lane is None:
            self._judge_claim()
        self.report.calls += event.type == "tool_start"
        self.report.failed_calls += event.type == "tool_end" and event.failed
        self._last = event
        if self._reported:
            if event.type == "check" and self._may_be_done:
                self._may_be_done = False
                if event.ok:
                    self.report.interventions.pop()
                return
            if not _carries_on(event):
                return
            self._judge.observe(Intervention(t=event.t, mode=self._reported))
            self._reported = None
        self._judge.observe(event)
        if event.lane is None and event.type in ("end", "exit", "check", "model", "tool_start"):
            self._claims_done = event.type in ("end", "exit", "check")
        if event.type == "check":
            self._judge_claim()
        else:
            self._note(self._judge.verdict(self._now), event.t)

    def finish(self) -> None:
        """A trace may stop before its process did. A last error was then the end of it."""
        last = self._last
        if isinstance(last, ApiError) and last.kind == "context":
            self.step(Exit(t=last.t, code=1))
        else:
            self._judge_claim()

    def _judge_gap(self, until: float) -> None:
        """Find the moment in a gap between two events at which a verdict fell due."""
        early, late = self._now, until
        if self._last is None or self._last.t is None or late <= early:
            return
        at_the_end = self._judge.verdict(late)
        if isinstance(at_the_end, Done | None):
            return
        for _ in range(48):
            middle = early / 2 + late / 2
            early, late = (early, middle) if self._judge.verdict(middle) else (middle, late)
        first = self._judge.verdict(late)
        # For the same mode, the later evidence is the more useful: it has the gap's full length.
        is_same = (
            isinstance(first, Stop)
            and isinstance(at_the_end, Stop)
            and first.mode == at_the_end.mode
        )
        self._note(at_the_end if is_same else first, round(late, 3))

    def _judge_claim(self) -> None:
        if self._claims_done and not self._reported and self._last:
            self._note(self._judge.unfinished(changed_files=False), self._last.t)
        self._claims_done = False

    def _note(self, verdict: Verdict | None, at_s: float | None) -> None:
        match verdict:
            case Stop():
                findings, self._reported = self.report.interventions, verdict.mode.value
            case Wait():
                findings, self._reported = self.report.outages, "waiting"
            case Blocked():
                findings, self._reported = self.report.outages, "blocked"
            case _:
                return
        self._may_be_done = isinstance(verdict, Stop) and verdict.may_be_done
        findings.append(Finding(self._reported, self.report.calls, at_s, verdict.evidence))
