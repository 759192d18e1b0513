"""Detect a context window that is nearly full, or compacted again and again."""

from yaoki.traces.events import StopMode
from yaoki.watch.verdicts import Stop

FULL = 0.92
COMPACTIONS = 3


class Context:
    """The size of one session's context, and its compactions since the last new result."""

    def __init__(self, window: int | None = None) -> None:
        self.tokens: int | None = None
        self._window = window
        self._compactions = 0
        self._reported = False

    @property
    def stop(self) -> Stop | None:
        if self._compactions >= COMPACTIONS:
            return Stop(
                StopMode.CONTEXT_BLOAT,
                f"The context was compacted {self._compactions} times with no new result "
                f"in between (the limit is {COMPACTIONS}).",
            )
        if self._share > FULL and not self._reported:
            return Stop(
                StopMode.CONTEXT_BLOAT,
                f"The context holds {self.tokens:,} of {self._window:,} tokens, "
                f"over the limit of {FULL:.0%}.",
            )
        return None

    def measure(self, tokens: int | None, window: int | None = None) -> None:
        self.tokens = tokens or self.tokens
        self._window = window or self._window
        self._reported = self._reported and self._share > FULL

    def compact(self) -> None:
        self._compactions += 1
        self.tokens = None
        self._reported = False

    def note_progress(self) -> None:
        self._compactions = 0

    def note_intervention(self, mode: str) -> None:
        """Report a full window only once if the session goes on, as in watch-only mode."""
        self._compactions = 0
        self._reported = self._reported or mode in ("", StopMode.CONTEXT_BLOAT)

    @property
    def _share(self) -> float:
        # Compared first, since a quotient of arbitrary integers can overflow.
        if not self.tokens or not self._window or min(self.tokens, self._window) < 0:
            return 0
        return min(self.tokens, self._window) / self._window
