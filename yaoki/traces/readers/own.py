"""yaoki's own traces, and the events.jsonl of a command agent."""

from collections.abc import Iterable, Iterator

from yaoki.traces.api_errors import classify
from yaoki.traces.events import Event, parse_event
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader

# Other programs' logs have rows of type `output`, `compaction` and so on: those prove nothing.
_TELLING_TYPES = {"start", "model", "tool_start", "tool_end", "alive", "beat", "api_error", "end"}


class OwnTrace(Reader):
    format = "yaoki"

    @staticmethod
    def recognises(row: Node) -> bool:
        return row["type"].text in _TELLING_TYPES

    def read(self, row: Node) -> Iterator[Event]:
        if event := parse_event(row.value):
            yield classify(event) if event.type == "api_error" and "kind" not in row else event

    def read_all(self, rows: Iterable[Node]) -> Iterator[Event]:
        return self._unstamped(rows)
