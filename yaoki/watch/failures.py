"""The rules for failures that stay the same, whatever the agent tries."""

from collections import deque
from dataclasses import dataclass

from yaoki.traces.events import StopMode
from yaoki.watch.recent import Recent
from yaoki.watch.results import Result
from yaoki.watch.verdicts import Stop

FAILURES_ALIKE = 7
FAILED_BATCHES = 3
FUTILE_ROUNDS = 8
CALLS_PER_ROUND = 4


class FailuresAlike:
    """Differing calls that all meet the same error, as when the shell or its folder is gone."""

    def __init__(self) -> None:
        self._failures: deque[Result] = deque(maxlen=64)

    def clear(self) -> None:
        self._failures.clear()

    def add(self, result: Result) -> Stop | None:
        failures = self._failures
        if result.is_new or result.failure is None:
            failures.clear()
        if result.failure is not None:
            failures.append(result)
        if len(failures) < FAILURES_ALIKE:
            return None
        actions = {failed.call.action for failed in failures}
        errors = {failed.failure for failed in failures}
        # Calls made together were all chosen before the agent could see the error.
        batches = {failed.call.batch for failed in failures}
        if len(actions) <= 2 * len(errors) or len(batches) < FAILED_BATCHES:
            return None
        what = f"differ, yet {len(failures)} in a row failed alike (the limit is {FAILURES_ALIKE})"
        return result.stop(StopMode.SESSION_DEAD, failures[0].call.number, what)


@dataclass(frozen=True)
class _Rounds:
    failure: int
    first_call: int
    count: int
    position: int


class FutileRounds:
    """Every edit is a new result, so only the test between the edits can show them futile."""

    def __init__(self) -> None:
        self._position = 0
        self._rounds: Recent[int, _Rounds] = Recent(2 * CALLS_PER_ROUND)
        self._stop: Stop | None = None

    def clear(self) -> None:
        self._rounds.clear()
        self._stop = None

    def add(self, result: Result) -> Stop | None:
        self._position += 1
        before = self._rounds.pop(result.call.action, None)
        if before:
            self._stop = None
        if result.failure is None:
            return self._stop
        if result.is_new:
            self.clear()  # some failure has changed, so the edits do have an effect
        first, count = result.call.number, 1
        is_next_round = before and self._position - before.position <= CALLS_PER_ROUND
        if before and is_next_round and before.failure == result.failure:
            first, count = before.first_call, before.count + 1
        self._rounds.put(result.call.action, _Rounds(result.failure, first, count, self._position))
        if count >= FUTILE_ROUNDS:
            what = f"ran one call {count} times to the same failure (the limit is {FUTILE_ROUNDS})"
            self._stop = result.stop(StopMode.LOOPING, first, what)
        return self._stop
