"""What the readers of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import ClassVar

from yaoki.traces.api_errors import api_error
from yaoki.traces.events import Alive, ApiError, Event, Start
from yaoki.traces.readers.calls import Calls
from yaoki.traces.readers.node import Node
from yaoki.util.text import one_line

_TASK_CHARS = 60


class Reader(ABC):
    """Turns the rows of one recording into events."""

    format: ClassVar[str]
    agent: str | None = None

    def __init__(self, id_prefix: str = "c") -> None:
        self.session_id: str | None = None
        self.context_window: int | None = None
        self._calls = Calls(id_prefix)
        self._prompt: str | None = None
        self._now: float | None = None
        """When the row in hand was written, in epoch seconds, if it says."""

    @staticmethod
    @abstractmethod
    def recognises(row: Node) -> bool:
        """Whether this row shows that the file is in this format."""

    @abstractmethod
    def read(self, row: Node) -> Iterable[Event]:
        """The events that this row completes. One that was held back carries its epoch as `t`."""

    def finish(self) -> Iterable[Event]:
        """The events still held back when the rows run out."""
        return ()

    def read_all(self, rows: Iterable[Node]) -> Iterator[Event]:
        """A whole recording: a `start`, then events whose `t` rises from zero."""
        origin: float | None = None
        elapsed = 0.0
        for position, event in enumerate(self._unstamped(rows)):
            epoch = event.t or self._now
            if position == 0:
                yield self._start(epoch)
            if epoch is not None:
                origin = origin or epoch
                event.t = elapsed = max(elapsed, round(epoch - origin, 3))
            elif origin and not isinstance(event, Alive):
                event.t = elapsed  # where only results are dated, a call includes its reply's time
            yield event

    def _unstamped(self, rows: Iterable[Node]) -> Iterator[Event]:
        for row in rows:
            yield from self.read(row)
        yield from self.finish()

    def _start(self, epoch: float | None) -> Start:
        return Start(
            t=None if epoch is None else 0,
            ts=None if epoch is None else datetime.fromtimestamp(epoch, UTC).isoformat(),
            agent=self.agent,
            task=one_line(self._prompt or "", _TASK_CHARS) or None,
            prompt=self._prompt,
            session_id=self.session_id,
            context_window=self.context_window,
        )

    def _prompted(self, prompt: str = "") -> Alive:
        self._prompt = self._prompt or prompt or None
        return Alive(sign="started")

    def _api_error(self, message: str, status: int | None = None, *codes: str) -> ApiError:
        written = None if self._now is None else datetime.fromtimestamp(self._now, UTC)
        return api_error(message, status, codes=codes, now=written)
