"""Walk a workspace without entering what tools generate."""

import os
from collections.abc import Iterator
from pathlib import Path

CACHES = (".git", "__pycache__", "node_modules", ".venv", ".pytest_cache", ".DS_Store")
"""Names that are neither work nor tests, even where git does not ignore them."""


def walk(folder: Path, *, skip: Path | None = None) -> Iterator[str]:
    """Yield the path of each file and symbolic link below the folder, but none below `skip`."""
    pending, skipped = [str(folder)], str(skip)
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = [entry for entry in listing if entry.name not in CACHES]
        except OSError:
            continue
        for entry in entries:
            if entry.is_file(follow_symlinks=False) or entry.is_symlink():
                yield entry.path
            elif entry.is_dir() and entry.path != skipped:
                pending.append(entry.path)
