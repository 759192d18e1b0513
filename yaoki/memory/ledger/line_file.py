"""A file of lines that people also edit. What yaoki does not change stays byte for byte."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from yaoki.util.errors import InputError
from yaoki.util.files import sync_folder, write_atomically

_MARKS = re.compile(b"^(?:%s)+" % BOM_UTF8)


@dataclass
class Edit:
    replace: dict[int, bytes | None] = field(default_factory=dict)
    """By position, from 0. None removes the line."""
    append: list[bytes] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.replace or self.append)


@dataclass(frozen=True)
class LineFile:
    """The file as it was when it was read."""

    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            return cls(path, b"")
        if not path.is_file():
            raise InputError(f"{path} is not a file. Move it aside.")
        return cls(path, path.read_bytes())

    @cached_property
    def lines(self) -> list[bytes]:
        lines = self.content.splitlines()
        # Joining files with `cat` leaves a mark at the start of a later line, too.
        if BOM_UTF8 in self.content:
            return [_MARKS.sub(b"", line) if line[:3] == BOM_UTF8 else line for line in lines]
        return lines

    def totals_after(self, edit: Edit) -> dict[bytes, int]:
        """How often each line that the edit touches will occur: a goal, so safe to redo."""
        change = Counter([*edit.append, *filter(None, edit.replace.values())])
        change.subtract(self.lines[position] for position in edit.replace)
        present = Counter(self.lines)
        return {line: present[line] + difference for line, difference in change.items()}

    def edit_towards(self, totals: Mapping[bytes, int]) -> Edit:
        edit, wanted = Edit(), Counter(totals)
        for position, line in enumerate(self.lines):
            if wanted[line]:
                wanted[line] -= 1
            elif line in totals:
                edit.replace[position] = None
        edit.append.extend(wanted.elements())
        return edit

    def rewrite(self, edit: Edit) -> None:
        """Make the edit in one step, keeping what an editor or a script has written meanwhile."""
        if not edit:
            return
        content = self.edited(edit)
        if (current := self.read(self.path)) != self:
            content = current.edited(current.edit_towards(self.totals_after(edit)))
        write_atomically(self.path, content, durable=True)

    def append(self, lines: Iterable[bytes]) -> None:
        """Add lines in place. If they do not all fit, the file is left as it was."""
        unwritten = self._continuation(self.content, lines)
        with self.path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        if not size:
            sync_folder(self.path.parent)

    def edited(self, edit: Edit) -> bytes:
        mark = BOM_UTF8 if self.content.startswith(BOM_UTF8) else b""
        rows = self.content.removeprefix(mark).splitlines(keepends=True)
        for position, line in edit.replace.items():
            rows[position] = b"" if line is None else line + self._newline
        kept = mark + b"".join(rows)
        return kept + self._continuation(kept, edit.append)

    def _continuation(self, content: bytes, lines: Iterable[bytes]) -> bytes:
        text = b"".join(line + self._newline for line in lines)
        mid_line = content not in (b"", BOM_UTF8) and not content.endswith((b"\n", b"\r"))
        return self._newline + text if text and mid_line else text

    @cached_property
    def _newline(self) -> bytes:
        return b"\r\n" if b"\r\n" in self.content else b"\n"
