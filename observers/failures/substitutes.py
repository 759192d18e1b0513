"""Find the action that reached a failed one's goal by another program, tool or name."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import base_name
from yaoki.memory.matching.error_lines import Strength
from yaoki.observers.failures.call_outcome import Attempt, Call
from yaoki.observers.failures.families import (
    MISSING_FILE,
    REPLY_FORM,
    STALE_TEXT,
    UNREAD_FILE,
    family_of,
)
from yaoki.observers.failures.retries import (
    INCIDENTAL,
    are_alike,
    does_less,
    missing_name,
    operands_of,
    suspects,
)

_DUMP = "xxd|hexdump|hd|od"
_READ = r"read(?:_?file)?|view\w*"
# Programs and tools that do one job. In a pair, only the second can stand in for the first.
_SAME_JOB: tuple[tuple[str, ...], ...] = (
    (_DUMP,),
    ("file", f"{_DUMP}|readelf|head"),
    (f"{_READ}|bat|less", f"{_READ}|{_DUMP}|cat|head|tail|sed|strings|pdftotext"),
    (r"ls|list_?(?:dir\w*|files)|tree|glob|fd|find(?:_by_name)?",),
    (r"rg|ag|ack|e?grep(?:_search)?|search_file\w*",),
    (r"curl|wget|http|\w*fetch|read_url\w*",),
    ("npm|pnpm|yarn|bun",),
    ("apt|apt-get|apk|yum|dnf|brew",),
    ("docker|podman|docker-compose",),
    ("cc|gcc|clang",),
    (r"c\+\+|g\+\+|clang\+\+",),
    ("systemctl|service",),
    ("netstat|ss|lsof",),
    ("dig|nslookup|host|getent",),
    ("unzip|7z|bsdtar|zipfile",),
    (r"jq|json\.tool",),
)
# Each of these finds other faults in the same files.
_CHECKER = re.compile("mypy|pyright|ruff|flake8|pylint|black|eslint|prettier|tsc|shellcheck")
_UNKNOWN_NAME = re.compile(
    r"(?i)not (?:found|exist|match|a valid)|no such|unknown|invalid|unrecogni[sz]ed|no rule to make"
    r"|missing script|unable to locate|no matching|(?:could not|couldn't|cannot) find|is not a"
    r"|no installation candidate"
)
_SHELL_SYNTAX = re.compile(r"sh: .{0,40}(?:syntax error|unexpected EOF)|here-document")
_SHARED_CHARS = 4


def substitute_in(later: Call, failure: Attempt, between: Sequence[Call]) -> Action | None:
    """Return the action of a later call that was seen to do what `failure` could not."""
    actions = [action for action in later.actions if action.kind is not Kind.SETUP]
    if family_of(failure.call.error) is REPLY_FORM:  # it was accepted, whatever its commands did
        has_run = later.succeeded or later.exit_code is not None
        is_accepted = has_run and family_of(later.error) is not REPLY_FORM
        return next(iter(actions), None) if is_accepted else None
    is_other_runner = later.ran_tests and bool(missing_name(failure.call.error))
    if not (later.succeeded or is_other_runner):
        return None
    if len(suspects(failure.call)) > 1 or family_of(failure.call.error).is_transient:
        return None
    complains = later.lines and later.lines[0].strength >= Strength.ERROR
    for action in actions:
        is_same = action.program == failure.action.program
        fits = _corrects_name if is_same else _does_same_job
        is_answered = bool(later.lines) if action.kind is Kind.LOOK else not complains
        is_seen = later.succeeded and is_answered and Attempt(later, action).is_seen_to_work()
        is_seen = is_seen or (is_other_runner and action.kind is Kind.TEST and not is_same)
        if is_seen and not does_less(action, failure.action) and fits(action, failure, between):
            return action
    return None


def _does_same_job(later: Action, failure: Attempt, between: Sequence[Call]) -> bool:
    failed, error = failure.action, failure.call.error
    names = {failed.program.lower(), failed.command.program.lower() if failed.command else ""}
    is_missing = missing_name(error) in names - {""}
    if not is_missing and (family_of(error) is MISSING_FILE or _has_changes(between)):
        return False
    if failed.kind is Kind.EDIT:
        return _writes_same(later, failed, error)
    before, after = _targets(failed), _targets(later)
    if _are_one_job(failed.program, later.program) and later.kind is not Kind.EDIT:
        if later.kind is Kind.TEST and not is_missing:
            return False  # another runner may run other tests
        if before or later.kind is Kind.INSTALL:
            return before <= after and (bool(before) or not after)
        return is_missing and later.piped_input == failed.piped_input
    if failed.command is None:  # another tool, given the same arguments
        return "no such tool" in error.lower() and bool(before) and before == after
    return is_missing and _takes_over(later, failed, between)


def _writes_same(later: Action, failed: Action, error: str) -> bool:
    """Detect another way to make the same change, after the first way was refused."""
    if family_of(error) in (UNREAD_FILE, STALE_TEXT) or not later.content:
        return False
    is_form = are_alike(later.content, failed.content) and failed.command is None
    is_form = is_form or _SHELL_SYNTAX.search(error) is not None
    return is_form and later.kind is Kind.EDIT and _files(later) == _files(failed) != set()


def _takes_over(later: Action, failed: Action, between: Sequence[Call]) -> bool:
    """Judge a program that is not known to do the missing one's job, by what it is given."""
    if later.kind not in (Kind.RUN, Kind.TEST) or later.program in INCIDENTAL:
        return False
    before, after = _targets(failed), _targets(later)
    if failed.kind is Kind.TEST:
        is_whole = before <= after if before else not after and "." not in later.program[:-3]
        return later.kind is Kind.TEST and is_whole and not later.is_own_script
    if _CHECKER.fullmatch(failed.program) or _has_changes(between, but=Kind.INSTALL):
        return False
    if later.content:
        files = [name for name in before if "." in name.strip(".")]
        return bool(files) and all(name in later.content for name in files)
    return failed.kind is Kind.RUN and bool(before) and before <= after


