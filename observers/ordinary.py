"""Failures that are part of ordinary work, and so no lesson."""

import re

from yaoki.calls.actions import Action, Kind
from yaoki.memory.matching.error_lines import Strength
from yaoki.observers.calls import Call
from yaoki.observers.causes import DEPENDENCY, INPUT, MISSING_COMMAND, MISSING_FILE, cause_of
from yaoki.observers.intent import missing_name
from yaoki.observers.rewrites import WrittenFiles

_SEARCHES = frozenset({"grep", "egrep", "rg", "git", "diff", "cmp", "which", "pgrep", "test", "["})
_NO_MATCH = re.compile(
    r"(?i)\bno (?:match(?:es)?|results?|files?)(?: were)? found|^no (?:match|result)"
)
_SLIP = re.compile(
    r"(?:Syntax|Indentation|Tab|Name|UnboundLocal|Reference|Assertion)Error|:\d+:\d+: error"
    r"|^error: expected"
)
_INTERRUPTED = re.compile(
    r"(?i)KeyboardInterrupt|interrupted by user|context cancell?ed|sibling tool"
)
_FILE_NAME = re.compile(r"[\w.-]+")


def is_ordinary(call: Call, failed: Action | None, written: WrittenFiles) -> bool:
    if _INTERRUPTED.search(call.error):
        return True
    cause = cause_of(call.error)
    if failed is None or cause is MISSING_COMMAND:
        return False
    if _found_nothing(call, failed) or (failed.program == "rm" and cause is MISSING_FILE):
        return True
    if failed.kind is Kind.TEST and written.has_tests:  # red while being written
        module = missing_name(call.error).rpartition(".")[2]
        lacks_own_code = cause is DEPENDENCY and (not module or f"{module}.py" in written.names)
        return not cause.tag or cause is INPUT or lacks_own_code
    if not is_slip(call.error):
        return False
    named = _FILE_NAME.findall(f"{failed.text} {call.output}")
    return bool(failed.content) or not written.names.isdisjoint(named)


def is_slip(error: str) -> bool:
    """A mistake that lies in the code just written, and will not come back."""
    return _SLIP.search(error) is not None


def _found_nothing(call: Call, failed: Action) -> bool:
    """A search or a comparison answers "no" with its exit status."""
    if failed.kind in (Kind.LOOK, Kind.IDLE) and _NO_MATCH.search(call.output):
        return True
    if failed.program == "find" and "Permission denied" in call.error:
        return True  # of some corner of a tree that it searched
    last = call.actions[-1]
    if last.kind is not Kind.LOOK or last.command is None or call.exit_code not in (None, 0, 1):
        return False
    strength = call.lines[0].strength if call.lines else Strength.TEXT
    if strength is Strength.TEXT:
        return failed.kind is Kind.LOOK or last.program in _SEARCHES
    is_own_complaint = call.error.startswith((f"{failed.program}: ", "fatal: "))
    return failed.kind is Kind.LOOK and failed.program in _SEARCHES and not is_own_complaint
