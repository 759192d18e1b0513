"""Follow each failed call to its retries and, if it comes, its success."""

from collections import deque
from dataclasses import dataclass, replace

from yaoki.calls.actions import Kind
from yaoki.calls.shell import base_name
from yaoki.memory.matching.signatures import signature
from yaoki.observers.failures.calls import Attempt, Call
from yaoki.observers.failures.expected import is_expected
from yaoki.observers.failures.families import MISSING_FILE, family_of, tags_for
from yaoki.observers.failures.retries import failed_action, missing_name, retry_in
from yaoki.observers.failures.written_files import WrittenFiles
from yaoki.observers.findings import Finding
from yaoki.observers.fixes.proof import Proof, prove
from yaoki.observers.fixes.wording import word_fix
from yaoki.util.text import clip

WINDOW_CALLS = 40
"""A success further than this from its failure proves too little."""
MOST_ERRORS = 2000
_MOST_POINTERS = 10


@dataclass
class _TrackedError:
    finding: Finding
    should_record: bool = False


class FailedCalls:
    def __init__(self) -> None:
        self._errors: dict[str, _TrackedError] = {}
        self._unfixed: dict[str, Attempt] = {}
        self._recent: deque[Call] = deque(maxlen=WINDOW_CALLS)
        self._written = WrittenFiles()
        self.last_failure: Finding | None = None
        """The finding of the latest call, if that failed."""

    def observe(self, call: Call, origin: str) -> None:
        self.last_failure = None
        if call.ok is not False or any(action.command for action in call.actions):
            call = replace(call, actions=tuple(map(self._written.note, call.actions)))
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
        if tracked is None:
            if is_expected(call, action, self._written) or not self._has_room():
                return
            tags = tags_for(call.error, action)
            tracked = self._errors[known] = _TrackedError(
                Finding(origin, call.tool, call.error, tags)
            )
        elif not (action and action.kind is Kind.LOOK and family_of(call.error) is MISSING_FILE):
            tracked.should_record = True
        self.last_failure = finding = tracked.finding
        if not finding.fix and len(finding.calls) < _MOST_POINTERS:
            finding.calls.append(call.number)
        if action:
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
        retry = retry_in(call, failure.action, failure.call.error)
        if retry is None or call.began < failure.call.ended:
            return
        tracked = self._errors[known]
        tracked.should_record = True
        if not call.succeeded or call.shows(known):
            return
        del self._unfixed[known]
        between = [
            other
            for other in self._recent
            if failure.call.number < other.number and other.ended < call.began
        ]
        proof = prove(failure, between, Attempt(call, retry))
        if proof and _was_yet_to_be_written(proof):
            del self._errors[known]
        elif proof and not tracked.finding.fix:
            tracked.finding.fix, tracked.finding.calls = word_fix(proof), proof.calls
            tracked.finding.shown = _show(proof)


def _was_yet_to_be_written(proof: Proof) -> bool:
    """Detect a test or script that failed only because its code was not written yet."""
    error, failed = proof.failure.call.error, proof.failure.action
    edits = [step.action for step in proof.steps if step.action.kind is Kind.EDIT]
    made = {base_name(name) for edit in edits for name in edit.files}
    if family_of(error) is MISSING_FILE and failed.kind is not Kind.LOOK:
        scripts = {
            failed.program,
            *map(base_name, failed.arguments if failed.kind is Kind.TEST else ()),
        }
        return any(name in error for name in made & scripts)
    return failed.kind is Kind.TEST and f"{missing_name(error).rpartition('.')[2]}.py" in made


def _show(proof: Proof) -> str:
    lines = [
        f"Failed: {clip(proof.failure.action.text, 400)}",
        f"Output: {clip(proof.failure.call.output, 600)}",
        *(f"Step: {clip(step.action.text, 500)}" for step in proof.steps),
        f"Succeeded: {clip(proof.success.action.text, 400)}",
    ]
    return "\n".join(lines)
