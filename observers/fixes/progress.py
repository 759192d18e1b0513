"""Decide whether a retry that failed again shows that the first error is gone.

Most changes of error show nothing: the retry may have failed earlier than before.
"""

from yaoki.calls.actions import Kind
from yaoki.observers.failures.expected import is_coding_mistake
from yaoki.observers.failures.families import (
    MISSING_COMMAND,
    MISSING_FILE,
    PERMISSIONS,
    family_of,
)
from yaoki.observers.failures.retries import missing_name, suspects
from yaoki.observers.fixes.proof import Proof


def got_past_error(proof: Proof) -> bool:
    retry, error = proof.success, proof.failure.call.error
    name, later = missing_name(error), retry.call.error
    if retry.call.ran_tests and retry.action.kind is Kind.TEST:
        is_other_path = family_of(error) is MISSING_FILE and proof.variation is not None
        return bool(name) or is_other_path or _could_not_start(proof)
    is_installed = proof.supplies_missing and bool(name) and not proof.variation
    if not later:  # it may have run out of time, or only printed a complaint
        is_program = retry.action.kind is Kind.RUN and not retry.call.is_unfinished
        return is_installed and is_program and retry.is_seen_to_work(only_start=True)
    if suspects(retry.call)[:1] != [retry.action]:
        return False
    if is_installed and family_of(error) is MISSING_COMMAND and name == retry.action.program:
        return True
    if is_coding_mistake(later):  # it can come before the first import
        return False
    if is_installed:
        return family_of(error) is MISSING_COMMAND or name not in later.lower()
    return _shows_it_was_found(proof, name) or _did_as_advised(proof)


def _could_not_start(proof: Proof) -> bool:
    error, command = proof.failure.call.error, proof.failure.action.command
    is_named = command is not None and f"{command.words[0]}: " in error
    return is_named and family_of(error) in (MISSING_COMMAND, MISSING_FILE, PERMISSIONS)


def _shows_it_was_found(proof: Proof, name: str) -> bool:
    """Detect a later error that comes from inside the script or module that was missing."""
    output, script = proof.success.call.output, proof.success.action.program
    if _could_not_start(proof):
        return f'{script}", line ' in output or f"{script}: line " in output
    return bool(name) and f'/{name.replace(".", "/")}/__init__.py", line ' in output


def _did_as_advised(proof: Proof) -> bool:
    """Detect the very step that the error asked for, after which it did not come again."""
    advice = proof.failure.call.output.replace(proof.failure.action.text, "")
    steps = [step.action for step in proof.steps]
    is_advised = all(
        step.kind in (Kind.RUN, Kind.INSTALL) and step.text in advice for step in steps
    )
    is_repeated = any(step in proof.failure.call.actions for step in steps)
    return bool(steps) and is_advised and not (is_repeated or proof.variation)
