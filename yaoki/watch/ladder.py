"""The recovery ladder: which step answers a stop, and when to give up."""

from dataclasses import dataclass
from enum import IntEnum

from yaoki.config.limits import Limits
from yaoki.traces.events import StopMode
from yaoki.util.text import counted, duration
from yaoki.watch.verdicts import Blocked, Stop, Wait

# Sustained progress is this many new results, or the smaller number spread over a model call's
# limit. A burst on start-up is not enough, or a session that always dies would never be replaced.
_MANY_RESULTS = 20
_SOME_RESULTS = 5
_LONGEST_SPREAD_S = 120

_FIRST_WAIT_S = 5
_LONGEST_WAIT_S = 600


class Tier(IntEnum):
    NUDGE = 1
    RESET = 2
    ROTATE = 3


@dataclass(frozen=True)
class Recovery:
    stop: Stop
    tier: Tier


@dataclass(frozen=True)
class GiveUp:
    reason: str


class Ladder:
    def __init__(self, limits: Limits, *, may_restart: bool = True) -> None:
        self.incident = 0
        """How many times the ladder has been climbed from the bottom."""
        self._limits = limits
        self._may_restart = may_restart
        self._tier = 0
        self._restarts = 0
        self._progress = 0
        self._new_results = 0
        self._first_result_at = 0.0
        self._waited_s = 0.0
        self._waits_in_a_row = 0

    def note_progress(self, progress: int, now: float) -> None:
        """Take in the run's count of new results."""
        if progress <= self._progress:
            return
        if not self._new_results:
            self._first_result_at = now
        self._new_results += progress - self._progress
        self._progress = progress
        self._waits_in_a_row = 0
        spread = now - self._first_result_at >= min(self._limits.model_s, _LONGEST_SPREAD_S)
        if self._new_results >= (_SOME_RESULTS if spread else _MANY_RESULTS):
            self._tier = 0

    def climb(self, stop: Stop) -> Recovery | GiveUp:
        lowest = Tier.RESET if stop.mode is StopMode.CONTEXT_BLOAT else Tier.NUDGE
        tier = max(self._tier + 1, lowest)
        if tier > Tier.ROTATE:
            return GiveUp(f"No tier mended it. {stop.mode}: {stop.evidence}")
        if tier > Tier.NUDGE and not self._may_restart:
            return refuse_restart(stop.evidence)
        if self._restarts >= self._limits.restarts:
            spent = counted(self._restarts, "restart")
            return GiveUp(f"The run has used its {spent}. {stop.mode}: {stop.evidence}")
        self.incident += self._tier == 0
        self._tier, self._new_results = tier, 0
        self._restarts += 1
        return Recovery(stop, Tier(tier))

    def wait(self, outage: Wait, now: float) -> float | Blocked:
        """How long to wait. No tier is spent. A wait that cannot end in time is not begun."""
        backoff = min(_FIRST_WAIT_S * 2 ** min(self._waits_in_a_row, 10), _LONGEST_WAIT_S)
        left = min(self._limits.outage_s - self._waited_s, self._limits.run_s - now)
        if outage.seconds is None:
            seconds = max(min(backoff, left), 1)
        else:  # a margin that grows, since "retry in 0 s" may be said for ever
            seconds = outage.seconds + backoff / _FIRST_WAIT_S
        if seconds > left:
            return Blocked(
                f"{outage.evidence} After {duration(self._waited_s)} of waiting, another "
                f"{duration(seconds)} would pass the job's outage_s or run_s."
            )
        self._waited_s += seconds
        self._waits_in_a_row += 1
        return seconds

    def exhausted(self, now: float, tokens: int) -> GiveUp | None:
        if now >= self._limits.run_s:
            return GiveUp(f"The run reached its limit of {duration(self._limits.run_s)} (run_s).")
        if tokens > self._limits.tokens:
            return GiveUp(f"The run used {tokens:,} tokens; its limit is {self._limits.tokens:,}.")
        return None


def refuse_restart(evidence: str) -> GiveUp:
    return GiveUp(f"Only a fresh start could help, and the job has restart = false. {evidence}")
