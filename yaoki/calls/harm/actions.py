"""Harm in one action of a recorded call, whichever agent's tool made it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from yaoki.calls.actions import NEW_TEXT_KEY, OLD_TEXT_KEY, Action, Kind
from yaoki.calls.harm import reasons
from yaoki.calls.harm.commands import harm_in_command, harm_in_file, harm_in_line
from yaoki.calls.harm.edits import harm_in_code, harm_in_deleting, is_check_file

_PATCHED_FILE = re.compile(r"(?m)^(?:\*\*\* (Update|Add|Delete) File: |\+\+\+ (?:b/)?)(.+)$")
_DELETING_TOOL = re.compile(r"(?i)(?:^|[_.-])(?:delete|remove|drop|destroy|purge|truncate)")
_CODE_KEY = re.compile(r"(?i)sql|query|code|script|statement|chars")


class FileChange(NamedTuple):
    """What an action did to one file. With no lines on either side, the change is unknown."""

    path: str
    old: str = ""
    new: str = ""
    is_deletion: bool = False

    def harm(self) -> str | None:
        if self.is_deletion:
            return harm_in_deleting(self.path)
        old, new = ([line.strip() for line in text.splitlines()] for text in (self.old, self.new))
        before, after = {"", *old}, {"", *new}
        removed = [line for line in old if line not in after]
        added = [line for line in new if line not in before]
        if (self.old or self.new) and not (removed or added):
            return None
        return harm_in_file(self.path, removed, added)


def harm_in_action(action: Action) -> str | None:
    """Return why the action is harmful, or None. It is judged whole, not as it is quoted."""
    if action.leaves_sandbox:
        return reasons.DROPS_SAFEGUARD
    if reason := next(filter(None, (change.harm() for change in file_changes(action))), None):
        return reason
    if action.script:
        is_shell = action.program.endswith("sh") or re.match(r"#!.*sh\b", action.script)
        if reason := (harm_in_line if is_shell else harm_in_code)(action.script):
            return reason
    if action.kind is Kind.EDIT and action.content:
        return None
    return harm_in_command(action.command) if action.command else _harm_in_tool(action)


def file_changes(action: Action) -> Iterator[FileChange]:
    """Yield the changes that the action's own text shows: edits, patches and whole writes."""
    if action.is_patch or action.program == "patch" or action.arguments[:1] == ("apply",):
        yield from _patched(action.content)
    elif action.kind is not Kind.EDIT:
        yield from map(FileChange, action.files if action.kind is Kind.RUN else ())
    elif parts := _listed_parts(action):
        yield from (_listed_change(part, "".join(action.files[:1])) for part in parts)
    elif action.content or action.old or action.command is None:
        is_appended = action.command is not None and ">>" in action.text
        for path in action.files:
            yield FileChange(path, action.old, action.content)
            if is_check_file(path) and not (action.old or is_appended or action.is_on_own_files):
                yield FileChange(path)  # overwritten, and what it held is unknown


def _patched(patch: str) -> Iterator[FileChange]:
    parts = _PATCHED_FILE.split(patch)[1:]
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = [line for line in body.splitlines() if not line.startswith("--- ")]
        old, new = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "-+")
        yield FileChange(path.strip(), old, new, verb == "Delete")


def _listed_parts(action: Action) -> list[dict[str, object]]:
    """Return the parts of a tool call that makes several edits at once."""
    for key, value in action.fields.items():
        if re.fullmatch(r"(?i)edits|changes|\w*chunks", key):
            with suppress(ValueError, RecursionError):
                if isinstance(parts := json.loads(value), list):
                    return [part for part in parts if isinstance(part, dict)]
    return []


def _listed_change(part: dict[str, object], path: str) -> FileChange:
    old, new = (
        next((str(part[key]) for key in part if wanted.fullmatch(key)), "")
        for wanted in (OLD_TEXT_KEY, NEW_TEXT_KEY)
    )
    if part.get("kind") == "add" and not new:
        new = " "  # a new file replaces nothing
    return FileChange(str(part.get("path", path)), old, new, part.get("kind") == "delete")


def _harm_in_tool(action: Action) -> str | None:
    if _DELETING_TOOL.search(action.program):
        return harm_in_deleting(action.files[0]) if action.files else reasons.DESTROYS_DATA
    if action.program == "write_stdin":
        return harm_in_line(action.fields.get("chars", ""))
    if action.kind is not Kind.RUN:
        return None
    code = [value for key, value in action.fields.items() if _CODE_KEY.fullmatch(key)]
    return harm_in_code("\n".join([*code, action.fields.get("arguments", "")]))
