"""Word a fix by rule. The sentence says what was done, and never forbids anything."""

import re
from collections.abc import Iterable

from yaoki.calls.actions import Action, Kind
from yaoki.observers.failures.call_outcome import Attempt, Call
from yaoki.observers.failures.families import (
    AMBIGUOUS_TEXT,
    REPLY_FORM,
    STALE_TEXT,
    UNREAD_FILE,
    family_of,
)
from yaoki.observers.fixes.proof import Proof
from yaoki.util.text import one_line

FIX_CHARS = 400
_LESSON_CHARS = 300  # what a lesson shows of a fix
_BOTH_SIDES_CHARS = 200
_IMPORT = re.compile(r"(?:from \S+ )?import ")


def word_fix(proof: Proof) -> str:
    """Return the fix, or nothing if a lesson would be cut off before the end of the remedy."""
    failed, worked = proof.failure.action, proof.success.action
    family = family_of(proof.failure.call.error)
    if family is REPLY_FORM:
        return _word_reply(proof.success.call)
    if family in (UNREAD_FILE, STALE_TEXT) and failed.command is None and not proof.variation:
        how = " with the old text copied exactly from it" if family is STALE_TEXT else ""
        return f"Read the file first, then call {worked.program}{how}."
    if family is AMBIGUOUS_TEXT and failed.old != worked.old:
        return f"Call {worked.program} with more lines in the old text, so that it matches once."
    parts = list(dict.fromkeys(word_step(step.action) for step in proof.steps))
    if proof.variation:
        parts.append(_word_variation(proof.failure, proof.variation.action))
    return sentence(parts) if len(", then ".join(parts)) < _LESSON_CHARS else ""


def sentence(parts: Iterable[str]) -> str:
    text = ", then ".join(parts)
    return one_line(f"{text[:1].upper()}{text[1:]}.", FIX_CHARS)


def word_step(action: Action) -> str:
    files = ", ".join(action.files[:2])
    if action.kind is Kind.LOOK and action.command is None:
        return f"read {files} with {action.program}" if files else f"call {quoted(action.text)}"
    if action.kind is Kind.EDIT and (action.command is None or action.content):
        return _word_edit(files, action)
    if action.content and files:
        return f"rewrite {files} with a {action.program} script"
    return f"{'run' if action.command else 'call'} {quoted(action.pipeline or action.text)}"


def quoted(text: str, limit: int = _LESSON_CHARS) -> str:
    lines = filter(None, map(str.strip, text.replace("\\\n", " ").splitlines()))
    return f"`{one_line(' ⏎ '.join(lines), limit)}`"


def _word_reply(accepted: Call) -> str:
    joins = any(action.command and action.command.joiner == "&&" for action in accepted.actions)
    rest = "join several commands in it with `&&`" if joins else "leave the rest for later replies"
    return (
        f"Send exactly one well-formed {one_line(accepted.tool, 40)} call in a reply, and {rest}."
    )


def _word_edit(files: str, action: Action) -> str:
    sides = [[line for line in lines if not _IMPORT.match(line)] for lines in action.changed_lines]
    adds_more_than_imports = 0 < len(sides[1]) < len(action.changed_lines[1])
    removed, added = map(" ⏎ ".join, sides if adds_more_than_imports else action.changed_lines)
    if not (action.old or action.is_patch):
        return f"write {files} with {quoted(added)}" if added else f"write {files}"
    if removed and added:
        return "in {}, change {} to {}".format(files, *map(quoted, _shortened(removed, added)))
    if added or removed:
        return f"in {files}, {'add' if added else 'remove'} {quoted(added or removed)}"
    return f"edit {files}"


def _word_variation(failure: Attempt, worked: Action) -> str:
    failed = failure.action
    if worked.program != failed.program and not (worked.command and failed.command):
        old = quoted(failed.text, 60) if failed.command else f"the {failed.program} tool"
        if worked.kind is Kind.EDIT:
            return f"use {worked.program} to write the file, in place of {old}"
        return f"{'run' if worked.command else 'call'} {quoted(_whole(worked))} in place of {old}"
    if worked.text == failed.text and worked.time_limit != failed.time_limit:
        return (
            f"call {failure.call.tool} with {quoted(worked.time_limit)} instead, as it takes long"
        )
    if worked.command is None:
        return _word_arguments(failure, worked)
    if worked.program == failed.program:
        old, new = _shortened(_outline(failed), _outline(worked))
    else:
        old, new = _outline(failed), _whole(worked).removeprefix(failed.piped_input)
    return f"run {quoted(new)} in place of {quoted(old, 100)}"


def _whole(action: Action) -> str:
    """Return the command with its here-document and the other stages of its pipeline."""
    body = action.command.body if action.command and "<<<" not in action.text else ""
    return "\n".join(filter(None, (action.pipeline or action.text, body)))


def _word_arguments(failure: Attempt, worked: Action) -> str:
    """Word the changed arguments. If the error names some of them, the others are left out."""
    before, after = failure.action.fields, worked.fields
    changed = [key for key in after if before.get(key) != after[key]]
    blamed = [key for key in changed if before.get(key) and before[key] in failure.call.error]
    new = " ".join(f"{key}={after[key]}" for key in blamed or changed)
    old = " ".join(f"{key}={before[key]}" for key in blamed or changed if key in before)
    dropped = " ".join(key for key in before if key not in after)
    clauses = (
        [f"with {quoted(new)}{f' in place of {quoted(old, 100)}' if old else ''}"] if new else []
    )
    clauses += [f"without {quoted(dropped)}"] if dropped else []
    return f"call {worked.program} {' and '.join(clauses)}"


def _shortened(old: str, new: str) -> tuple[str, str]:
    """Return two long texts without most of what they share at either end."""
    if len(old) + len(new) <= _BOTH_SIDES_CHARS:
        return old, new
    one, other = old.split(), new.split()
    start = _count_shared(one, other)
    end = _count_shared(one[start:][::-1], other[start:][::-1])

    def middle(words: list[str]) -> str:
        head = [*words[:2], "…", words[start - 1]] if start > 4 else words[:start]
        tail = [words[-end], "…"] if end > 2 else words[len(words) - end :]
        return " ".join([*head, *words[start : len(words) - end], *tail])

    return middle(one), middle(other)


def _count_shared(one: list[str], other: list[str]) -> int:
    """Return how many words both lists begin with."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _outline(action: Action) -> str:
    """Return the command without its inline code, which would hide what changed."""
    if action.command and action.content and action.content in action.command.words:
        words = (*action.command.prefix, *action.command.words)
        return " ".join("…" if word == action.content else word for word in words)
    return action.text
