"""Decide whether a proven fix would help a later run, or was a one-off."""

import re

from yaoki.calls.actions import Action, Kind, is_test_file
from yaoki.calls.shell import base_name
from yaoki.memory.matching.error_lines import Strength
from yaoki.observers.failures.call_outcome import Call
from yaoki.observers.failures.expected import is_coding_mistake
from yaoki.observers.failures.families import DEPENDENCY, INPUT, MISSING_FILE, family_of
from yaoki.observers.failures.retries import missing_name
from yaoki.observers.fixes.proof import Proof

_MOST_EDITS = 2
_MOST_DELETED_LINES = 5
_MOST_OWN_LINES = 4
_GENERIC = re.compile(
    r"(?i)syntax error|segmentation fault|printed nothing|^error\[E\d+\]|\btests? failed"
    r"|^\W*(?:\w+ )?(?:error|failed|failure)\W*(?: [a-z]+){0,2}\W*$"
)
_SETTINGS_FILE = re.compile(r"(?i)\.(?:toml|ini|cfg|ya?ml|env)$|config|settings|package\.json")
_IN_LIBRARY = re.compile(r"(?:site|dist)-packages/|node_modules/")


def is_worth_teaching(proof: Proof) -> bool:
    actions = [step.action for step in proof.steps]
    edits = [action for action in actions if action.kind is Kind.EDIT]
    if not all(map(_can_be_repeated, actions)) or len(edits) > _MOST_EDITS:
        return False
    if edits and _is_generic(proof.failure.call):
        return False  # the error would recall this edit for any other cause
    if edits and proof.failure.action.kind is Kind.TEST and not _is_about_setting_up(proof):
        return False  # mending the code under test is the task itself
    if was_yet_to_be_made(proof):
        return False
    own = [edit for edit in edits if edit.is_on_own_files and (edit.old or not edit.content)]
    return not own or _shows_library_usage(own, proof.failure.call)


def was_yet_to_be_made(proof: Proof) -> bool:
    """Detect a call that failed only because the run had not yet made its own file or folder."""
    error, failed = proof.failure.call.error, proof.failure.action
    steps = [step.action for step in proof.steps]
    files = {base_name(name) for step in steps if step.kind is Kind.EDIT for name in step.files}
    folders = {base_name(a) for step in steps if step.program == "mkdir" for a in step.arguments}
    if family_of(error) is MISSING_FILE:
        operands = set(map(base_name, failed.files or failed.arguments))
        wanted = {failed.program, *(operands if failed.kind in (Kind.TEST, Kind.LOOK) else ())}
        return any(name in error for name in (files | folders) & wanted)
    module = missing_name(error).rpartition(".")[2]
    return family_of(error) is DEPENDENCY and (f"{module}.py" in files or module in folders)


def _is_about_setting_up(proof: Proof) -> bool:
    family = family_of(proof.failure.call.error)
    return bool(family.tag and family is not INPUT) or any(
        _SETTINGS_FILE.search(name) or _IN_LIBRARY.search(name)
        for step in proof.steps
        for name in step.action.files
    )


def _can_be_repeated(step: Action) -> bool:
    """Return whether the step's wording holds all that a later run needs to do the same."""
    if step.kind is not Kind.EDIT:
        hides_code = step.command is not None and (
            step.command.body or (step.content and step.files)
        )
        return not (hides_code or step.is_own_script)
    if step.command and not step.content:
        return True
    removed, added = step.changed_lines  # deleting the code that failed only silences it
    return bool(added) or 0 < len(removed) <= _MOST_DELETED_LINES


def _is_generic(failed: Call) -> bool:
    is_summary = bool(failed.lines) and failed.lines[0].strength is Strength.SUMMARY
    return is_summary or is_coding_mistake(failed.error) or bool(_GENERIC.search(failed.error))


def _shows_library_usage(edits: list[Action], failed: Call) -> bool:
    """Return whether small edits of the run's own code met a demand that other code will meet."""
    family = family_of(failed.error)
    if family in (DEPENDENCY, MISSING_FILE) or any(map(is_test_file, edits[0].files)):
        return False
    is_small = sum(len(side) for edit in edits for side in edit.changed_lines) <= _MOST_OWN_LINES
    is_outside = _IN_LIBRARY.search(failed.output) or (family.tag and family is not INPUT)
    return is_small and bool(is_outside)
