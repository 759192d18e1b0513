"""Opening a recorded run, whichever program wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from yaoki.errors import InputError
from yaoki.traces.events import Event, parse_event
from yaoki.traces.lines import json_object, read_lines


@dataclass(frozen=True)
class Trace:
    path: Path
    format: str

    def events(self) -> Iterator[Event]:
        for line in read_lines(self.path):
            if (row := json_object(line)) and (event := parse_event(row)):
                yield event


def open_trace(path: Path) -> Trace:
    trace = Trace(path, "yaoki")
    if next(trace.events(), None) is None:
        raise InputError(f"{path} is not a trace in a format that yaoki reads.")
    return trace
