"""The rules' own wording of a fix. It says what was done, and never forbids anything."""

from collections.abc import Iterable

from yaoki.observers.actions import Action, Kind
from yaoki.observers.evidence import Proof
from yaoki.text import one_line

FIX_CHARS = 400


def word_fix(proof: Proof) -> str:
    parts = list(dict.fromkeys(word_step(step.action) for step in proof.steps))
    if proof.is_varied:
        parts.append(_word_variation(proof.failure.action, proof.success.action))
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
    before, after = action.old.splitlines(), action.content.splitlines()
    if action.content.count("*** Begin Patch"):
        before = [line[1:] for line in after if line.startswith("-")]
        after = [line[1:] for line in after if line.startswith("+")]
    elif not before:
        is_short = 0 < len(action.content) <= 100
        return f"write {quoted(action.content)} to {files}" if is_short else f"rewrite {files}"
    removed, added = _only_in(before, after), _only_in(after, before)
    if removed and added:
        return f"in {files}, change {quoted(removed, 80)} to {quoted(added, 100)}"
    if added or removed:
        return f"in {files}, {'add' if added else 'remove'} {quoted(added or removed, 100)}"
    return f"edit {files}"


def _only_in(lines: list[str], others: list[str]) -> str:
    known = {line.strip() for line in others}
    own = [line for line in map(str.strip, lines) if line and line not in known]
    return " ".join([line for line in own if not line.startswith(("# ", "// "))] or own)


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
    """The command without its inline code, which would hide what changed."""
    if action.command and action.content in action.command.words:
        words = (*action.command.prefix, *action.command.words)
        return " ".join("…" if word == action.content else word for word in words)
    return action.text
