"""The hooks' files in the state folder, and the background process that keeps them current."""

import fcntl
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yaoki.config.project import Project

WAIT_S = 5
"""Hooks wait this long for an update, counted from its start, and then go on without it."""
TRANSCRIPT_FILE = "transcript"
ENDED_FILE = "ended"


class HookState:
    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self.state = state
        self.folder = state / "hooks"
        self.index = self.folder / "index"
        self.version_file = self.index / "version"
        self._running_file = self.folder / "running.lock"

    def project(self) -> "Project":
        from yaoki.config.project import Project

        return Project(self.root, home=self.state.parents[1])

    def version(self) -> bytes:
        """Return a value that changes with any file that decides what is taught."""
        files = [self.root / "failures.jsonl", self.root / "archived.jsonl"]
        names = ("worked-calls.json", "purged.txt", "guard/withheld-failures.jsonl")
        versions = []
        for path in (*files, *(self.state / name for name in names)):
            with suppress(OSError):
                stat = path.stat()
                versions.append((stat.st_ino, stat.st_size, stat.st_ctime_ns))
        return repr(versions).encode()

    def refresh_index(self) -> bool:
        """Return whether the index matches the ledger, after a short wait for an update if not.

        An outdated index is never used, as it may hold a lesson that has since been withdrawn.
        """
        if not self._is_current() and self.wait_for_update() and not self._is_current():
            self.start_update()
            self.wait_for_update()
        return self._is_current()

    def start_update(self) -> None:
        """Start `yaoki.hooks.update`, detached, since agents soon kill a hook that goes on."""
        import subprocess

        with self._running_file.open("w") as running, (self.folder / "update.log").open("w") as log:
            fcntl.flock(running, fcntl.LOCK_SH)  # the child inherits it, and holds it for life
            subprocess.Popen(
                [sys.executable, "-P", "-m", "yaoki.hooks.update", self.root, self.state],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[running.fileno()],
                start_new_session=True,
            )

    def wait_for_update(self, wait_s: float = WAIT_S) -> bool:
        """Return True once no update runs, or False once the latest is `wait_s` old."""
        with suppress(FileNotFoundError), self._running_file.open() as running:
            deadline = self._running_file.stat().st_mtime + wait_s
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(running, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.time() > deadline:
                    return False
                time.sleep(0.02)
        return True

    def _is_current(self) -> bool:
        with suppress(OSError):
            return self.version_file.read_bytes() == self.version()
        return False
