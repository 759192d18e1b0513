"""Failures that are part of ordinary work, and so no lesson."""

import re
from collections.abc import Container

from yaoki.memory.error_lines import Strength
from yaoki.observers.actions import Action, Kind
from yaoki.observers.calls import Call
from yaoki.observers.causes import DEPENDENCY, MISSING_COMMAND, cause_of
from yaoki.observers.intent import missing_name
from yaoki.observers.shell import base_name

_NO_MATCH = re.compile(
    r"(?i)\bno (?:match|results?|files? (?:were )?found)|\b0 (?:matches|results)"
)
_VERDICT = re.compile(r"(?i)assert|\bfail|expected|not raised|did not raise|mismatch")
_SLIP = re.compile(
    r"(?:Syntax|Indentation|Tab|Name|UnboundLocal|Reference|Assertion)Error|:\d+:\d+: error"
)
_INTERRUPTED = re.compile(
    r"(?i)KeyboardInterrupt|interrupted by user|context cancell?ed|sibling tool"
)
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]++")


def is_ordinary(
    call: Call, failed: Action | None, written: Container[str], wrote_tests: bool
) -> bool:
    """`written` holds the names of the files that the run has written so far."""
    if _INTERRUPTED.search(call.error):
        return True
    if failed is None:
        return False
    cause = cause_of(call.error)
    if cause is MISSING_COMMAND:
        return False
    if failed.kind is Kind.LOOK or call.actions[-1].kind is Kind.LOOK:
        says_nothing = not call.lines or call.lines[0].strength is Strength.TEXT
        if _NO_MATCH.search(call.error) or (says_nothing and failed.command is not None):
            return True
        is_search = failed.program in ("grep", "rg", "diff", "which", "pgrep")
        if is_search and not call.error.startswith(f"{failed.program}: "):
            return True
    if failed.kind is Kind.TEST and wrote_tests:
        return not cause.tag or cause is DEPENDENCY and _is_own(missing_name(call.error), written)
    own_code = failed.content or any(name in written for name in _FILE_NAME.findall(call.output))
    return bool(own_code and _SLIP.search(call.error))


def _is_own(module: str, written: Container[str]) -> bool:
    return not module or f"{base_name(module.replace('.', '/'))}.py" in written
