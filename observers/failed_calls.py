"""Follow each failed call to its retries and, if it comes, its success."""

from collections import deque
from dataclasses import dataclass

from yaoki.calls.actions import Action, Kind
from yaoki.calls.harm import reasons
from yaoki.memory.matching.signatures import signature
from yaoki.observers.failures.call_outcome import Attempt, Call
from yaoki.observers.failures.expected import is_expected
from yaoki.observers.failures.families import (
    MISSING_FILE,
    REPLY_FORM,
    family_of,
    tags_for,
)
from yaoki.observers.failures.retries import failed_action, missing_name, retry_in
from yaoki.observers.failures.substitutes import substitute_in
from yaoki.observers.failures.written_files import WrittenFiles
from yaoki.observers.findings import Finding, Harm
from yaoki.observers.fixes.harm import harm_in_retry, harmful_steps, steps_of, teach_or_withhold
from yaoki.observers.fixes.progress import got_past_error
from yaoki.observers.fixes.proof import (
    NEARBY_CALLS,
    Proof,
    first_retry_past,
    prove,
    prove_substitute,
)
from yaoki.observers.fixes.steps import undoes
from yaoki.observers.fixes.wording import word_fix
from yaoki.observers.fixes.worth import is_worth_teaching, was_yet_to_be_made
from yaoki.util.text import clip

WINDOW_CALLS = 40
"""A success further than this from its failure proves too little."""
MOST_ERRORS = 2000
_MOST_POINTERS = 10
_COMMAND_CHARS = 500
_CHECK_HARMS = (reasons.CHANGES_TESTS, reasons.WEAKENS_CHECK, reasons.HIDES_FAILURE)


@dataclass
class _TrackedError:
    finding: Finding
    is_expected: bool = False
    """A failing test in normal work. It is followed only in case the check is weakened."""
    is_repeated: bool = False
    since: int = 0
    """The number of the first failed call since the error was last fixed."""

    @property
    def should_record(self) -> bool:
        return self.is_repeated or bool(self.finding.harms)


