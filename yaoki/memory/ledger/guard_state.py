"""The guard's state: trusted copies of the ledger while runs are live, and what they exposed."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from yaoki.config.project import Project
from yaoki.memory.ledger.file import Book, positions_of
from yaoki.memory.ledger.line_file import Edit, LineFile
from yaoki.util.files import write_atomically
from yaoki.util.text import counted


class _Run(msgspec.Struct):
    pid: int
    born: float | None
    """When the process started, since a process id is reused."""
    live: bool = True
    notes: list[str] = []


class Custody:
    """Use it only under the ledger's lock."""

    def __init__(self, project: Project) -> None:
        self._folder = project.state / "guard"
        self._runs_file = self._folder / "runs.json"
        stored = LineFile.read(self._runs_file).content
        try:
            self._runs = msgspec.json.decode(stored, type=dict[str, _Run])
        except msgspec.DecodeError:
            self._runs = {}

    @property
    def is_watching(self) -> bool:
        return any(run.live for run in self._runs.values())

    def trusted_copy(self, path: Path) -> Path:
        return self._folder / f"trusted-{path.name}"

    def withheld_list(self, path: Path) -> Path:
        return self._folder / f"withheld-{path.name}"

    def open_book(self, path: Path) -> Book:
        """Read a ledger file, first undoing or withholding whatever yaoki did not write."""
        file, listed = LineFile.read(path), LineFile.read(self.withheld_list(path))
        if not self.is_watching or not self.trusted_copy(path).exists():
            return Book(file, listed.lines)
        trusted = LineFile.read(self.trusted_copy(path))
        if file.content == trusted.content:
            listed.path.unlink(missing_ok=True)
            return Book(file)
        foreign, missing = _without(file.lines, trusted.lines), _without(trusted.lines, file.lines)
        if new := _without(foreign, listed.lines):
            self._note(
                f"{counted(len(new), 'line')} that yaoki did not write appeared in {path.name} "
                "during the run: withheld from recall until `yaoki review` accepts the change."
            )
        if foreign != listed.lines:
            write_atomically(listed.path, _joined(foreign), durable=True)
        if missing:
            self._note(
                f"{counted(len(missing), 'line')} of {path.name}, deleted or altered during "
                "the run, had to be restored. If that was you, do it again between runs."
            )
            write_atomically(path, trusted.edited(Edit(append=foreign)), durable=True)
        return Book(LineFile.read(path), foreign)

    def begin(self, run_id: str, books: Sequence[Book]) -> None:
        self._folder.mkdir(exist_ok=True)
        for book in books:
            content = _joined(book.lines) if book.withheld else book.file.content
            write_atomically(self.trusted_copy(book.file.path), content, durable=True)
        self._runs[run_id] = _Run(os.getpid(), _birth(os.getpid()))
        self._save()

    def end(self, run_id: str) -> list[str]:
        if run := self._runs.pop(run_id, None):
            self._save()
        return run.notes if run else []

    def drop_stale_withheld(self, book: Book) -> None:
        """A withheld line that has left the file is listed still, in case git brings it back."""
        if len(book.withheld) < len(book.withheld_lines):
            present = [book.file.lines[position] for position in book.withheld]
            write_atomically(self.withheld_list(book.file.path), _joined(present), durable=True)

    def release_dead_runs(self) -> None:
        """Once a killed run's changes are known, later ones are the user's own."""
        for run in self._runs.values():
            if run.live and _birth(run.pid) != run.born:
                run.live = False
                self._save()

    def _note(self, note: str) -> None:
        for run in self._runs.values():
            if run.live:
                run.notes.append(note)
        self._save()

    def _save(self) -> None:
        write_atomically(self._runs_file, msgspec.json.encode(self._runs), durable=True)
        if not self.is_watching:
            for copy in self._folder.glob("trusted-*"):
                copy.unlink()


def _without(lines: Sequence[bytes], others: Sequence[bytes]) -> list[bytes]:
    shared = set(positions_of(others, lines))
    return [line for position, line in enumerate(lines) if position not in shared and line.strip()]


def _joined(lines: Sequence[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines if line)


def _birth(pid: int) -> float | None:
    """Seconds from boot to the process's start, which setting the clock does not move."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return round(process.create_time() - psutil.boot_time())
    except psutil.Error:
        return None
