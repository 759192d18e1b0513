"""After a long sleep, a worker starts every late run at once. One of them is enough."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock

from yaoki.config.project import Project
from yaoki.util.files import write_atomically

CAUGHT_UP = "Another run has caught up since this was due."


@contextmanager
def turn(project: Project, chore: str, *, due: datetime) -> Iterator[bool]:
    """Wait for the chore's other runs, then say whether what fell due at `due` is still undone."""
    done_file = project.state / f"{chore}-done.txt"
    with FileLock(project.state / f"{chore}.lock"):
        now = datetime.now(UTC)
        try:
            is_done = due <= datetime.fromisoformat(done_file.read_text()) <= now
        except (FileNotFoundError, ValueError):
            is_done = False
        yield not is_done
        if not is_done:
            write_atomically(done_file, now.isoformat())
