"""Find failures of a whole session: the watchdog's interventions, and errors that ended it."""

import re
from collections import Counter, deque
from dataclasses import dataclass, field

from yaoki.calls.actions import Action, Kind
from yaoki.memory.matching.error_lines import Strength, ranked_lines
from yaoki.memory.matching.signatures import error_line, signature
from yaoki.observers.failed_calls import MOST_ERRORS
from yaoki.observers.failures.call_outcome import Call
from yaoki.observers.failures.families import INPUT, family_of, tags_for
from yaoki.observers.findings import Finding
from yaoki.observers.fixes.harm import harmful_steps, steps_of, teach_or_withhold
from yaoki.observers.fixes.wording import quoted, sentence, word_step
from yaoki.traces.events import ApiError, Check, End, Intervention, StopMode

_TIERS = {1: "a nudge", 2: "a context reset", 3: "a clean session"}
_STEPS_QUOTED = 2
_LOOP_CALLS = 8
_MOST_CALLS_JUDGED = 200
_REFUSALS = ("auth", "billing", "no_model", "refused")
# What an interpreter or a shell says when the job's own program is not there.
_CANNOT_START = re.compile(
    r"(?m)^\S+: (?:can't open file|No module named|(?:\d+: )?(?:cannot|Can't) open )"
    r"|^\S*(?:sh|env): (?:(?:line )?1: )?(?:exec: )?[^:\n]+: (?:No such file|(?:command )?not found"
    r"|Permission denied)|bad interpreter|Can't open perl script|^ruby: No such file"
    r"|Cannot find module '/[^\n]*\n(?!Require stack)|Unable to access jarfile"
)
_TAIL_CHARS = 8000


@dataclass
class _Incident:
    finding: Finding
    tier: int
    progress: int
    """The run's count of new successes when the watchdog last stepped in."""
    stuck_on: set[str]
    awaits_check: bool
    steps: list[tuple[int, Action]] = field(default_factory=list)
    calls: deque[Call] = field(default_factory=lambda: deque(maxlen=_MOST_CALLS_JUDGED))
    """The calls that may account for the recovery."""
    is_restart: bool = False


class Incidents:
    def __init__(self) -> None:
        self._findings: dict[str, Finding] = {}
        self._open: _Incident | None = None
        self._recent: deque[Call] = deque(maxlen=_LOOP_CALLS)
        self._check: Check | None = None
        self._seen_before: list[Call] = []
        self._sightings: Counter[str] = Counter()
        self.task = ""
        self.left_out = 0

    def note_start(self, progress: int) -> None:
        """A session that starts before any progress was restarted, not nudged."""
        if self._open and progress <= self._open.progress:
            self._open.is_restart = True

    def note_call(self, call: Call) -> None:
        self._recent.append(call)
        if (incident := self._open) and (
            incident.awaits_check or len(incident.steps) < _LOOP_CALLS
        ):
            incident.calls.append(call)
        if incident and call.succeeded:
            action = main_action(call.actions)
            is_new = (
                action and action.text not in incident.stuck_on and action.kind is not Kind.IDLE
            )
            if action and is_new and len(incident.steps) < _LOOP_CALLS:
                incident.steps.append((call.number, action))

    def note_check(self, check: Check) -> None:
        self._check = check

    def note_intervention(
        self, event: Intervention, hanging: Action | None, progress: int, calls: int, origin: str
    ) -> None:
        """Open an incident. `hanging` is the open call, and `calls` the number started so far."""
        # A full context goes to tier 2 at once, whatever came before it.
        first_tier = 2 if event.mode == StopMode.CONTEXT_BLOAT else 1
        if self._open and event.tier > max(self._open.tier, first_tier):
            self._open = None  # a higher tier follows, so that tier did not fix it
        self.close(progress, again=event.mode)
        stuck = hanging if event.mode != StopMode.LOOPING else self._most_repeated()
        failed_check = self._check if self._check and self._check.ok is False else None
        error = _describe(event.mode, stuck, failed_check)
        finding = Finding(origin, "watchdog", error, ["watchdog", event.mode], mode=event.mode)
        finding.calls = [calls] if calls else []
        if len(self._findings) < MOST_ERRORS:
            finding = self._findings.setdefault(signature(error), finding)
        self.left_out += signature(error) not in self._findings
        self._sightings.update({signature(error)} & self._findings.keys())
        self._seen_before = list(self._recent)
        awaits_check = event.mode == StopMode.UNFINISHED and failed_check is not None
        stuck_on = {stuck.text} if stuck else set()
        self._open = _Incident(finding, event.tier, progress, stuck_on, awaits_check)
        self._check = None

    def discount(self, *, unless_fixed: bool) -> None:
        """Take back the open incident, because its cause lay outside the agent's work."""
        if self._open:
            self._sightings[signature(self._open.finding.error)] -= 1
        if not unless_fixed:
            self._open = None

    def close(self, progress: int, *, again: str = "") -> None:
        """Judge the open incident, as the run ends or stops `again` in some mode."""
        incident, self._open = self._open, None
        if incident is None or progress <= incident.progress:
            return
        if incident.awaits_check and not (self._check and self._check.ok):
            return
        if again == incident.finding.mode and again in (StopMode.LOOPING, StopMode.UNFINISHED):
            return  # a new result or two, and then the same trouble
        changes = [step for step in incident.steps if step[1].kind is not Kind.LOOK]
        steps = (changes or incident.steps)[:_STEPS_QUOTED]
        if incident.finding.mode == StopMode.STALLED and not incident.stuck_on:
            steps = []  # the model was silent, and the task's next step did not fix that
        last_quoted = steps[-1][0] if steps else 0
        calls = [c for c in incident.calls if incident.awaits_check or c.number <= last_quoted]
        credited, seen = [action for _, action in steps], [*self._seen_before, *calls]
        harms = list(harmful_steps(steps_of(calls), credited, seen, self.task))
        finding, had_fix = incident.finding, bool(incident.finding.fix)
        teach_or_withhold(finding, _word_recovery(incident, credited), harms)
        if not had_fix:
            finding.tier, finding.rests_on_check = incident.tier, incident.awaits_check
            finding.calls = sorted({*finding.calls, *(number for number, _ in steps)})

    def findings(self) -> list[Finding]:
        return [
            finding
            for known, finding in self._findings.items()
            if self._sightings[known] > 0 or finding.fix or finding.harms
        ]

    def _most_repeated(self) -> Action | None:
        actions = [action for call in self._recent if (action := main_action(call.actions))]
        times = Counter(action.text for action in actions)
        # Ties go by text, so that a cycle has one name wherever it was cut.
        return max(actions, key=lambda action: (times[action.text], action.text), default=None)


