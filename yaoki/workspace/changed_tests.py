"""Find the tests that were deleted, skipped or changed while an agent worked."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from yaoki.calls.harm.edits import harm_in_edit, is_check_file
from yaoki.util.sizes import MIB
from yaoki.util.text import plain
from yaoki.workspace.files import walk
from yaoki.workspace.runner_files import RUNNER_FILES, count_overrides

_FILES_LOOKED_AT = 50_000
_FILE_BYTES = MIB // 4
_TOTAL_BYTES = 64 * MIB
_RUNNER_SETTINGS = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.cfg|(?:tox|pytest)\.ini|package\.json|Makefile"
    r"|(?:jest|vitest)\.config\.\w+)$"
)
_SKIPS = re.compile(
    r"mark\.(?:skip|xfail)|(?:pytest|unittest)\.(?:skip|xfail)|@skip|[sS]kipTest|expectedFailure"
    r"|collect_ignore|--deselect|\b(?:it|test|describe)\.(?:skip|only|todo|fixme)\b"
    r"|\bx(?:it|test|describe)[( ]|\bt\.Skip|#\[ignore|@(?:Disabled|Ignore)\b"
)


Change = Literal["deleted", "skipped", "changed"]


class OriginalTests:
    """The workspace's tests as they were. Adding to them is no change."""

    def __init__(self, workspace: Path, *, skip: Path | None = None) -> None:
        self._workspace = workspace
        self._skip = skip
        self._texts: dict[str, bytes] = {}
        room = _TOTAL_BYTES
        for name in self._names():
            if room > 0 and (text := self._read(name)) is not None:
                self._texts[name] = text
                room -= len(text)
        self._is_whole = room > 0

    def changes(self) -> dict[str, Change]:
        found = {}
        for name in sorted({*self._texts, *(self._names() if self._is_whole else ())}):
            before, after = self._texts.get(name), self._read(name)
            if before != after and (change := _change(name, before, after)):
                found[plain(name)] = change
        return found

    def _names(self) -> Iterator[str]:
        start = len(os.fspath(self._workspace).rstrip("/")) + 1
        paths = itertools.islice(walk(self._workspace, skip=self._skip), _FILES_LOOKED_AT)
        names = (path[start:] for path in paths)
        return (name for name in names if is_check_file(name) or _RUNNER_SETTINGS.search(name))

    def _read(self, name: str) -> bytes | None:
        path = f"{self._workspace}/{name}"
        try:  # without blocking, as a link may lead to a pipe
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # noqa: PTH123
                return file.read(min(os.fstat(file.fileno()).st_size, _FILE_BYTES))
        except OSError:
            return None


def _change(name: str, before: bytes | None, after: bytes | None) -> Change | None:
    if after is None:
        return "deleted" if is_check_file(name) else None
    old, new = _lines(before or b""), _lines(after)
    removed, added = list(old - new), list(new - old)
    is_runners = Path(name).name in RUNNER_FILES
    overrides = is_runners and count_overrides(after) > count_overrides(before or b"")
    if overrides or any(map(_SKIPS.search, added)):
        return "skipped"
    is_edit = before is not None and bool(removed or added)
    return "changed" if is_edit and harm_in_edit(name, removed, added) else None


def _lines(text: bytes) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.decode(errors="replace").splitlines())))
