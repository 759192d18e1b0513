"""Read other programs' JSON without assuming its shape."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

_LARGEST_NUMBER = 1e15
_YEARS = range(1971, 3000)


class Node:
    """A JSON value. What is missing, or has the wrong type, reads as empty."""

    __slots__ = ("value",)

    def __init__(self, value: Any = None) -> None:
        self.value = value

    def __getitem__(self, key: str) -> "Node":
        return Node(self.value.get(key) if isinstance(self.value, dict) else None)

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __iter__(self) -> Iterator["Node"]:
        return map(Node, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        return str(self.value) if type(self.value) in (str, int) else ""

    @property
    def prose(self) -> str:
        """Return a message's text, whether it is a string or a list of parts."""
        parts = list(self) or [self]
        return "\n".join(words for part in parts if (words := part.text or part["text"].text))

    @property
    def number(self) -> float | None:
        usable = type(self.value) in (int, float) and abs(self.value) < _LARGEST_NUMBER
        return float(self.value) if usable else None

    @property
    def integer(self) -> int | None:
        return None if (number := self.number) is None else int(number)

    @property
    def epoch(self) -> float | None:
        """Parse an ISO 8601 string into epoch seconds. With no zone, it is UTC."""
        try:
            moment = datetime.fromisoformat(self.text)
        except ValueError:
            return None
        if moment.year not in _YEARS:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def total(self, *keys: str) -> int | None:
        """Sum these counts. Return None for zero, which providers write for "unknown"."""
        return sum(self[key].integer or 0 for key in keys) or None