def _word_recovery(incident: _Incident, steps: list[Action]) -> str:
    is_restart = incident.is_restart and incident.tier == 1
    what = "a restart" if is_restart else _TIERS.get(incident.tier, "a restart")
    outcome = f"{what} (tier {incident.tier}) got the agent going again"
    done = ", then ".join(map(word_step, steps))
    return sentence([f"{outcome}; the way forward was to {done}" if done else outcome])


def main_action(actions: tuple[Action, ...]) -> Action | None:
    working = [action for action in actions if action.kind not in (Kind.SETUP, Kind.LOOK)]
    rest = [action for action in actions if action.kind is not Kind.SETUP]
    return next(iter(working or rest or actions), None)


def _describe_failed_check(check: Check) -> str:
    reason = error_line(check.output)
    return error_line(f"unfinished: the job's check failed{': ' if reason else ''}{reason}")


def _describe(mode: str, stuck: Action | None, failed_check: Check | None) -> str:
    """Word the incident without counts or times, so that it matches when it happens again."""
    call = quoted(stuck.text, 100) if stuck else ""
    match mode:
        case StopMode.STALLED:
            return f"stalled: {call} did not return" if call else "stalled: the agent went silent"
        case StopMode.LOOPING:
            return f"looping: {call or 'the same steps'} brought no new result"
        case StopMode.SESSION_DEAD:
            return f"session_dead: the agent stopped early{f' during {call}' if call else ''}"
        case StopMode.CONTEXT_BLOAT:
            return "context_bloat: the context window filled up"
        case StopMode.UNFINISHED if failed_check:
            return _describe_failed_check(failed_check)
        case StopMode.UNFINISHED:
            return "unfinished: the agent stopped before the work was done"
    return f"{mode or 'stopped'}: the watchdog stepped in"


@dataclass
class SessionEnd:
    """Holds a session's last output and status. Any further work replaces it."""

    printed: str = ""
    last_failure: Finding | None = None
    api_error: ApiError | None = None
    claim: End | None = None
    exit_code: int | None = None
    check: Check | None = None

    def note_output(self, text: str) -> None:
        self.printed = f"{self.printed}\n{text}"[-_TAIL_CHARS:]

    @property
    def is_refused(self) -> bool:
        """Whether the model's provider refused for good. An agent may repeat that as a reply."""
        return self.api_error is not None and self.api_error.kind in _REFUSALS

    def is_outside_cause(self, has_worked: bool) -> bool:
        """Return whether a model call failed, or the job's program could not start at all."""
        if self.api_error:
            return self.api_error.kind != "context"
        return bool(self.exit_code and not has_worked and _CANNOT_START.search(self.printed))

    def finding(self, agent: str, origin: str, *, is_last: bool) -> Finding | None:
        if self.check and self.check.ok:
            return None
        if self.api_error:
            return None  # a full context is recorded as the watchdog's incident
        gave_up = bool(self.exit_code) or (self.claim is not None and self.claim.ok is False)
        if failure := self.last_failure:
            is_cut_short = is_last and self.claim is None and self.exit_code is None
            if gave_up or is_cut_short or family_of(failure.error) is INPUT:
                return failure
        if gave_up and (error := self._final_error(agent, is_last)):
            return Finding(origin, agent, error, [*tags_for(error), "stopped"])
        if is_last and self.check and self.check.ok is False:
            error = _describe_failed_check(self.check)
            return Finding(origin, "check", error, [*tags_for(error), "stopped"])
        return None

    def _final_error(self, agent: str, is_last: bool) -> str:
        claim = self.claim.text if self.claim and self.claim.ok is False else ""
        for text in (self.printed, claim):
            if (lines := ranked_lines(text)) and lines[0].strength > Strength.TEXT:
                return error_line(text)
        if not is_last:
            return ""  # the watchdog's incident says as much
        status = f"{agent} exited with status {self.exit_code}" if self.exit_code else ""
        return error_line(claim) or error_line(self.printed) or status
