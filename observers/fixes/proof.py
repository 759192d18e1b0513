"""Prove a fix: a failure, the steps that are relevant to it, and a successful retry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import base_name
from yaoki.observers.failures.call_outcome import Attempt, Call
from yaoki.observers.failures.expected import is_coding_mistake
from yaoki.observers.failures.families import (
    AMBIGUOUS_TEXT,
    DEPENDENCY,
    MISSING_COMMAND,
    MISSING_FILE,
    REPLY_FORM,
    STALE_TEXT,
    UNREAD_FILE,
    family_of,
)
from yaoki.observers.failures.retries import (
    are_alike,
    missing_name,
    retry_in,
    suspects,
)
from yaoki.observers.fixes.steps import Step, steps_before, undoes

_MOST_STEPS = 3
_MOST_UNNAMED_STEPS = 2
NEARBY_CALLS = 8
_COSMETIC = re.compile(r"-[vqs]+|--(?:verbose|quiet|tb=\w+|no-header|color\S*)|time|timeout|nohup")
# The call was right, and the state of the machine or repository was not, this once.
_PASSING_STATE = re.compile(r"(?i)already|in use|upstream|\bbusy\b|no space|memory")
_OUT_OF_TIME = re.compile(r"(?i)command timed out")
_NAME = re.compile(r"\w(?:[\w.+-]*\w)?")
_QUOTED = re.compile(r"(?<!\w)['\"`‘]([^\s'\"`’]{2,80})['\"`’]")
_PROSE_FILE = re.compile(r"(?i).*\.(?:md|rst|log)|(?:notes?|todo|readme|changelog)\b.*")
_VALUES = re.compile(r"(?<![^=])[^=-][^=]*")  # both sides of A=b, but no flag
_ACTIVATION = re.compile("activate|PATH=")


@dataclass(frozen=True)
class Proof:
    failure: Attempt
    steps: tuple[Step, ...]
    variation: Attempt | None
    """The retry, where a change to the call itself is part of the remedy."""
    success: Attempt

    @property
    def supplies_missing(self) -> bool:
        """Whether it installs what the error says is missing, whatever else was done meanwhile."""
        is_missing = family_of(self.failure.call.error) in (DEPENDENCY, MISSING_COMMAND)
        return is_missing and any(step.action.kind is Kind.INSTALL for step in self.steps)

    @property
    def is_needed_each_time(self) -> bool:
        """Whether the call was the mistake, or the remedy ends with the shell, as `export` does."""
        error = self.failure.call.error
        if family_of(error).is_transient or _PASSING_STATE.search(error):
            return False
        return all(step.action.kind is Kind.SETUP for step in self.steps)

    @property
    def calls(self) -> list[int]:
        attempts = filter(None, (self.failure, self.variation, self.success))
        return sorted({*(each.call.number for each in attempts), *(s.call for s in self.steps)})


def prove(failure: Attempt, between: Sequence[Call], success: Attempt) -> Proof | None:
    """Return the proof, or None if nothing that was done accounts for the success."""
    if _has_own_remedy(failure):
        return None
    if any(not retry_in(success.call, each, failure.call.error) for each in suspects(failure.call)):
        return None  # the part that failed may be the part that was left out
    retry = first_retry_past(failure, between) or success
    later = [a for call in between if call.number > retry.call.number for a in call.actions]
    between = [call for call in between if call.number < retry.call.number]
    remedy = _remedy_of_command if failure.action.command else _remedy_of_tool_call
    steps, is_varied = remedy(failure, between, retry)
    if len(steps) > _MOST_STEPS or not (steps or is_varied):
        return None
    if any(undoes(action, step.action) for step in steps for action in later):
        return None
    if is_varied and not _words(retry.action) - _words(failure.action) <= _words(success.action):
        return None  # the change was given up on the way to the success
    return Proof(failure, tuple(steps), retry if is_varied else None, success)


def prove_substitute(failure: Attempt, between: Sequence[Call], substitute: Attempt) -> Proof:
    """Return the proof for another program or name, with the step that installed it, if any."""
    name = substitute.action.program
    steps = steps_before(failure, between, substitute)
    installs = [step for step in steps if step.action.kind is Kind.INSTALL]
    named = [step for step in installs if name in _packages(step.action)]
    is_new = name != failure.action.program and family_of(failure.call.error) is not REPLY_FORM
    return Proof(failure, tuple((named or installs)[-1:] if is_new else ()), substitute, substitute)


def _words(action: Action) -> set[str]:
    return set(_invocation(action, "")) or set(action.fields.values())


def _has_own_remedy(failure: Attempt) -> bool:
    """Detect `tool || install tool`, which fixes itself, so that no later step is credited."""
    command, actions = failure.action.command, failure.call.actions
    fallback = actions[actions.index(failure.action) + 1 :]
    changes = any(action.kind not in (Kind.LOOK, Kind.IDLE) for action in fallback)
    return bool(command and command.joiner == "||" and changes and failure.call.ok is not False)


def first_retry_past(failure: Attempt, between: Sequence[Call]) -> Attempt | None:
    """Return the first retry that reached another error. Later steps fix that one, not this."""
    for call in between:
        retry = retry_in(call, failure.action, failure.call.error)
        if (
            retry
            and call.error
            and not is_coding_mistake(call.error)
            and suspects(call)[:1] == [retry]
        ):
            return Attempt(call, retry)
    return None


def _remedy_of_command(
    failure: Attempt, between: list[Call], retry: Attempt
) -> tuple[list[Step], bool]:
    error, steps = failure.call.error, steps_before(failure, between, retry)
    is_same_code = retry.action.content == failure.action.content
    family = family_of(error)
    if family in (DEPENDENCY, MISSING_COMMAND):
        supplied = _supplying_steps(failure, steps)
        if any(step.action.kind is Kind.INSTALL for step in supplied):
            return supplied, not _runs_alike(failure.action, retry.action, missing_name(error))
        if _launcher(retry.action) != _launcher(failure.action):
            is_same_job = are_alike(retry.action.content, failure.action.content)
            return supplied, is_same_job and retry.action.program == failure.action.program
        if supplied or family is MISSING_COMMAND:
            return supplied or _by_elimination(failure, steps, retry), False
    if not is_same_code:
        return [], False  # other code ran, so the success says nothing about this error
    relevant = _relevant_steps(failure, steps)
    if _invocation(retry.action, error) == _invocation(failure.action, error):
        if _was_given_more_time(failure, retry) and not _real_changes(steps):
            return [], True
        return relevant or _by_elimination(failure, steps, retry), False
    other_changes = [step for step in _real_changes(steps) if step.action.program != "cd"]
    added = set(retry.action.arguments) - set(failure.action.arguments)
    was_advised = any(len(word) > 3 and word in failure.call.output for word in added)
    return relevant, bool(relevant) or not other_changes or was_advised


def _remedy_of_tool_call(
    failure: Attempt, between: list[Call], retry: Attempt
) -> tuple[list[Step], bool]:
    family = family_of(failure.call.error)
    if family in (UNREAD_FILE, STALE_TEXT):
        names = set(map(base_name, failure.action.files))
        reads = [
            Step(call.number, action)
            for call in between
            for action in call.actions
            if call.succeeded and action.kind is Kind.LOOK
            if names.intersection(map(base_name, action.files or action.arguments))
            if family is STALE_TEXT or action.command is None
        ]
        is_same_edit = family is UNREAD_FILE or are_alike(
            failure.action.content, retry.action.content
        )
        return reads[-1:] if is_same_edit else [], False
    if family is AMBIGUOUS_TEXT:
        return [], failure.action.old in retry.action.old and _is_near(failure, retry)
    steps = steps_before(failure, between, retry)
    if retry.action.fields == failure.action.fields:
        return _relevant_steps(failure, steps) or _by_elimination(failure, steps, retry), False
    return [], _is_near(failure, retry) and failure.action.content == retry.action.content


def _was_given_more_time(failure: Attempt, retry: Attempt) -> bool:
    limits = (
        re.sub(r"\D", "", each.action.time_limit.partition(".")[0]) for each in (failure, retry)
    )
    before, after = (int(limit[:12] or 0) for limit in limits)
    is_same = retry.action.text == failure.action.text
    return is_same and after > before and _OUT_OF_TIME.search(failure.call.error) is not None


def _by_elimination(failure: Attempt, steps: list[Step], retry: Attempt) -> list[Step]:
    """Return the few changes made before the very same call worked: they must be the fix."""
    changes = _real_changes(steps)
    if family_of(failure.call.error).is_transient:
        waits = [step for step in steps if step.action.program == "sleep"]
        return [] if changes else waits[-1:]
    return changes if _is_near(failure, retry) and len(changes) <= _MOST_UNNAMED_STEPS else []


def _is_near(failure: Attempt, retry: Attempt) -> bool:
    return retry.call.number - failure.call.number <= NEARBY_CALLS


def _launcher(action: Action) -> tuple[str, ...]:
    """Return how the program is started: through `sudo`, variables, a path or `python -m`."""
    prefix, words = (action.command.prefix, action.command.words) if action.command else ((), ())
    wrappers = [word for word in prefix if "=" in word or word == "sudo"]
    return (*wrappers, *words[: 3 if words[1:2] in (("-m",), ("run",)) else 1])


def _runs_alike(failed: Action, retried: Action, missing: str) -> bool:
    """Return whether both use one interpreter, since a package may be installed for another."""
    before, after = ({word for word in _launcher(a) if "=" not in word} for a in (failed, retried))
    return missing in after or not any("/" in word for word in after - before)


def _invocation(action: Action, error: str) -> list[str]:
    """Return the words that matter. A path's spelling counts only in an error about a path."""
    prefix, words = (action.command.prefix, action.command.words) if action.command else ((), ())
    is_about_path = family_of(error) is MISSING_FILE
    arguments = [
        word.rstrip("/") if is_about_path or "://" in word else base_name(word)
        for word in words[1:]
    ]
    every = (*(word for word in prefix if not word.isdigit()), *words[:1], *arguments)
    return [word for word in every if not _COSMETIC.fullmatch(word)]


