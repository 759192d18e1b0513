"""The rules that judge one agent, or one sub-agent, by its results."""

from dataclasses import dataclass, field

from yaoki.text import counted, duration, one_line
from yaoki.traces.events import StopMode
from yaoki.watch.polling import pause_of
from yaoki.watch.recent import Recent
from yaoki.watch.results import Result
from yaoki.watch.verdicts import Stop

OLD_RESULTS = 6
REPEATS = 3
FAILURES_ALIKE = 7
FAILED_BATCHES = 3
FUTILE_ROUNDS = 8
CALLS_IN_A_ROUND = 4
HASTY_LOOKS = 40
HASTY_S = 10
UNHURRIED_S = 60
_SHORT_STREAK = 3


@dataclass
class _Streak:
    """Results in a row that were all seen before."""

    first: int
    length: int = 0
    repeats: int = 0
    waits: int = 0
    paused_s: float = 0
    actions: Recent[int, None] = field(default_factory=lambda: Recent(1024))

    @property
    def is_wait(self) -> bool:
        # A pause may be followed by a few looks.
        return self.waits * CALLS_IN_A_ROUND >= self.length


@dataclass(frozen=True)
class _Rounds:
    """Runs of one call that have all failed in the same way."""

    failure: int
    first: int
    last_position: int
    count: int


class Loops:
    def __init__(self, wait_s: float) -> None:
        self.stop: Stop | None = None
        """Stands until there is a new result."""
        self._wait_s = wait_s
        self._position = 0
        self._last_t: float | None = None
        self._streak: _Streak | None = None
        self._failures: list[Result] = []
        self._failed_in_a_row = 0
        self._rounds: Recent[int, _Rounds] = Recent(64)
        self._futile: Stop | None = None

    @property
    def is_struggling(self) -> bool:
        """The last few calls were repeats or failures, though too few for a verdict."""
        streak = self._streak
        repeating = streak and streak.length >= _SHORT_STREAK and streak.repeats
        waiting = streak and streak.is_wait
        return bool(repeating and not waiting) or self._failed_in_a_row >= _SHORT_STREAK

    def observe(self, result: Result, idle_s: float | None) -> None:
        """`idle_s` is the time since the run last had a new result, in any lane."""
        self._position += 1
        self._failed_in_a_row = 0 if result.failure is None else self._failed_in_a_row + 1
        pause = None if result.is_new else self._pause(result)
        self._last_t = result.end.t
        self._count_round(result, is_wait=pause is not None)
        if result.is_new:
            self._streak = None
            self._failures = [] if result.failure is None else [result]
            self.stop = self._futile
            return
        streak = self._extend_streak(result, pause)
        if streak.is_wait:
            self._failures = []
            self._rounds.clear()
            found = self._overlong_wait(streak, result, idle_s)
        else:
            found = self._failing_alike(result) or _repeating(streak, result) or self._futile
        self.stop = self.stop or found

    def _pause(self, result: Result) -> float | None:
        pause, now = pause_of(result), result.end.t
        if pause is None and result.failure is None and now and self._last_t is not None:
            return 0 if now - self._last_t >= UNHURRIED_S else None
        return pause

    def _extend_streak(self, result: Result, pause: float | None) -> _Streak:
        streak = self._streak = self._streak or _Streak(result.call.number)
        streak.length += 1
        streak.repeats += result.action in streak.actions
        streak.actions.put(result.action, None)
        streak.waits += pause is not None
        streak.paused_s += pause or 0
        return streak

    def _overlong_wait(self, streak: _Streak, last: Result, idle_s: float | None) -> Stop | None:
        waited = streak.paused_s if idle_s is None else idle_s
        if streak.repeats and waited > self._wait_s:
            why = f"for {duration(waited)}, over wait_s of {duration(self._wait_s)}"
        elif (
            streak.length >= HASTY_LOOKS and not streak.paused_s and waited < HASTY_S * HASTY_LOOKS
        ):
            why = f"{streak.length} times with no pause (the limit is {HASTY_LOOKS})"
        else:
            return None
        return _stop(StopMode.LOOPING, streak.first, last, f"polled an unmoving output {why}")

    def _failing_alike(self, result: Result) -> Stop | None:
        if result.failure is None:
            self._failures = []
            return None
        failures = self._failures = [*self._failures[-63:], result]
        if (
            len(failures) < FAILURES_ALIKE
            or len({failure.call.batch for failure in failures}) < FAILED_BATCHES
            or len({failure.action for failure in failures}) <= REPEATS
        ):
            return None
        what = f"differ, yet {len(failures)} in a row failed alike (the limit is {FAILURES_ALIKE})"
        return _stop(StopMode.SESSION_DEAD, failures[0].call.number, result, what)

    def _count_round(self, result: Result, *, is_wait: bool) -> None:
        """Edits are new results, so only the test between them can show that they are futile."""
        before = self._rounds.pop(result.action, None)
        if before or (result.is_new and result.failure is not None):
            self._futile = None
        if result.failure is None or is_wait:
            return
        first, count = result.call.number, 1
        if (
            before
            and before.failure == result.failure
            and self._position - before.last_position <= CALLS_IN_A_ROUND
        ):
            first, count = before.first, before.count + 1
        self._rounds.put(result.action, _Rounds(result.failure, first, self._position, count))
        if count >= FUTILE_ROUNDS:
            what = f"hold {count} rounds that ended in one failure (the limit is {FUTILE_ROUNDS})"
            self._futile = _stop(StopMode.LOOPING, first, result, what)


def _repeating(streak: _Streak, last: Result) -> Stop | None:
    # Reading a dozen files for a second time is not a loop; starting on a third time is.
    if streak.length < OLD_RESULTS or streak.repeats < REPEATS:
        return None
    what = (
        f"brought no new result: {streak.length} in a row (the limit is {OLD_RESULTS}), "
        f"going round {counted(len(streak.actions), 'distinct call')}"
    )
    return _stop(StopMode.LOOPING, streak.first, last, what)


def _stop(mode: StopMode, first: int, last: Result, what: str) -> Stop:
    lane = last.call.start.lane
    whose = f" of sub-agent {one_line(lane, 40)}" if lane else ""
    output = one_line(last.end.output[-160:]) or "no output"
    return Stop(
        mode,
        f"Calls {first} to {last.call.number}{whose} {what}. "
        f"The last was {last.call}, which gave: {output}",
    )
