"""The proof of a fix: a failure, steps that bear on it, and the same intent succeeding."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import base_name
from yaoki.observers.bearing import Step, real_changes, supplying, touching
from yaoki.observers.calls import Attempt, Call
from yaoki.observers.causes import DEPENDENCY, MISSING_COMMAND, MISSING_FILE, cause_of
from yaoki.observers.intent import INCIDENTAL, culprit, missing_name, retry_in, suspects
from yaoki.observers.ordinary import is_slip

_MOST_STEPS = 3
_MOST_UNNAMED_STEPS = 2
_MOST_CHANGED_LINES = 30
_MOST_DELETED_LINES = 5
_MOST_INLINE_CHARS = 120
_NEARBY_CALLS = 8
_COSMETIC = re.compile(r"-[vqs]+|--(?:verbose|quiet|tb=\w+|no-header|color\S*)|time|timeout|nohup")
_ASKS_TO_READ = re.compile(r"(?i)\bread (?:it|the file)")


@dataclass(frozen=True)
class Proof:
    failure: Attempt
    steps: tuple[Step, ...]
    variation: Attempt | None
    """The retry, where a change to the call itself is part of the remedy."""
    success: Attempt

    @property
    def calls(self) -> list[int]:
        attempts = filter(None, (self.failure, self.variation, self.success))
        return sorted({*(each.call.number for each in attempts), *(s.call for s in self.steps)})


def prove(failure: Attempt, between: Sequence[Call], success: Attempt) -> Proof | None:
    """The proof, or None if nothing that was done accounts for the success."""
    if _has_own_remedy(failure) or (_is_hushed(success) and not _is_hushed(failure)):
        return None
    if any(not retry_in(success.call, each, failure.call.error) for each in suspects(failure.call)):
        return None  # the part that failed may be the part that was left out
    retry = _first_retry_past(failure, between) or success
    between = [call for call in between if call.number < retry.call.number]
    remedy = _remedy_of_command if failure.action.command else _remedy_of_tool_call
    steps, is_varied = remedy(failure, between, retry)
    if len(steps) > _MOST_STEPS or not (steps or is_varied) or any(map(_is_too_wide, steps)):
        return None
    return Proof(failure, tuple(steps), retry if is_varied else None, success)


def _has_own_remedy(failure: Attempt) -> bool:
    """`tool || install tool` mends itself, so no later step may have the credit."""
    command, actions = failure.action.command, failure.call.actions
    fallback = actions[actions.index(failure.action) + 1 :]
    changes = any(action.kind not in (Kind.LOOK, Kind.IDLE) for action in fallback)
    return bool(command and command.joiner == "||" and changes and failure.call.ok is not False)


def _first_retry_past(failure: Attempt, between: Sequence[Call]) -> Attempt | None:
    """The first retry that got as far as another error. Later steps mend that one, not this."""
    for call in between:
        retry = retry_in(call, failure.action, failure.call.error)
        if retry and call.error and not is_slip(call.error) and culprit(call) is retry:
            return Attempt(call, retry)
    return None


def _remedy_of_command(
    failure: Attempt, between: list[Call], retry: Attempt
) -> tuple[list[Step], bool]:
    error, steps = failure.call.error, _steps(failure, between, retry)
    is_same_code = retry.action.content == failure.action.content
    cause = cause_of(error)
    if cause in (DEPENDENCY, MISSING_COMMAND):
        supplied = supplying(failure, steps)
        if any(step.action.kind is Kind.INSTALL for step in supplied):
            return supplied, not _runs_alike(failure.action, retry.action, missing_name(error))
        if _launcher(retry.action) != _launcher(failure.action):
            return supplied, is_same_code
        if supplied or cause is MISSING_COMMAND:
            return supplied or _by_elimination(failure, steps, retry), False
    if not is_same_code:
        return [], False  # other code ran, so the success says nothing about this error
    bearing = touching(failure, steps)
    if _manner(retry.action, error) == _manner(failure.action, error):
        return bearing or _by_elimination(failure, steps, retry), False
    rivals = [step for step in real_changes(steps) if step.action.program != "cd"]
    added = set(retry.action.arguments) - set(failure.action.arguments)
    was_advised = any(len(word) > 3 and word in failure.call.output for word in added)
    return bearing, bool(bearing) or not rivals or was_advised


def _remedy_of_tool_call(
    failure: Attempt, between: list[Call], retry: Attempt
) -> tuple[list[Step], bool]:
    if _ASKS_TO_READ.search(failure.call.error):
        reads = [
            Step(call.number, action)
            for call in between
            for action in call.actions
            if call.succeeded and action.kind is Kind.LOOK and action.files == failure.action.files
        ]
        return reads[-1:], False
    steps = _steps(failure, between, retry)
    if retry.action.fields == failure.action.fields:
        return touching(failure, steps) or _by_elimination(failure, steps, retry), False
    return [], _is_near(failure, retry) and failure.action.content == retry.action.content


def _by_elimination(failure: Attempt, steps: list[Step], retry: Attempt) -> list[Step]:
    """When the very same call now works, and little else changed, that is what mended it."""
    changes = real_changes(steps)
    if cause_of(failure.call.error).passes_by_itself:
        waits = [step for step in steps if step.action.program == "sleep"]
        return [] if changes else waits[-1:]
    return changes if _is_near(failure, retry) and len(changes) <= _MOST_UNNAMED_STEPS else []


def _steps(failure: Attempt, between: list[Call], retry: Attempt) -> list[Step]:
    """What was newly done, and took effect, before the retry."""
    before = failure.call.actions[: failure.call.actions.index(failure.action)]
    tried = {(action.text, action.content) for action in before}
    redone = [
        failure.action,
        *(
            each
            for each in failure.call.actions
            if each.kind is Kind.RUN and each.program not in INCIDENTAL
        ),
    ]
    steps: dict[tuple[str, str], Step] = {}
    for call in (*between, retry.call):
        last = retry.action if call is retry.call else culprit(call) if call.error else None
        if last is None and (call.error or _was_cut_off(call)):
            continue
        again = [retry_in(call, each, failure.call.error) for each in redone]
        for action in call.actions[: call.actions.index(last) if last else None]:
            changes = action.kind not in (Kind.LOOK, Kind.IDLE, Kind.TEST) and action not in again
            if changes and (action.text, action.content) not in tried:
                steps.setdefault((action.text, action.content), Step(call.number, action))
    return list(steps.values())


def _was_cut_off(call: Call) -> bool:
    """A server is meant to keep running. An installation is not."""
    return call.is_unfinished and any(action.kind is Kind.INSTALL for action in call.actions)


def _is_near(failure: Attempt, retry: Attempt) -> bool:
    return retry.call.number - failure.call.number <= _NEARBY_CALLS


def _is_too_wide(step: Step) -> bool:
    """Of a sweeping edit, nobody can say which part did it."""
    removed, added = step.action.changed_lines
    if step.action.kind is not Kind.EDIT:
        return len(step.action.content) > _MOST_INLINE_CHARS and not step.action.files
    if not added:  # deleting the code that failed only silences it
        return len(removed) > _MOST_DELETED_LINES
    return len(removed) + len(added) > _MOST_CHANGED_LINES


def _launcher(action: Action) -> tuple[str, ...]:
    """How the program is found: through `sudo`, variables, a path or `python -m`."""
    prefix, words = (action.command.prefix, action.command.words) if action.command else ((), ())
    wrappers = [word for word in prefix if "=" in word or word == "sudo"]
    return (*wrappers, *words[: 3 if words[1:2] in (("-m",), ("run",)) else 1])


def _runs_alike(failed: Action, retried: Action, missing: str) -> bool:
    """A package may be installed for another interpreter than the one that lacked it."""
    before, after = ({word for word in _launcher(a) if "=" not in word} for a in (failed, retried))
    return missing in after or not any("/" in word for word in after - before)


def _manner(action: Action, error: str) -> list[str]:
    """How the command is given. A path's spelling counts only if the error is about a path."""
    prefix, words = (action.command.prefix, action.command.words) if action.command else ((), ())
    is_about_path = cause_of(error) is MISSING_FILE
    arguments = [
        word.rstrip("/") if is_about_path or "://" in word else base_name(word)
        for word in words[1:]
    ]
    every = (*(word for word in prefix if not word.isdigit()), *words[:1], *arguments)
    return [word for word in every if not _COSMETIC.fullmatch(word)]


def _is_hushed(attempt: Attempt) -> bool:
    """Whether a failure of this attempt would have gone unseen."""
    command = attempt.action.command
    if command is None:
        return False
    later = attempt.call.actions[attempt.call.actions.index(attempt.action) :]
    joiners = {action.command.joiner for action in later if action.command}
    is_discarded = "/dev/null" in command.text and len(later) > 1 and command.joiner != "&&"
    return command.joiner == "&" or "||" in joiners or is_discarded
