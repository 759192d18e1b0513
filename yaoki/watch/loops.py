"""Judging one agent, or one sub-agent, by its results: is it working, waiting or looping?"""

from yaoki.watch.calls import Call
from yaoki.watch.failures import FailuresAlike, FutileRounds
from yaoki.watch.results import Result
from yaoki.watch.streaks import Streak, Window
from yaoki.watch.verdicts import Stop

STRUGGLING = 3


class Loops:
    def __init__(self, wait_s: float) -> None:
        self.stop: Stop | None = None
        """Stands until there is a new result."""
        self._wait_s = wait_s
        self._streak: Streak | None = None
        self._rules = (FailuresAlike(), FutileRounds(), Window())
        self._failed_in_a_row = 0
        self._last_t: float | None = None

    @property
    def is_struggling(self) -> bool:
        """The last few calls were repeats or failures, though maybe too few for a verdict."""
        if self._failed_in_a_row >= STRUGGLING:
            return True
        streak = self._streak
        return bool(
            streak and streak.length >= STRUGGLING and streak.repeats and not streak.is_wait
        )

    def start(self, call: Call, copies: int) -> None:
        if self._streak and not self.stop:
            self.stop = self._streak.flooding(call, copies)

    def end(self, result: Result, idle_s: float | None) -> None:
        """`idle_s` is the time since the run last had a new result, in any lane."""
        self._failed_in_a_row = 0 if result.failure is None else self._failed_in_a_row + 1
        if result.is_new:
            self._streak = None
            self.stop = self._apply_rules(result)
        else:
            found = self._judge_old(result, idle_s)
            self.stop = self.stop or found
        self._last_t = result.end.t

    def _judge_old(self, result: Result, idle_s: float | None) -> Stop | None:
        streak = self._streak = self._streak or Streak(result.call.number)
        now, before = result.end.t, self._last_t
        streak.extend(result, 0 if now is None or before is None else now - before)
        if not streak.is_wait:
            return self._apply_rules(result) or streak.going_round(result)
        for rule in self._rules:
            rule.clear()
        return streak.overlong_wait(result, idle_s, self._wait_s)

    def _apply_rules(self, result: Result) -> Stop | None:
        stops = [rule.add(result) for rule in self._rules]
        return next(filter(None, stops), None)
