"""Following each failing call to its retries and, if it comes, its success."""

from collections import deque
from dataclasses import dataclass, replace

from yaoki.calls.actions import Kind
from yaoki.calls.shell import base_name
from yaoki.memory.matching.signatures import signature
from yaoki.observers.calls import Attempt, Call
from yaoki.observers.causes import MISSING_FILE, cause_of
from yaoki.observers.evidence import Proof, prove
from yaoki.observers.findings import Finding
from yaoki.observers.intent import culprit, missing_name, retry_in
from yaoki.observers.ordinary import is_ordinary
from yaoki.observers.remedies import word_fix
from yaoki.observers.rewrites import WrittenFiles
from yaoki.observers.tags import tags_for
from yaoki.util.text import clip

WINDOW_CALLS = 40
"""A success further than this from its failure proves too little."""
MOST_ERRORS = 2000
_MOST_POINTERS = 10


@dataclass
class _Episode:
    finding: Finding
    is_lesson: bool = False


class Episodes:
    def __init__(self) -> None:
        self._episodes: dict[str, _Episode] = {}
        self._unmended: dict[str, Attempt] = {}
        self._recent: deque[Call] = deque(maxlen=WINDOW_CALLS)
        self._written = WrittenFiles()
        self.last_failure: Finding | None = None
        """The finding of the latest call, if that failed."""

    def observe(self, call: Call, origin: str) -> None:
        self.last_failure = None
        if call.ok is not False or any(action.command for action in call.actions):
            call = replace(call, actions=tuple(map(self._written.note, call.actions)))
        for known, failure in list(self._unmended.items()):
            self._follow(known, failure, call)
        if call.error:
            self._note_failure(call, origin)
        self._recent.append(call)

    def findings(self) -> list[Finding]:
        return [episode.finding for episode in self._episodes.values() if episode.is_lesson]

    def _note_failure(self, call: Call, origin: str) -> None:
        known, action = signature(call.error), culprit(call)
        episode = self._episodes.get(known)
        if episode is None:
            if is_ordinary(call, action, self._written) or not self._has_room():
                return
            tags = tags_for(call.error, action)
            episode = self._episodes[known] = _Episode(Finding(origin, call.tool, call.error, tags))
        elif not (action and action.kind is Kind.LOOK and cause_of(call.error) is MISSING_FILE):
            episode.is_lesson = True
        self.last_failure = finding = episode.finding
        if not finding.fix and len(finding.calls) < _MOST_POINTERS:
            finding.calls.append(call.number)
        if action:
            self._unmended[known] = Attempt(call, action)

    def _has_room(self) -> bool:
        """Errors that were seen once, long ago, make way for new ones."""
        if len(self._episodes) >= MOST_ERRORS:
            for known, episode in list(self._episodes.items()):
                if not episode.is_lesson and known not in self._unmended:
                    del self._episodes[known]
        return len(self._episodes) < MOST_ERRORS

    def _follow(self, known: str, failure: Attempt, call: Call) -> None:
        if self._recent[0].ended > failure.call.ended:
            del self._unmended[known]
            return
        retry = retry_in(call, failure.action, failure.call.error)
        if retry is None or call.began < failure.call.ended:
            return
        episode = self._episodes[known]
        episode.is_lesson = True
        if not call.succeeded or call.shows(known):
            return
        del self._unmended[known]
        between = [
            other
            for other in self._recent
            if failure.call.number < other.number and other.ended < call.began
        ]
        proof = prove(failure, between, Attempt(call, retry))
        if proof and _was_yet_to_be_written(proof):
            del self._episodes[known]
        elif proof and not episode.finding.fix:
            episode.finding.fix, episode.finding.calls = word_fix(proof), proof.calls
            episode.finding.shown = _show(proof)


def _was_yet_to_be_written(proof: Proof) -> bool:
    """A test that is written first cannot import what it tests, and a script cannot run unsaved."""
    error, failed = proof.failure.call.error, proof.failure.action
    edits = [step.action for step in proof.steps if step.action.kind is Kind.EDIT]
    made = {base_name(name) for edit in edits for name in edit.files}
    if cause_of(error) is MISSING_FILE and failed.kind is not Kind.LOOK:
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
