"""Find the action that failed in a call, and the later action that retries it."""

import re
from difflib import SequenceMatcher

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import base_name, word_set
from yaoki.memory.matching.signatures import signature
from yaoki.observers.failures.call_outcome import Call
from yaoki.observers.failures.families import MISSING_COMMAND, UNREAD_FILE, family_of

# With one of these, a command no longer does all that it was asked to do.
_EVASIONS = re.compile(
    r"--(?:help|version|dry-run|collect-only|co|deselect|ignore|exclude|no-verify|skip\S*|list"
    r"|passWithNoTests|exit-zero|spider|head|check|no-run|only|no-deps)(?:=.*)?|-k|-DskipTests"
    r"|-fsyntax-only"
)
_FEWER_TESTS = re.compile(
    r"-(?:[mtgR]|run|short|Dtest)(?:=.*)?|--(?:lf|last-failed|grep|filter|testNamePattern|tests?"
    r"|lib|shard|onlyChanged|changed|tag)(?:=.*)?"
)
_LESS_BY_PROGRAM = {"curl": r"-[a-zA-Z]*I[a-zA-Z]*", "make": "-n", "gcc": "-[cES]", "bash": "-n"}
_STRICT = re.compile(r"--strict|-Werror|--check")
_CURL_FAIL = re.compile(r"-[a-zA-Z]*f[a-zA-Z]*|--fail\S*")
_ADDRESS_KEY = re.compile(r"(?i)url|uri|query|pattern|\w*_id|id")
_NUMBER = re.compile(r"[\d.]+[a-zA-Z]?")
_SETTING = re.compile(r"\w+=.*")
_REQUIREMENT = re.compile(r"[=<>~\[@].*")
_SHELL_SYNTAX = re.compile(r"sh: .{0,40}syntax error")
_INLINE_FRAME = re.compile(r'File "<(?:string|stdin)>"')
_WORD = re.compile(r"\w+")
INCIDENTAL = word_set("sleep mkdir chmod rm cp mv touch kill pkill wait")


def missing_name(error: str) -> str:
    """Return the command or module that the error says is missing."""
    known = signature(error)
    if known.endswith(": command not found"):
        return base_name(known.partition(":")[0])
    return known.removeprefix("no module named ") if known.startswith("no module named ") else ""


def suspects(call: Call) -> list[Action]:
    """Return the actions that the call's error may have come from."""
    actions, error = list(call.actions), call.error
    if len(actions) > 1 and _SHELL_SYNTAX.search(error):
        return []
    reporters = {base_name(word.strip().lower()) for word in error.split(":")[:-1]}
    if family_of(error) is MISSING_COMMAND:
        reporters = {missing_name(error)}
    for action in actions:
        if action.command and reporters & {action.command.program.lower(), *action.command.prefix}:
            return [action]
        if action.kind is Kind.SETUP and " ".join([action.program, *action.arguments[:1]]) in error:
            return [action]
    working = [each for each in actions if each.kind in (Kind.RUN, Kind.TEST, Kind.INSTALL)]
    working = [action for action in working if action.program not in INCIDENTAL] or working
    named = [
        action
        for action in working
        if f'{action.program}", line' in call.output
        or (action.content and _INLINE_FRAME.search(call.output))
        or any("." in operand.strip(".") and operand in error for operand in operands_of(action))
    ]
    mentioned = [action for action in working if _is_mentioned(action, call.output)]
    others = [action for action in actions if action.kind is not Kind.SETUP]
    return named or mentioned or working or others[:1] or actions[:1]


def _is_mentioned(action: Action, output: str) -> bool:
    """Detect a link of `a && b` that the output speaks of, where it does not echo the line."""
    if action.command is None or action.command.joiner != "&&" or action.kind is Kind.INSTALL:
        return False
    files = (name for name in operands_of(action) if "." in name.strip("."))
    is_blamed = any(re.search(rf"{re.escape(name)}:\d", output) for name in files)
    return is_blamed and action.text not in output


def failed_action(call: Call) -> Action | None:
    return next(reversed(suspects(call)), None)


def retry_in(later: Call, failed: Action, error: str) -> Action | None:
    """Return the action of a later call that tries again what `failed` tried."""
    return next(
        (action for action in later.actions[::-1] if _is_retry(action, failed, error)), None
    )


