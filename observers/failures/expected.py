"""Recognise failures that are part of normal work, such as a search with no match."""

import re

from yaoki.calls.actions import Action, Kind
from yaoki.memory.matching.error_lines import Strength
from yaoki.observers.failures.call_outcome import Call
from yaoki.observers.failures.families import (
    DEPENDENCY,
    INPUT,
    MISSING_COMMAND,
    MISSING_FILE,
    family_of,
)
from yaoki.observers.failures.retries import missing_name
from yaoki.observers.failures.written_files import WrittenFiles

_SEARCHES = frozenset({"grep", "egrep", "rg", "git", "diff", "cmp", "which", "pgrep", "test", "["})
_NO_MATCH = re.compile(
    r"(?i)\bno (?:match(?:es)?|results?|files?)(?: were)? found|^no (?:match|result)"
)
_CODING_MISTAKE = re.compile(
    r"(?:Syntax|Indentation|Tab|Name|UnboundLocal|Reference|Assertion)Error|:\d+:\d+: error"
    r"|^error: expected"
)
_INTERRUPTED = re.compile(
    r"(?i)KeyboardInterrupt|interrupted by user|context cancell?ed|sibling tool"
)
_WORD = re.compile(r"\w")
_FILE_NAME = re.compile(r"[\w.-]+")


def is_expected(call: Call, failed: Action | None, written: WrittenFiles) -> bool:
    if _INTERRUPTED.search(call.error):
        return True
    family = family_of(call.error)
    if not _WORD.search("".join(action.program for action in call.actions)) and call.actions:
        return True  # stray punctuation was sent as a command
    if failed is None or family is MISSING_COMMAND:
        return False
    if _found_nothing(call, failed) or (failed.program == "rm" and family is MISSING_FILE):
        return True
    if failed.kind is Kind.TEST and written.has_tests:  # the tests are still being written
        module = missing_name(call.error).rpartition(".")[2]
        lacks_own_code = family is DEPENDENCY and (not module or f"{module}.py" in written.names)
        return not family.tag or family is INPUT or lacks_own_code
    if not is_coding_mistake(call.error):
        return False
    named = _FILE_NAME.findall(f"{failed.text} {call.output}")
    return bool(failed.content) or not written.names.isdisjoint(named)


def is_coding_mistake(error: str) -> bool:
    """Return whether the error is a mistake in newly written code, which will not recur."""
    return _CODING_MISTAKE.search(error) is not None


def _found_nothing(call: Call, failed: Action) -> bool:
    """Detect a search or comparison whose exit status only means "no"."""
    if failed.kind in (Kind.LOOK, Kind.IDLE) and _NO_MATCH.search(call.output):
        return True
    if failed.program == "find" and "Permission denied" in call.error:
        return True  # of some corner of a tree that it searched
    last = call.actions[-1]
    if last.kind is not Kind.LOOK or last.command is None or call.exit_code not in (None, 0, 1):
        return False
    strength = call.lines[0].strength if call.lines else Strength.TEXT
    if strength is Strength.TEXT or call.output.strip() == "Error":
        return failed.kind is Kind.LOOK or last.program in _SEARCHES
    is_own_complaint = call.error.startswith((f"{failed.program}: ", "fatal: "))
    return failed.kind is Kind.LOOK and failed.program in _SEARCHES and not is_own_complaint
