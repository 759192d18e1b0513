"""A clock that counts only the time in which the watchdog could have seen something."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

TICK_S = 0.5
"""The clock must be read about this often, or it takes the gap for a pause."""

_PAUSE_S = 2.0


class Clock(Protocol):
    def now(self) -> float: ...

    def take_missed(self) -> float: ...

    def wait(self, wake: threading.Event, seconds: float) -> bool: ...


class AwakeClock:
    """Counts seconds since it was first read, less sleep and pauses."""

    def __init__(
        self,
        monotonic: Callable[[], float] = time.monotonic,
        wall: Callable[[], float] = time.time,
    ) -> None:
        self._monotonic = monotonic
        self._wall = wall
        self._last: tuple[float, float] | None = None
        self._awake = 0.0
        self._missed = 0.0

    def now(self) -> float:
        reading = (self._monotonic(), self._wall())
        last, self._last = self._last or reading, reading
        passed = self._last[0] - last[0]
        charged = passed if passed < _PAUSE_S else 0.0
        # Most systems stop the monotonic clock during sleep; then only the wall clock shows it.
        gap = max(passed, self._last[1] - last[1]) - charged
        if gap >= _PAUSE_S:
            self._missed += gap
        self._awake += charged
        return self._awake

    def take_missed(self) -> float:
        """The seconds of sleep or pause since the last call."""
        missed, self._missed = self._missed, 0.0
        return missed

    def wait(self, wake: threading.Event, seconds: float) -> bool:
        """Sleep for at most one tick. Return True as soon as `wake` is set."""
        return wake.wait(min(seconds, TICK_S))