def _supplying_steps(failure: Attempt, steps: list[Step]) -> list[Step]:
    """Return the steps that supplied a missing command, module or library."""
    error = failure.call.error
    missing = missing_name(error).partition(".")[0]
    subjects = {missing} if missing else _subjects(error)
    spellings = {form for name in subjects for form in (name, name.replace("_", "-"), f"py{name}")}
    installs = [step for step in steps if step.action.kind is Kind.INSTALL]
    named = [step for step in installs if _packages(step.action) & spellings]
    activations = [
        step
        for step in steps
        if step.action.kind is Kind.SETUP and _ACTIVATION.search(step.action.text)
    ]
    if named or activations:
        removals = [
            s for s in steps if s.action.program in ("rm", "find") and subjects & _touched(s)
        ]
        chosen = removals[-1:] + (named or installs)[-1:] + activations[-2:]
        return _with_preparations(chosen, steps)
    edits = _edits_of_involved_files(failure, steps)
    if installs:
        return _with_preparations(installs, steps) if len(installs) == 1 and not edits else []
    made = [step for step in steps if subjects & {name.split(".")[0] for name in _touched(step)}]
    return made or edits


def _with_preparations(chosen: list[Step], steps: list[Step]) -> list[Step]:
    """Return the chosen steps in order, after any that a fresh machine needs before them."""
    needed = [
        step
        for at, step in enumerate(steps)
        if any(_prepares(step.action, later.action) for later in steps[at:] if later in chosen)
    ]
    every = [*chosen, *needed[-1:]] if len(chosen) < _MOST_STEPS else chosen
    return [step for step in steps if step in every]


