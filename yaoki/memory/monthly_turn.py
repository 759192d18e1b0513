"""After months asleep, a worker starts every late run at once. One of them is enough."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock

from yaoki.files import write_atomically
from yaoki.project import Project


@contextmanager
def monthly_turn(project: Project, *, due: datetime) -> Iterator[bool]:
    """Wait for other monthly runs, then say whether work that fell due at `due` is still undone."""
    done_file = project.state / "monthly-done.txt"
    with FileLock(project.state / "monthly.lock"):
        now = datetime.now(UTC)
        try:
            is_done = due <= datetime.fromisoformat(done_file.read_text()) <= now
        except (FileNotFoundError, ValueError):
            is_done = False
        yield not is_done
        if not is_done:
            write_atomically(done_file, now.isoformat())
