"""Tells which of the observer's records are true but would not help a later run."""

import re
from dataclasses import replace

from yaoki.memory.ledger.record import Record, is_observed
from yaoki.memory.matching.matcher import is_generic

_ONLY_A_RECOVERY = re.compile(r"[^;`]* got the agent going again\.?")
_EDITED_FILE = re.compile(
    r"(?i)(?:^|, then )(?:in|edit|write|rewrite|change|update) `?(?:[\w./-]*/)?([\w.-]+\.\w+)"
)
_EDITING_COMMAND = re.compile(r"\b(?:sed|perl) (?:-\w+ )*-\w*i|\b(?:patch|git apply) | >>? ?\w")
# The watchdog's own words name a call in backticks, or quote the check.
_NAMES_A_CAUSE = re.compile(r"`|check failed: ")


def without_useless_fix(record: Record, output: str = "") -> Record:
    """Clear a fix that only says the agent went on, or that is an edit for a generic error.

    The edit stays if `output`, the failure at hand, names the edited file.
    """
    if not record.fix or _is_a_persons(record):
        return record
    if record.mode and _ONLY_A_RECOVERY.fullmatch(record.fix):
        return replace(record, fix="")
    edit = _EDITED_FILE.search(record.fix)
    if edit and edit[1] not in output and is_generic(record.error):
        return replace(record, fix="")
    return record


def edits_a_file(record: Record) -> bool:
    """Return whether the observer's fix changes a file, which other work may never touch."""
    patterns = (_EDITED_FILE, _EDITING_COMMAND)
    return not _is_a_persons(record) and any(one.search(record.fix) for one in patterns)


def is_worth_a_place(record: Record) -> bool:
    """Return whether a prompt's lesson would say more than that something once went wrong."""
    if _is_a_persons(record):
        return True
    if record.mode:
        return _NAMES_A_CAUSE.search(record.error) is not None
    return bool(record.fix) or not is_generic(record.error)


def _is_a_persons(record: Record) -> bool:
    return not is_observed(record) or bool(record.corrected or record.reviewed or record.pinned)
