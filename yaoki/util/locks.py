"""File locks that the system releases when their process dies, however it dies."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def try_lock(path: Path, *, wait_s: float = 0) -> BaseFileLock | None:
    """The held lock, which any thread may release, or None if another holder has it."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=wait_s)
    except Timeout:
        return None
    return lock


def is_locked(path: Path, *, wait_s: float = 0.1) -> bool:
    # The shortest wait outlasts another process that is only looking, as this one is.
    lock = try_lock(path, wait_s=wait_s)
    if lock:
        lock.release()
    return lock is None