def _prepares(step: Action, later: Action) -> bool:
    if step.program in ("apt", "apt-get"):
        return "update" in step.arguments and later.program in ("apt", "apt-get")
    makes_environment = (
        "venv" in (step.program, *step.arguments[:1]) or step.program == "virtualenv"
    )
    return makes_environment and "activate" in later.text


def _relevant_steps(failure: Attempt, steps: list[Step]) -> list[Step]:
    """Return the steps that act on what the error names, or are a known remedy for its family."""
    family, subjects = family_of(failure.call.error), _subjects(failure.call.error)
    edits = _edits_of_involved_files(failure, steps)
    named = [s for s in steps if s.action.kind is not Kind.EDIT and subjects & _touched(s)]
    usual = [
        s for s in steps if family.is_fixed_by(" ".join((s.action.program, *s.action.arguments)))
    ]
    both = [step for step in usual if step in named]
    chosen = {id(step) for step in both or edits + named + usual}
    return [step for step in steps if id(step) in chosen]


def _real_changes(steps: list[Step]) -> list[Step]:
    """Return the steps that could have changed how a program behaves."""
    return [
        step
        for step in steps
        if step.action.program != "sleep" and not any(map(_PROSE_FILE.fullmatch, _touched(step)))
    ]


def _edits_of_involved_files(failure: Attempt, steps: list[Step]) -> list[Step]:
    """Return the edits to files that the failure names, preferring those to lines it quotes."""
    output = failure.call.output
    involved = set(_NAME.findall(f"{failure.action.text} {output}"))
    edits = [step for step in steps if involved.intersection(map(base_name, step.action.files))]
    quoted = [
        step
        for step in edits
        if any(len(line) > 12 and line in output for line in step.action.changed_lines[0])
    ]
    return quoted or edits


def _subjects(error: str) -> set[str]:
    """Return the names that an error is about: quoted words, paths and identifiers."""
    if error.startswith("AssertionError"):
        return set()  # it quotes values
    names = {base_name(name) for name in _QUOTED.findall(error)}
    for word in error.split():
        if "/" in word or "_" in word or "." in word.strip("."):
            names.update(_NAME.findall(word)[-2:])
    return {name.lower() for name in names if not name.isdigit()}


def _touched(step: Step) -> set[str]:
    """Return the names that a step acts on."""
    action = step.action
    words = action.files if action.kind is Kind.EDIT else action.arguments or action.fields.values()
    parts = (base_name(part) for word in words for part in _VALUES.findall(word[:300]))
    return {name.lower() for part in parts for name in _NAME.findall(part)}


def _packages(install: Action) -> set[str]:
    words = [re.sub(r"[=<>\[].*", "", word.lower()) for word in install.arguments]
    return {part for word in words for part in (word, *re.split(r"[^\w+]+", word))}