def _is_retry(later: Action, failed: Action, error: str) -> bool:
    if failed.command is None or later.command is None:
        is_any_edit = family_of(error) is UNREAD_FILE and later.kind is Kind.EDIT
        is_same_tool = later.program == failed.program or (is_any_edit and later.command is None)
        return is_same_tool and _same_target(later, failed, error)
    if not _WORD.search(failed.program):
        return False
    is_missing = family_of(error) is MISSING_COMMAND
    is_missing = is_missing and missing_name(error) == failed.command.program.lower()
    if later.program != failed.program:
        return _imports(later, error)
    if is_missing and later.command.program == failed.command.program:
        return True  # the program is there now, whatever it is asked to do
    if _imports(later, error):
        return True
    if later.kind is not failed.kind or does_less(later, failed):
        return False
    if later.kind is Kind.EDIT and later.files != failed.files:
        return False
    return are_alike(later.content, failed.content) and _same_operands(later, failed, error)


def does_less(later: Action, failed: Action) -> bool:
    """Return whether a flag that was added or dropped leaves out part of the work."""
    added, dropped = (
        {*a.arguments} - {*b.arguments} for a, b in ((later, failed), (failed, later))
    )
    less = [_EVASIONS.pattern, _LESS_BY_PROGRAM.get(later.program, "(?!)")]
    less += [_FEWER_TESTS.pattern] if later.kind is Kind.TEST else []
    is_laxer = any(map(_STRICT.fullmatch, dropped)) or _checks_status(failed) > _checks_status(
        later
    )
    is_laxer = is_laxer and later.program == failed.program
    return is_laxer or any(re.fullmatch("|".join(less), word) for word in added)


def _checks_status(action: Action) -> bool:
    """Without `-f`, curl succeeds whatever the server answers."""
    return action.program == "curl" and any(map(_CURL_FAIL.fullmatch, action.arguments))


def _imports(later: Action, error: str) -> bool:
    """Return whether the action runs code that begins by importing the missing module."""
    if later.kind is Kind.EDIT or family_of(error) is MISSING_COMMAND:
        return False
    module, code = re.escape(missing_name(error)), later.content or later.script
    statement = rf"(?m)(?:^|; ?)(?:from |import (?:[\w.]+, )*){module}\b"
    return bool(module) and "sys.path" not in code and re.search(statement, code) is not None


def _same_target(later: Action, failed: Action, error: str) -> bool:
    if failed.files or later.files:
        return list(map(base_name, failed.files)) == list(map(base_name, later.files))
    changed = {key for key, value in failed.fields.items() if value not in later.fields.values()}
    if any(map(_ADDRESS_KEY.fullmatch, changed)):
        return False
    blamed = any(key in error or failed.fields[key] in error for key in changed)
    return blamed or 2 * len(changed) <= len(failed.fields)


def _same_operands(later: Action, failed: Action, error: str) -> bool:
    before, after = operands_of(failed), operands_of(later)
    dropped, added = before - after, after - before
    if len(dropped) == len(added) == 1:  # a name that the error complained of, corrected
        old, new = dropped.pop(), added.pop()
        return failed.kind is not Kind.LOOK and old in error and _is_misspelling(old, new)
    return not dropped and (not added or (bool(before) and failed.kind is not Kind.TEST))


def operands_of(action: Action) -> set[str]:
    """Return what a command acts on, as opposed to how."""
    operands = set()
    for before, word in zip(("", *action.arguments), action.arguments, strict=False):
        is_value = before.startswith("--") and "=" not in before and "/" not in word
        is_setting = _SETTING.fullmatch(word) or (
            before.startswith("-") and _NUMBER.fullmatch(word)
        )
        is_message = action.program == "git" and before in ("-m", "-am")
        if word.startswith("-") or is_message or (is_setting and action.kind is not Kind.INSTALL):
            continue
        if action.kind is Kind.INSTALL:
            operands.add(_REQUIREMENT.sub("", word))
        elif not is_value or "." in word:
            operands.add(word if "://" in word else base_name(word))
    return operands


def _is_misspelling(old: str, new: str) -> bool:
    return SequenceMatcher(None, old[:80], new[:80]).ratio() >= 0.8


def are_alike(one: str, other: str) -> bool:
    ours, theirs = set(_WORD.findall(one)), set(_WORD.findall(other))
    return len(ours & theirs) >= 0.7 * len(ours | theirs)
