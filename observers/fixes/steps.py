"""Collect the steps that took effect between a failure and its retry."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import base_name
from yaoki.memory.matching.error_lines import Strength
from yaoki.observers.failures.call_outcome import Attempt, Call
from yaoki.observers.failures.retries import INCIDENTAL, operands_of, retry_in, suspects

_UNINSTALL_VERBS = {"uninstall", "remove", "purge", "rm", "del"}
_SED_DELIMITER = re.compile(r"[/|#]")


class Step(NamedTuple):
    call: int
    action: Action


def steps_before(failure: Attempt, between: Sequence[Call], retry: Attempt) -> list[Step]:
    """Return what was newly done, worked, and was still in effect at the retry."""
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
    steps: list[Step] = []
    for call in (*between, retry.call):
        again = [retry_in(call, each, failure.call.error) for each in redone]
        for action in _finished_actions(call, retry):
            kept = [s for s in steps if not (undoes(action, s.action) or _clears(action, s.action))]
            is_undoing, steps = len(kept) < len(steps) and not _adds_anew(action, steps), kept
            done = tried | {(step.action.text, step.action.content) for step in steps}
            changes = action.kind not in (Kind.LOOK, Kind.IDLE, Kind.TEST) and action not in again
            if changes and not is_undoing and (action.text, action.content) not in done:
                steps.append(Step(call.number, action))
    return steps


def undoes(later: Action, step: Action) -> bool:
    """Return whether `later` takes back an edit or an installation."""
    if step.kind is Kind.INSTALL:
        verb, packages = later.arguments[:1], operands_of(step) - {*step.arguments[:1]}
        is_removal = later.program[:3] == step.program[:3] and _UNINSTALL_VERBS.intersection(verb)
        return bool(is_removal and packages.intersection(later.arguments))
    if step.kind is not Kind.EDIT:
        return False
    files = set(map(base_name, step.files))
    if later.program == "git" and later.arguments[:1] in (("checkout",), ("restore",), ("reset",)):
        return bool({*files, ".", "--hard"}.intersection(map(base_name, later.arguments)))
    if later.kind is not Kind.EDIT or files.isdisjoint(map(base_name, later.files)):
        return False
    if later.program == step.program == "sed":  # s/a/b/, then s/b/a/
        one, other = (_SED_DELIMITER.split(each.text) for each in (later, step))
        return one != other and sorted(one) == sorted(other)
    (removed, added), (now_removed, now_added) = step.changed_lines, later.changed_lines
    return {*added} <= {*now_removed} if added else bool(removed) and {*removed} <= {*now_added}


def _clears(later: Action, step: Action) -> bool:
    """Detect tidying up, which ends a step's effect but does not say that it was wrong."""
    if later.program == "unset" and step.program == "export":
        return any(word.partition("=")[0] in later.arguments for word in step.arguments)
    made = step.files or (step.arguments[-1:] if step.program in ("mkdir", "touch", "ln") else ())
    is_removed = later.program == "rm" and not set(made).isdisjoint(later.arguments)
    return is_removed and step.kind is not Kind.INSTALL


def _adds_anew(action: Action, steps: list[Step]) -> bool:
    """Return whether an edit writes lines other than those that earlier steps removed."""
    restored = {line for step in steps for line in step.action.changed_lines[0]}
    return action.kind is Kind.EDIT and not restored.issuperset(action.changed_lines[1])


def _finished_actions(call: Call, retry: Attempt) -> list[Action]:
    """Return the actions that ran before any that failed, and did not complain themselves."""
    actions = list(call.actions)
    if call is retry.call:
        actions = actions[: actions.index(retry.action)]
    elif call.error:
        actions = actions[: actions.index(failed[0])] if (failed := suspects(call)) else []
    elif call.is_unfinished and any(action.kind is Kind.INSTALL for action in actions):
        return []  # it was cut off. Other calls, such as servers, may run on.
    complaints = tuple(line.text for line in call.lines[:20] if line.strength > Strength.TEXT)
    return [
        action
        for action in actions
        if not (action.command and any(s.startswith(f"{action.program}: ") for s in complaints))
        and not (action.command and Attempt(call, action).took_fallback)
    ]
