"""Changing several files as one. The journal exists only while such a change is under way."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from yaoki.memory.ledger.line_file import Edit, LineFile
from yaoki.util.errors import InputError
from yaoki.util.files import write_atomically

JOURNAL_FILE = ".failures.jsonl.journal"
_LOCK_WAIT_S = 120

_Totals = dict[str, dict[bytes, int]]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder itself: that leaves no file in it, and holds whatever YAOKI_HOME is."""
    descriptor = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + _LOCK_WAIT_S
    try:
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Another process has kept the ledger in {folder} locked.")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def commit(folder: Path, edits: Sequence[tuple[LineFile, Edit]]) -> None:
    """Edit the files in order. After a kill, `finish_pending` does the rest."""
    (first, first_edit), *others = edits
    journal = folder / JOURNAL_FILE
    if others:
        totals = {file.path.name: file.totals_after(edit) for file, edit in edits}
        write_atomically(journal, msgspec.msgpack.encode(totals), durable=True)
    try:
        _write(first, first_edit)
    except OSError:
        if LineFile.read(first.path) == first:
            journal.unlink(missing_ok=True)
        raise
    for file, edit in others:
        _write(file, edit)
    journal.unlink(missing_ok=True)


def _write(file: LineFile, edit: Edit) -> None:
    # A kill can tear a long write, so only a few lines are added in place.
    if edit.replace or sum(map(len, edit.append)) > 4096:
        file.rewrite(edit)
    else:
        file.append(edit.append)


def finish_pending(folder: Path, paths: Sequence[Path]) -> None:
    """Complete the change that a killed process left, and clear its temporary files."""
    for path in (folder / JOURNAL_FILE, *paths):
        for temporary in path.parent.glob(f".{path.name}.????????.tmp"):
            temporary.unlink()
    journal = folder / JOURNAL_FILE
    if not journal.exists():
        return
    try:
        totals = msgspec.msgpack.decode(journal.read_bytes(), type=_Totals)
    except msgspec.DecodeError:
        raise InputError(f"{journal} is damaged. Check the ledger, then delete it.") from None
    for path in paths:
        file = LineFile.read(path)
        file.rewrite(file.edit_towards(totals.get(path.name, {})))
    journal.unlink()
