"""Remember the files that a run wrote, to tell its own code from the project's."""

import re
from collections import deque
from dataclasses import replace

from yaoki.calls.actions import Action, Kind, is_test_file
from yaoki.calls.harm.commands import deleted_paths
from yaoki.calls.shell import base_name

_MOST_FILES = 500
_MOST_OUTPUTS = 40
_CREATED = re.compile(r"File created successfully|Successfully created and wrote to new")
_ADDED_BY_PATCH = re.compile(r"\*\*\* Add File: ([^\n\\]+)")


class WrittenFiles:
    def __init__(self) -> None:
        self._contents: dict[str, str] = {}
        self._created: deque[str] = deque(maxlen=_MOST_FILES)
        self._mentions: deque[str] = deque(maxlen=_MOST_OUTPUTS)
        self.has_tests = False

    def note_text(self, text: str) -> None:
        """Note a prompt, call or output. A file that it names was there before it is written."""
        self._mentions.append(text)

    def annotate(self, action: Action, output: str) -> Action:
        """Return the action, with what earlier writes show about the files that it uses."""
        if action.kind is Kind.EDIT:
            is_new = action.command is None and _CREATED.match(output) is not None
            action = replace(action, old=self._note_edit(action, is_new))
        elif action.program == "mkdir":
            self._created += filter(self._is_unknown, map(base_name, action.arguments))
        elif action.command and "." in action.program:
            scripts = (
                text for path, text in self._contents.items() if path.endswith(action.program)
            )
            is_own = action.program in self._created
            action = replace(action, script=next(scripts, ""), is_own_script=is_own)
        paths = action.files or (action.command and deleted_paths(action.command.words))
        paths = action.arguments[-2:-1] if action.program == "mv" else paths
        is_own = bool(paths) and all(base_name(path) in self._created for path in paths or ())
        return replace(action, is_on_own_files=True) if is_own else action

    @property
    def names(self) -> set[str]:
        return set(map(base_name, self._contents))

    def _is_unknown(self, name: str) -> bool:
        whole_name = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        return not any(name in text and whole_name.search(text) for text in self._mentions)

    def _note_edit(self, action: Action, is_new: bool) -> str:
        """Remember the edit, and return the text that it replaces."""
        is_whole = bool(action.content) and len(action.files) == 1 and not action.old
        is_whole = is_whole and ">>" not in action.text[:200] and not action.is_patch
        is_whole = is_whole and "edits" not in action.fields
        old = action.old
        self._created += map(base_name, _ADDED_BY_PATCH.findall(action.content))
        for path in action.files:
            name = base_name(path)
            if is_whole and (is_new or self._is_unknown(name)):
                self._created.append(name)
            before = self._contents.pop(path, "")
            old = before if is_whole else old
            self._contents[path] = action.content if is_whole else ""
            self.has_tests |= is_test_file(path)
        while len(self._contents) > _MOST_FILES:
            del self._contents[next(iter(self._contents))]
        return old
