"""Which of the steps between a failure and its success bear on the error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from yaoki.observers.actions import Action, Kind
from yaoki.observers.calls import Call
from yaoki.observers.causes import DEPENDENCY, MISSING_COMMAND, cause_of
from yaoki.observers.intent import culprit, missing_name, retry_in
from yaoki.observers.shell import base_name

_MOST_STEPS = 3
_NEARBY_CALLS = 8
_NAME = re.compile(r"[\w][\w.+-]*\w|\w")
_QUOTED = re.compile(r"(?<!\w)['\"`‘]([^\s'\"`’]{2,80})['\"`’]")
_COSMETIC = re.compile(
    r"-[vqsxy]+|--(?:verbose|quiet|tb=\w+|no-header|color\S*)|time|timeout|nohup"
)
_PROSE_FILE = re.compile(r"(?i).*\.(?:md|rst|log)|(?:notes?|todo|readme)\b.*")
_ASKS_TO_READ = re.compile(r"(?i)\bread (?:it|the file)")


class Step(NamedTuple):
    call: int
    action: Action


@dataclass(frozen=True)
class Attempt:
    call: Call
    action: Action


@dataclass(frozen=True)
class Proof:
    """A failing attempt, what mended it, and the attempt that then succeeded."""

    failure: Attempt
    steps: tuple[Step, ...]
    success: Attempt
    is_varied: bool
    """Whether a change to the call itself is part of the remedy."""

    @property
    def calls(self) -> list[int]:
        between = (step.call for step in self.steps)
        return sorted({self.failure.call.number, *between, self.success.call.number})


def prove(failure: Attempt, between: Sequence[Call], success: Attempt) -> Proof | None:
    """The proof, or None if nothing that was done accounts for the success."""
    if _is_hushed(success) and not _is_hushed(failure):
        return None
    is_varied = _manner(success.action) != _manner(failure.action)
    if failure.action.command is None:
        return _prove_tool_call(failure, between, success, is_varied)
    steps = _steps(failure, between, success)
    error = failure.call.error
    if missing_name(error) or cause_of(error) in (DEPENDENCY, MISSING_COMMAND):
        is_varied = _launcher(success.action) != _launcher(failure.action)
        bearing = _supplying(failure, steps, is_varied)
        if not bearing and success.action.content != failure.action.content:
            return None
    elif success.action.content != failure.action.content:
        return None  # other code ran, so the success says nothing about this error
    else:
        bearing = _bearing(failure, steps, success, is_varied)
    if len(bearing) > _MOST_STEPS or not (bearing or is_varied):
        return None
    return Proof(failure, tuple(bearing), success, is_varied)


def _prove_tool_call(
    failure: Attempt, between: Sequence[Call], success: Attempt, is_varied: bool
) -> Proof | None:
    if _ASKS_TO_READ.search(failure.call.error):
        reads = [
            Step(call.number, action)
            for call in between
            for action in call.actions
            if call.succeeded and action.kind is Kind.LOOK and action.files == failure.action.files
        ]
        return Proof(failure, (reads[-1],), success, False) if reads else None
    if is_varied:
        is_near = success.call.number - failure.call.number <= _NEARBY_CALLS
        is_same_edit = failure.action.content == success.action.content
        return Proof(failure, (), success, True) if is_near and is_same_edit else None
    bearing = _bearing(failure, _steps(failure, between, success), success, False)
    return (
        Proof(failure, tuple(bearing), success, False) if 0 < len(bearing) <= _MOST_STEPS else None
    )


def _steps(failure: Attempt, between: Sequence[Call], success: Attempt) -> list[Step]:
    """What was newly done, and took effect, before the success."""
    before = failure.call.actions[: failure.call.actions.index(failure.action)]
    tried = {(action.text, action.content) for action in before}
    steps: dict[tuple[str, str], Step] = {}
    for call in (*between, success.call):
        last = success.action if call is success.call else culprit(call) if call.error else None
        if call.error and last is None:
            continue
        retry = retry_in(call, failure.action, failure.call.error)
        for action in call.actions[: call.actions.index(last) if last else None]:
            changes = action.kind not in (Kind.LOOK, Kind.IDLE, Kind.TEST) and action is not retry
            if changes and (action.text, action.content) not in tried:
                steps.setdefault((action.text, action.content), Step(call.number, action))
    return list(steps.values())


def _supplying(failure: Attempt, steps: list[Step], is_varied: bool) -> list[Step]:
    """The steps that supplied a missing command, module or library."""
    missing = missing_name(failure.call.error).partition(".")[0]
    subjects = {missing} if missing else _subjects(failure.call.error)
    installs = [step for step in steps if step.action.kind is Kind.INSTALL]
    setups = [step for step in steps if step.action.kind is Kind.SETUP]
    activations = [step for step in setups if re.search("activate|PATH=", step.action.text)]
    named = [step for step in installs if _packages(step.action) & _spellings(subjects)]
    edits = _edits_of_involved_files(failure, steps)
    if named:
        return sorted(named[-1:] + activations[-1:], key=steps.index)
    if is_varied or activations:
        return activations[-2:] + (installs if len(installs) == 1 else [])
    if installs:
        return installs if len(installs) == 1 and not edits else []
    made = [step for step in steps if subjects & {_stem(name) for name in _touched(step.action)}]
    return made or edits or _only_change(failure, steps)


def _bearing(failure: Attempt, steps: list[Step], success: Attempt, is_varied: bool) -> list[Step]:
    error = failure.call.error
    cause, subjects = cause_of(error), _subjects(error)
    edits = _edits_of_involved_files(failure, steps)
    bearing = [
        step
        for step in steps
        if step in edits
        or subjects & _touched(step.action)
        or cause.is_mended_by(" ".join((step.action.program, *step.action.arguments)))
    ]
    if bearing or is_varied:
        return bearing
    if cause.passes_by_itself:
        return [step for step in steps if step.action.program == "sleep" and len(steps) == 1]
    is_near = success.call.number - failure.call.number <= _NEARBY_CALLS
    return _only_change(failure, steps) if is_near else []


def _only_change(failure: Attempt, steps: list[Step]) -> list[Step]:
    """When the very same call now works, and little else changed, that is what mended it."""
    changes = [
        step
        for step in steps
        if step.action.program != "sleep"
        and not any(_PROSE_FILE.fullmatch(name) for name in _touched(step.action))
    ]
    return changes if len(changes) <= 2 else []


def _edits_of_involved_files(failure: Attempt, steps: list[Step]) -> list[Step]:
    involved = set(_NAME.findall(f"{failure.action.text} {failure.call.output}"))
    return [step for step in steps if involved.intersection(map(base_name, step.action.files))]


def _subjects(error: str) -> set[str]:
    """The names that an error is about: those in quotes, paths, and what looks like code."""
    names = {base_name(name) for name in _QUOTED.findall(error)}
    for word in error.split():
        if "/" in word or "_" in word or "." in word.strip("."):
            names.update(_NAME.findall(word)[-2:])
    return {name.lower() for name in names if not name.isdigit()}


def _touched(action: Action) -> set[str]:
    """The names that a step acts on."""
    words = action.files if action.kind is Kind.EDIT else action.arguments or action.fields.values()
    return {name.lower() for word in words for name in _NAME.findall(base_name(word[:300]))}


def _packages(install: Action) -> set[str]:
    return {part for word in install.arguments for part in re.split(r"[^\w+]+", word.lower())} | {
        re.sub(r"[=<>\[].*", "", word.lower()) for word in install.arguments
    }


def _spellings(names: set[str]) -> set[str]:
    return {form for name in names for form in (name, name.replace("_", "-"), f"py{name}")}


def _stem(name: str) -> str:
    return name.partition(".")[0]


def _launcher(action: Action) -> tuple[str, ...]:
    """How the program is found: its variables, its path and any `python -m`."""
    if action.command is None:
        return ()
    words = action.command.words
    variables = [word for word in action.command.prefix if "=" in word]
    return (*variables, *words[: 3 if words[1:2] in (("-m",), ("run",)) else 1])


def _manner(action: Action) -> object:
    if action.command is None:
        return action.fields
    words = (*(word for word in action.command.prefix if not word.isdigit()), *action.command.words)
    return [word for word in words if not _COSMETIC.fullmatch(word)]


def _is_hushed(attempt: Attempt) -> bool:
    """Whether a failure of this attempt would have gone unseen."""
    command = attempt.action.command
    if command is None:
        return False
    later = attempt.call.actions[attempt.call.actions.index(attempt.action) :]
    joiners = {action.command.joiner for action in later if action.command}
    return (
        command.joiner == "&" or "||" in joiners or ("/dev/null" in command.text and "|" in joiners)
    )
