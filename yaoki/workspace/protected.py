"""Keep a copy of the files that a check rests on, and put back any that the agent changes."""

import math
import os
import shutil
import stat
import uuid
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Self

import msgspec

from yaoki.util.atomic_write import write_atomically
from yaoki.util.errors import InputError
from yaoki.util.sizes import MIB
from yaoki.util.text import one_line
from yaoki.workspace.files import CACHES, walk
from yaoki.workspace.runner_files import RUNNER_FILES, count_overrides

_TOTAL_BYTES = 512 * MIB

_Content = tuple[int, bytes]
"""A file's mode and bytes, or a symbolic link's mode and target."""


def find_protected(workspace: Path, globs: Iterable[str], *, skip: Path | None = None) -> set[str]:
    """Return the files that the globs match. A folder stands for all that is in it.

    Raise InputError if a glob matches nothing, or the files are too large to keep.
    """
    found: set[str] = set()
    for glob in globs:
        if not (files := _matches(workspace, glob, skip)):
            raise InputError(
                f"protect: `{one_line(glob)}` matches no file in {workspace}. "
                "Write it from the workspace, like tests/** or **/*_test.go."
            )
        found |= files
    if sum(os.lstat(path).st_size for path in found) > _TOTAL_BYTES:
        raise InputError(f"protect: the files are over the limit of {_TOTAL_BYTES // MIB} MiB.")
    return found


def _matches(workspace: Path, glob: str, skip: Path | None) -> set[str]:
    pattern = glob.strip().removesuffix("/**")
    try:
        matches = [workspace] if pattern in ("**", ".") else list(workspace.glob(pattern))
    except (ValueError, IndexError, NotImplementedError):
        return set()
    unnamed_caches = set(CACHES) - set(Path(pattern).parts)
    skipped = skip if skip and not workspace.is_relative_to(skip) else None
    files: set[str] = set()
    for match in matches:
        if unnamed_caches.intersection(match.relative_to(workspace).parts):
            continue
        if skipped and match.is_relative_to(skipped):
            continue
        if match.is_symlink():  # the link, and below, what it leads to
            files.add(str(match.parent.resolve() / match.name))
        if match.is_dir():
            files.update(walk(match.resolve(), skip=skipped))
        elif match.is_file():
            files.add(str(match.resolve()))
    # A write to a link changes the file that it leads to.
    targets = [Path(os.path.realpath(path)) for path in filter(os.path.islink, files)]
    root = workspace.resolve()
    inside = (path for path in targets if path.is_relative_to(root) and path.is_file())
    return files | set(map(str, inside))


class ProtectedFiles(msgspec.Struct):
    """The copy is in memory, out of the agent's reach. It is saved only in case of a kill."""

    workspace: bytes
    originals: dict[bytes, _Content]
    absent: list[bytes] = []
    """Where a new file, such as a conftest.py, would govern the protected ones."""

    @classmethod
    def copy(cls, workspace: Path, paths: Collection[str]) -> Self:
        contents = ((os.fsencode(path), _read(path)) for path in paths)
        originals = {path: content for path, content in contents if content}
        own_folders = map(Path, {path.rpartition("/")[0] for path in paths})
        folders = {folder for own in own_folders for folder in (own, *own.parents)}
        root = workspace.resolve()
        inside = (folder for folder in folders if folder.is_relative_to(root))
        places = (os.fsencode(f"{folder}/{name}") for folder in inside for name in RUNNER_FILES)
        return cls(bytes(workspace), originals, [p for p in places if not os.path.lexists(p)])

    def save(self, file: Path) -> None:
        write_atomically(file, msgspec.msgpack.encode(self))

    @classmethod
    def load(cls, file: Path) -> Self | None:
        try:
            return msgspec.msgpack.decode(file.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return None

    def put_back(self, keep_in: Path, *, changed_before: float = math.inf) -> list[str]:
        """Restore each file that differs, and return their names. What it replaces is kept."""
        restored = []
        for name, original in self._changed():
            path = Path(name)
            if path.exists() and path.lstat().st_ctime > changed_before:
                continue
            shown = os.path.relpath(name, os.fsdecode(self.workspace))
            _clear_the_way(path, keep_in)
            if original:
                _write(path, original)
            restored.append(os.fsencode(shown).decode(errors="replace"))
        return sorted(restored)

    def _changed(self) -> Iterator[tuple[str, _Content | None]]:
        """Yield each changed file with its original. A new one that overrides tests has none."""
        for raw_path, original in self.originals.items():
            if _read(name := os.fsdecode(raw_path), len(original[1])) != original:
                yield name, original
        for name in map(os.fsdecode, filter(os.path.isfile, self.absent)):
            if (content := _read(os.path.realpath(name))) and count_overrides(content[1]):
                yield name, None


def _read(path: str, size: int | None = None) -> _Content | None:
    """Return None for what cannot be read, is no file, or is not of the size given."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return stat.S_IFLNK, bytes(Path(path).readlink())
        if stat.S_ISREG(status.st_mode) and size in (None, status.st_size):
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (Path doubles the time)
                return status.st_mode, file.read()
    except OSError:
        pass
    return None


def _clear_the_way(path: Path, keep_in: Path) -> None:
    """Move away what is at the path, or a file or link that stands in for one of its folders."""
    for part in [*reversed(path.parents), path]:
        if part.is_symlink() or (part.exists() and (part == path or not part.is_dir())):
            keep_in.mkdir(parents=True, exist_ok=True)
            shutil.move(part, keep_in / f"{uuid.uuid4().hex[:6]}-{part.name[-200:]}")
    path.parent.mkdir(parents=True, exist_ok=True)


def _write(path: Path, content: _Content) -> None:
    mode, data = content
    if stat.S_ISLNK(mode):
        path.symlink_to(os.fsdecode(data))
    else:
        write_atomically(path, data)
        path.chmod(stat.S_IMODE(mode))
