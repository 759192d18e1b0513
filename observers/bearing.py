"""Which of the steps between a failure and its success bear on the error."""

import re
from typing import NamedTuple

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import base_name
from yaoki.observers.calls import Attempt
from yaoki.observers.causes import cause_of
from yaoki.observers.intent import missing_name

_NAME = re.compile(r"\w(?:[\w.+-]*\w)?")
_QUOTED = re.compile(r"(?<!\w)['\"`‘]([^\s'\"`’]{2,80})['\"`’]")
_PROSE_FILE = re.compile(r"(?i).*\.(?:md|rst|log)|(?:notes?|todo|readme|changelog)\b.*")
_VALUES = re.compile(r"(?<![^=])[^=-][^=]*")  # both sides of A=b, but no flag
_ACTIVATION = re.compile("activate|PATH=")


class Step(NamedTuple):
    call: int
    action: Action


def supplying(failure: Attempt, steps: list[Step]) -> list[Step]:
    """The steps that supplied a missing command, module or library."""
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
        return [step for step in steps if step in chosen]
    edits = _edits_of_involved_files(failure, steps)
    if installs:
        return installs if len(installs) == 1 and not edits else []
    made = [step for step in steps if subjects & {name.split(".")[0] for name in _touched(step)}]
    return made or edits


def touching(failure: Attempt, steps: list[Step]) -> list[Step]:
    """The steps that act on what the error names, or are a known remedy for its family."""
    cause, subjects = cause_of(failure.call.error), _subjects(failure.call.error)
    edits = _edits_of_involved_files(failure, steps)
    named = [s for s in steps if s.action.kind is not Kind.EDIT and subjects & _touched(s)]
    usual = [
        s for s in steps if cause.is_mended_by(" ".join((s.action.program, *s.action.arguments)))
    ]
    both = [step for step in usual if step in named]
    chosen = {id(step) for step in both or edits + named + usual}
    return [step for step in steps if id(step) in chosen]


def real_changes(steps: list[Step]) -> list[Step]:
    """The steps that could have changed how a program behaves."""
    return [
        step
        for step in steps
        if step.action.program != "sleep" and not any(map(_PROSE_FILE.fullmatch, _touched(step)))
    ]


def _edits_of_involved_files(failure: Attempt, steps: list[Step]) -> list[Step]:
    """Edits to the files that the failure names; of those, the ones to the lines that it quotes."""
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
    """The names that an error is about: those in quotes, paths, and what looks like code."""
    if error.startswith("AssertionError"):
        return set()  # it quotes values
    names = {base_name(name) for name in _QUOTED.findall(error)}
    for word in error.split():
        if "/" in word or "_" in word or "." in word.strip("."):
            names.update(_NAME.findall(word)[-2:])
    return {name.lower() for name in names if not name.isdigit()}


def _touched(step: Step) -> set[str]:
    """The names that a step acts on."""
    action = step.action
    words = action.files if action.kind is Kind.EDIT else action.arguments or action.fields.values()
    parts = (base_name(part) for word in words for part in _VALUES.findall(word[:300]))
    return {name.lower() for part in parts for name in _NAME.findall(part)}


def _packages(install: Action) -> set[str]:
    words = [re.sub(r"[=<>\[].*", "", word.lower()) for word in install.arguments]
    return {part for word in words for part in (word, *re.split(r"[^\w+]+", word))}
