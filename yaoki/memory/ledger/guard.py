"""Keeps a running agent from changing the ledger.

While a run is live, the state folder has a trusted copy of each file. A line that is missing from
the file is restored, and one that is missing from the copy is withheld until a person reviews it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from yaoki.config.project import Project
from yaoki.memory.ledger.file import LedgerFile, positions_of
from yaoki.memory.ledger.line_file import Edit, LineFile, write_lines
from yaoki.util.files import write_atomically
from yaoki.util.text import counted


class _Run(msgspec.Struct):
    pid: int
    born: float | None
    """When the process started, since a process id is reused."""
    live: bool = True
    notes: list[str] = []


class Guard:
    """The live runs, trusted copies and withheld lines. Use it only under the ledger's lock."""

    def __init__(self, project: Project) -> None:
        self._folder = project.state / "guard"
        self._runs_file = self._folder / "runs.json"
        stored = LineFile.read(self._runs_file).content
        try:
            self._runs = msgspec.json.decode(stored, type=dict[str, _Run])
        except msgspec.DecodeError:
            self._runs = {}

    @property
    def is_active(self) -> bool:
        return any(run.live for run in self._runs.values())

    def trusted_copy(self, path: Path) -> Path:
        return self._folder / f"trusted-{path.name}"

    def withheld_list(self, path: Path) -> Path:
        return self._folder / f"withheld-{path.name}"

    def read_checked(self, path: Path) -> LedgerFile:
        """Read a ledger file, first undoing or withholding whatever yaoki did not write."""
        file, listed = LineFile.read(path), LineFile.read(self.withheld_list(path))
        if not self.is_active or not self.trusted_copy(path).exists():
            return LedgerFile(file, listed.lines)
        trusted = LineFile.read(self.trusted_copy(path))
        if file.content == trusted.content:
            listed.path.unlink(missing_ok=True)
            return LedgerFile(file)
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
            write_lines(path, trusted.edited(Edit(append=foreign)), sources=[path, trusted.path])
        return LedgerFile(LineFile.read(path), foreign)

    def begin(self, run_id: str, files: Sequence[LedgerFile]) -> None:
        self._folder.mkdir(exist_ok=True)
        for file in files:
            content = _joined(file.lines) if file.withheld else file.raw.content
            write_lines(self.trusted_copy(file.raw.path), content, sources=[file.raw.path])
        self._runs[run_id] = _Run(os.getpid(), _start_time(os.getpid()))
        self._save()

    def end(self, run_id: str) -> list[str]:
        if run := self._runs.pop(run_id, None):
            self._save()
        return run.notes if run else []

    def drop_stale_withheld(self, file: LedgerFile) -> None:
        """Unlist withheld lines that left the file, which stay listed in case git restores them."""
        if len(file.withheld) < len(file.listed_as_withheld):
            present = [file.raw.lines[position] for position in file.withheld]
            write_atomically(self.withheld_list(file.raw.path), _joined(present), durable=True)

    def release_dead_runs(self) -> None:
        """Stop guarding for killed runs. Call it after the check: later edits are the user's."""
        for run in self._runs.values():
            if run.live and _start_time(run.pid) != run.born:
                run.live = False
                self._save()

    def _note(self, note: str) -> None:
        for run in self._runs.values():
            if run.live:
                run.notes.append(note)
        self._save()

    def _save(self) -> None:
        write_atomically(self._runs_file, msgspec.json.encode(self._runs), durable=True)
        if not self.is_active:
            for copy in self._folder.glob("trusted-*"):
                copy.unlink()


def _without(lines: Sequence[bytes], others: Sequence[bytes]) -> list[bytes]:
    shared = set(positions_of(others, lines))
    return [line for position, line in enumerate(lines) if position not in shared and line.strip()]


def _joined(lines: Sequence[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines if line)


def _start_time(pid: int) -> float | None:
    """Return the seconds from boot to the process's start, which a clock change cannot move."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return round(process.create_time() - psutil.boot_time())
    except psutil.Error:
        return None
