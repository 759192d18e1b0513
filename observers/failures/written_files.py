"""Remember the files that a run wrote, to tell its own code from the project's."""

from dataclasses import replace

from yaoki.calls.actions import Action, Kind, is_test_file
from yaoki.calls.shell import base_name

_MOST_FILES = 500


class WrittenFiles:
    def __init__(self) -> None:
        self._contents: dict[str, str] = {}
        self.has_tests = False

    def note(self, action: Action) -> Action:
        """Return the action, with the text that it replaces if an earlier write shows it."""
        if action.kind is not Kind.EDIT:
            return action
        is_whole = bool(action.content) and len(action.files) == 1 and not action.old
        is_whole = is_whole and ">>" not in action.text[:200] and not action.is_patch
        old = action.old
        for path in action.files:
            before = self._contents.pop(path, "")
            old = before if is_whole else old
            self._contents[path] = action.content if is_whole else ""
            self.has_tests |= is_test_file(path)
        while len(self._contents) > _MOST_FILES:
            del self._contents[next(iter(self._contents))]
        return replace(action, old=old)

    @property
    def names(self) -> set[str]:
        return set(map(base_name, self._contents))
