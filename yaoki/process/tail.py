"""Reading what other programs write, in bounded memory."""

from pathlib import Path

from yaoki.util.sizes import KIB, MIB, TRACE_LINE_BYTES
from yaoki.util.text import plain


class LineSplitter:
    """Holds back an unfinished line, and drops one that outgrows the limit."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._dropping = False

    def feed(self, chunk: bytes) -> list[str]:
        *finished, rest = chunk.split(b"\n")
        lines = []
        for piece in finished:
            if not self._dropping:
                lines.append((self._pending + piece).decode("utf-8-sig", errors="replace").strip())
            self._pending.clear()
            self._dropping = False
        if not self._dropping:
            self._pending += rest
        if len(self._pending) > TRACE_LINE_BYTES:
            self._pending.clear()
            self._dropping = True
        return [line for line in lines if line]


class FileTail:
    """Follows a file that another process appends to. It need not exist yet."""

    def __init__(self, path: Path, *, offset: int = 0) -> None:
        self.path = path
        self._offset = offset
        self._splitter = LineSplitter()

    def new_lines(self, limit: int = 32 * MIB) -> list[str]:
        try:
            size = self.path.stat().st_size
            if size == self._offset:
                return []
            if size < self._offset:  # it was started afresh
                self._offset, self._splitter = 0, LineSplitter()
            with self.path.open("rb") as file:
                file.seek(self._offset)
                chunk = file.read(min(limit, size))
        except OSError:
            return []
        self._offset += len(chunk)
        return self._splitter.feed(chunk)


class OutputTail:
    """The last of what a program printed, however much that was."""

    def __init__(self, limit: int = 16 * KIB) -> None:
        self._limit = limit
        self._kept = b""
        self._cut = False
        self.grew = False

    def feed(self, chunk: bytes) -> None:
        self._cut |= len(self._kept) + len(chunk) > self._limit
        self._kept = (self._kept + chunk[-self._limit :])[-self._limit :]
        self.grew = True

    def take(self, *, whole_lines: bool = False) -> str:
        """What came since the last call. Half a secret cannot be redacted, so no word is split."""
        end = max(map(self._kept.rfind, b"\r\n")) + 1 if whole_lines else len(self._kept)
        taken, self._kept, self.grew = self._kept[:end], self._kept[end:], False
        if self._cut and taken:
            taken, self._cut = b" ".join([b"[...]", *taken.split(maxsplit=1)[1:]]), False
        return plain(taken.decode(errors="replace")).strip()