def _corrects_name(later: Action, failure: Attempt, between: Sequence[Call]) -> bool:
    """Detect the same call with another name in place of the one that the error rejects."""
    failed, error = failure.action, failure.call.error
    before, after = _values(failed), _values(later)
    if later.kind is not failed.kind or not len(before - after) == len(after - before) == 1:
        return False
    (old,), (new,) = before - after, after - before
    is_named = base_name(old) in error or (failed.command is None and old in failed.files)
    done = {(each.program, each.kind) for call in between if call.ok for each in call.actions}
    is_first = (later.program, later.kind) not in done
    if not (is_named and is_first and _UNKNOWN_NAME.search(error)) or later.kind is Kind.EDIT:
        return False
    is_parent = old.startswith(new.rstrip("/") + "/")
    if is_parent or _has_changes(between) or later.program in INCIDENTAL:
        return False
    old, new = base_name(old), base_name(new)
    if old == new or re.search(rf"(?<![\w-]){re.escape(new)}(?![\w-])", failure.call.output):
        return True
    was_looked_up = any(new in call.output for call in between)
    if later.kind in (Kind.RUN, Kind.TEST):
        return was_looked_up or not between
    # An agent reads and installs many things in a row, so these need more than their order.
    is_only_one = any(call.output.count(new[new.rfind(".") :]) == 1 for call in between)
    is_found = was_looked_up and "." in new and is_only_one and old.endswith(new[new.rfind(".") :])
    return is_found or (_share_a_part(old, new) and (was_looked_up or later.kind is Kind.INSTALL))


def _are_one_job(failed: str, later: str) -> bool:
    return any(
        re.fullmatch(job[0], failed, re.I) and re.fullmatch(job[-1], later, re.I)
        for job in _SAME_JOB
    )


def _has_changes(calls: Sequence[Call], but: Kind | None = None) -> bool:
    harmless = (Kind.LOOK, Kind.IDLE, Kind.SETUP, but)
    return any(a.kind not in harmless for call in calls if not call.error for a in call.actions)


def _targets(action: Action) -> set[str]:
    """Return the files, addresses and patterns that a command or a tool acts on."""
    if action.command:
        return {name.replace("\\", "") for name in operands_of(action)} - {".", "install", "add"}
    named = [value for key, value in action.fields.items() if key in ("url", "pattern")]
    return {name if "://" in name else base_name(name) for name in named or action.files}


def _values(action: Action) -> set[str]:
    if action.command is None:
        return {value for value in action.fields.values() if not value.isdigit()}
    return {word for word in action.arguments if not word.startswith("-")}


def _files(action: Action) -> set[str]:
    return set(map(base_name, action.files))


def _share_a_part(old: str, new: str) -> bool:
    one, other = (re.sub(r"^(?:test_|python3?-|lib)|\.\w+$|-dev$", "", n[:80]) for n in (old, new))
    shared = SequenceMatcher(None, one.lower(), other.lower()).find_longest_match().size
    return shared >= min(_SHARED_CHARS, len(one), len(other)) > 1