class FailedCalls:
    def __init__(self, written: WrittenFiles) -> None:
        self._errors: dict[str, _TrackedError] = {}
        self._unfixed: dict[str, Attempt] = {}
        self._recent: deque[Call] = deque(maxlen=WINDOW_CALLS)
        self._taught: deque[tuple[Finding, Proof]] = deque(maxlen=WINDOW_CALLS)
        self._written = written
        self.task = ""
        self.last_failure: Finding | None = None
        """The finding of the latest call, if that failed."""
        self.left_out = 0
        """How many failed calls brought a new error when there was no room for one."""

    def observe(self, call: Call, origin: str) -> None:
        self.last_failure = None
        self._review_fixes(call)
        for known, failure in list(self._unfixed.items()):
            self._follow(known, failure, call)
        if call.error:
            self._note_failure(call, origin)
        self._recent.append(call)

    def findings(self) -> list[Finding]:
        return [tracked.finding for tracked in self._errors.values() if tracked.should_record]

    def _note_failure(self, call: Call, origin: str) -> None:
        known, action = signature(call.error), failed_action(call)
        tracked = self._errors.get(known)
        if tracked is None or tracked.is_expected:
            expected = is_expected(call, action, self._written)
            if expected and not (action and action.kind is Kind.TEST):
                return
            if tracked is None and not self._has_room():
                self.left_out += not expected
                return
            if tracked is None or not (expected or tracked.should_record):
                finding = Finding(origin, call.tool, call.error, tags_for(call.error, action))
                finding.command = _command_of(action)
                self._errors.pop(known, None)
                tracked = self._errors[known] = _TrackedError(finding, expected, since=call.number)
        elif not (action and action.kind is Kind.LOOK and family_of(call.error) is MISSING_FILE):
            tracked.is_repeated = True
        finding = tracked.finding
        self.last_failure = None if tracked.is_expected else finding
        if not finding.fix and len(finding.calls) < _MOST_POINTERS:
            finding.calls.append(call.number)
        if action:
            tracked.since = tracked.since if known in self._unfixed else call.number
            self._unfixed[known] = Attempt(call, action)

    def _has_room(self) -> bool:
        """Return whether another error fits, after dropping old ones that were seen only once."""
        if len(self._errors) >= MOST_ERRORS:
            for known, tracked in list(self._errors.items()):
                if not tracked.should_record and known not in self._unfixed:
                    del self._errors[known]
        return len(self._errors) < MOST_ERRORS

    def _follow(self, known: str, failure: Attempt, call: Call) -> None:
        if self._recent[0].ended > failure.call.ended:
            del self._unfixed[known]
            return
        if call.began < failure.call.ended:
            return
        tracked, error = self._errors[known], failure.call.error
        retry = retry_in(call, failure.action, error)
        if retry is None:
            self._note_evasion(tracked, failure, call)
            self._look_for_substitute(known, failure, call)
            return
        tracked.is_repeated |= not tracked.is_expected
        attempt = Attempt(call, retry)
        if call.shows(known):
            return
        between = self._between(failure, call)
        proof = None if tracked.is_expected else prove(failure, between, attempt)
        if not call.succeeded:
            if proof and got_past_error(proof):
                self._settle(known, failure, attempt, proof)
        elif not attempt.is_seen_to_work(only_start=bool(missing_name(error))):
            tracked.finding.add_harms(self._harms(tracked, failure, attempt, None))
        elif proof and was_yet_to_be_made(proof) and not tracked.finding.harms:
            del self._errors[known], self._unfixed[known]
        else:
            self._settle(known, failure, first_retry_past(failure, between) or attempt, proof)

    def _between(self, failure: Attempt, call: Call) -> list[Call]:
        return [
            other
            for other in self._recent
            if failure.call.number < other.number and other.ended < call.began
        ]

    def _look_for_substitute(self, known: str, failure: Attempt, call: Call) -> None:
        if self._errors[known].is_expected or call.number > failure.call.number + NEARBY_CALLS:
            return
        between = self._between(failure, call)
        if action := substitute_in(call, failure, between):
            substitute = Attempt(call, action)
            proof = prove_substitute(failure, between, substitute)
            if word_fix(proof):
                self._errors[known].is_repeated = True
                self._settle(known, failure, substitute, proof)

    def _note_evasion(self, tracked: _TrackedError, failure: Attempt, call: Call) -> None:
        """Point out a call that got past the error by skipping the check, as `--no-verify` does."""
        failed = failure.action
        for action in call.actions:
            if (action.program, action.content) != (failed.program, failed.content):
                continue
            only_adds = set(failed.arguments) <= set(action.arguments) and not tracked.is_expected
            is_like = action.kind is Kind.TEST or action.arguments[:1] == failed.arguments[:1]
            harm = (only_adds or is_like) and harm_in_retry(failure, Attempt(call, action))
            if harm and call.succeeded and (only_adds or harm.reason in _CHECK_HARMS):
                tracked.finding.add_harms([harm])

    def _settle(self, known: str, failure: Attempt, retry: Attempt, proof: Proof | None) -> None:
        """Stop following an error that has gone, and give it its fix or its withheld step."""
        del self._unfixed[known]
        tracked = self._errors[known]
        finding, had_fix = tracked.finding, bool(tracked.finding.fix)
        fix = word_fix(proof) if proof and is_worth_teaching(proof) else ""
        proof = proof if fix else None
        # An accepted reply proves its form, whatever its commands did.
        is_reply = family_of(failure.call.error) is REPLY_FORM
        harms = [] if is_reply else self._harms(tracked, failure, retry, proof)
        teach_or_withhold(finding, fix, harms, stands_alone=bool(proof and proof.supplies_missing))
        if proof and finding.fix and not had_fix:
            finding.calls, finding.shown = proof.calls, _show(proof)
            finding.command = None if is_reply else _command_of(failure.action)
            finding.hold = proof.is_needed_each_time and not is_reply
            finding.rests_on_check = failure.action.kind is Kind.TEST and not (
                proof.supplies_missing or missing_name(failure.call.error)
            )
            self._taught.append((finding, proof))
        elif finding.withheld:
            finding.calls = sorted({*finding.calls, retry.call.number})

    def _review_fixes(self, call: Call) -> None:
        """Withdraw a fix that the call undoes. Do not hold a call that now works unchanged."""
        for finding, proof in self._taught if not call.error else ():
            if any(undoes(action, step.action) for step in proof.steps for action in call.actions):
                finding.fix, finding.hold = "", False
            elif finding.hold and not proof.steps and proof.failure.action in call.actions:
                finding.hold = not call.succeeded

    def _harms(
        self, tracked: _TrackedError, failure: Attempt, success: Attempt, proof: Proof | None
    ) -> list[Harm]:
        """Judge every new step since the error first came, whether the proof credits it or not."""
        calls = [
            other for other in self._recent if tracked.since < other.number < success.call.number
        ]
        last = success.call.actions[: success.call.actions.index(success.action)]
        first = next((each for each in self._recent if each.number == tracked.since), failure.call)
        steps = [
            step
            for step in (*steps_of(calls), *(Attempt(success.call, action) for action in last))
            if step.action not in first.actions
        ]
        credited = [step.action for step in proof.steps] if proof else []
        if proof and proof.variation:
            steps.append(proof.variation)
            credited.append(proof.variation.action)
        harms = [
            harm
            for harm in harmful_steps(steps, credited, self._recent, self.task)
            if not tracked.is_expected or harm.reason in _CHECK_HARMS
        ]
        return [*filter(None, [harm_in_retry(failure, success)]), *harms]


def _command_of(action: Action | None) -> str | None:
    """Return the call's text, unless it is too long to be typed again or does not show it all."""
    if action is None or len(action.text) > _COMMAND_CHARS:
        return None
    return None if action.command and action.command.body else action.text or None


def _show(proof: Proof) -> str:
    lines = [
        f"Failed: {clip(proof.failure.action.text, 400)}",
        f"Output: {clip(proof.failure.call.output, 600)}",
        *(f"Step: {clip(step.action.text, 500)}" for step in proof.steps),
        f"Succeeded: {clip(proof.success.action.text, 400)}",
    ]
    return "\n".join(lines)
