"""The rules for an agent that goes round: its results have all been seen before."""

from collections import deque

from yaoki.traces.events import StopMode
from yaoki.util.text import counted, duration
from yaoki.watch.calls import Call
from yaoki.watch.polling import pause_of
from yaoki.watch.recent import Recent
from yaoki.watch.results import Result
from yaoki.watch.verdicts import Stop

OLD_RESULTS = 6
REPEATS = 3
COPIES = 4
CALLS_PER_LOOK = 4
UNHURRIED_S = 60
HASTY_LOOKS = 40
HASTY_S = 10
WINDOW = 40
OLD_IN_WINDOW = 33


class Streak:
    """Old results in a row. Copies of a call that were made together count once."""

    def __init__(self, first: int) -> None:
        self.length = 0
        self.repeats = 0
        self._first = first
        self._waits = 0
        self._unhurried = 0
        self._paused_s = 0.0
        self._elapsed_s = 0.0
        self._last_batches: Recent[int, int] = Recent(1024)

    @property
    def is_wait(self) -> bool:
        # A pause may be followed by a few other calls. And whatever their names, calls that
        # succeed and mostly come round slowly are looks at something.
        comes_round_slowly = self._unhurried >= REPEATS and 2 * self._unhurried > self.length
        return self._waits * CALLS_PER_LOOK >= self.length or comes_round_slowly

    def extend(self, result: Result, gap_s: float) -> None:
        """`gap_s` is the time since the result before."""
        call = result.call
        self._elapsed_s += gap_s
        if self._last_batches.get(call.action) == call.batch:
            return
        self.length += 1
        self.repeats += call.action in self._last_batches
        self._last_batches.put(call.action, call.batch)
        self._unhurried += result.failure is None and gap_s >= UNHURRIED_S
        pause_s = pause_of(result)
        self._waits += pause_s is not None
        self._paused_s += pause_s or 0

    def going_round(self, last: Result) -> Stop | None:
        # Reading a dozen files for a second time is not a loop; starting on a third time is.
        if self.length < OLD_RESULTS or self.repeats < REPEATS:
            return None
        return last.stop(
            StopMode.LOOPING,
            self._first,
            f"brought no new result: {self.length} in a row (the limit is {OLD_RESULTS}), "
            f"going round {counted(len(self._last_batches), 'distinct call')}",
        )

    def flooding(self, call: Call, copies: int) -> Stop | None:
        if copies < COPIES or call.action not in self._last_batches or self.is_wait:
            return None
        return Stop(
            StopMode.LOOPING,
            f"Calls from {self._first} on brought no new result, and call {call.number} asks for "
            f"one of them {copies} times at once (the limit is {COPIES}): {call}.",
        )

    def overlong_wait(self, last: Result, idle_s: float | None, wait_s: float) -> Stop | None:
        """Where the trace has no times, the pauses that the calls ask for stand in."""
        waited_s = self._paused_s if idle_s is None else idle_s
        is_hasty = not self._paused_s and self._elapsed_s < HASTY_S * self.length
        if self.repeats and waited_s > wait_s:
            why = f"for {duration(waited_s)}, over wait_s of {duration(wait_s)}"
        elif self.length >= HASTY_LOOKS and self.repeats >= REPEATS and is_hasty:
            why = f"{self.length} times with no pause (the limit is {HASTY_LOOKS})"
        else:
            return None
        return last.stop(StopMode.LOOPING, self._first, f"polled an unmoving output {why}")


class Window:
    """Catches a long cycle in which one step differs each time, and so breaks every streak."""

    def __init__(self) -> None:
        self._results: deque[tuple[Call, bool]] = deque()
        self._old = 0

    def clear(self) -> None:
        self._results.clear()
        self._old = 0

    def add(self, result: Result) -> Stop | None:
        self._results.append((result.call, not result.is_new))
        self._old += not result.is_new
        if len(self._results) > WINDOW:
            self._old -= self._results.popleft()[1]
        if self._old < OLD_IN_WINDOW:
            return None
        if 2 * len({call.action for call, _ in self._results}) > len(self._results):
            return None  # a second reading of many files
        what = (
            f"held {self._old} old results in {len(self._results)} (the limit is {OLD_IN_WINDOW})"
        )
        return result.stop(StopMode.LOOPING, self._results[0][0].number, what)
