"""Word a fix by rule. The sentence says what was done, and never forbids anything."""

import re
from collections.abc import Iterable

from yaoki.calls.actions import Action, Kind
from yaoki.observers.fixes.proof import Proof
from yaoki.util.text import one_line

FIX_CHARS = 400
_IMPORT = re.compile(r"(?:from \S+ )?import ")


def word_fix(proof: Proof) -> str:
    parts = list(dict.fromkeys(word_step(step.action) for step in proof.steps))
    if proof.variation:
        parts.append(_word_variation(proof.failure.action, proof.variation.action))
    return sentence(parts)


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
    return f"{'run' if action.command else 'call'} {quoted(action.text)}"


def quoted(text: str, limit: int = 140) -> str:
    return f"`{one_line(text, limit)}`"


def _word_edit(files: str, action: Action) -> str:
    sides = [[line for line in lines if not _IMPORT.match(line)] for lines in action.changed_lines]
    adds_more_than_imports = 0 < len(sides[1]) < len(action.changed_lines[1])
    removed, added = map(" ⏎ ".join, sides if adds_more_than_imports else action.changed_lines)
    if not (action.old or action.is_patch):
        return f"write {files} with {quoted(added, 100)}" if added else f"write {files}"
    if removed and added:
        return f"in {files}, change {quoted(removed, 80)} to {quoted(added, 180)}"
    if added or removed:
        return f"in {files}, {'add' if added else 'remove'} {quoted(added or removed, 200)}"
    return f"edit {files}"


def _word_variation(failed: Action, worked: Action) -> str:
    if worked.command is None:
        changes = [
            f"{key}={one_line(value, 80)}"
            for key, value in worked.fields.items()
            if failed.fields.get(key) != value
        ]
        dropped = [key for key in failed.fields if key not in worked.fields]
        clauses = [f"with {quoted(' '.join(changes))}"] if changes else []
        clauses += [f"without {quoted(' '.join(dropped))}"] if dropped else []
        return f"call {worked.program} {' and '.join(clauses)}"
    return f"run {quoted(_outline(worked))} in place of {quoted(_outline(failed), 100)}"


def _outline(action: Action) -> str:
    """Return the command without its inline code, which would hide what changed."""
    if action.command and action.content in action.command.words:
        words = (*action.command.prefix, *action.command.words)
        return " ".join("…" if word == action.content else word for word in words)
    return action.text
