"""Writes that a reader never sees half done."""

import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path


def write_atomically(
    path: str | Path, content: str | bytes | Iterable[bytes], *, durable: bool = False
) -> None:
    """Replace a file in one step. With `durable`, the new file also survives a power cut."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with temporary.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    if durable:
        sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
