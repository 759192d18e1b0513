"""A drill's times. The verdicts are in the escalation log; the model saw the rest."""

import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from yaoki.drill.script import Request
from yaoki.memory.escalations import Escalation
from yaoki.runs.handover import NUDGE_MARK, RESET_MARK, ROTATION_MARK
from yaoki.watch.ladder import Tier

_VERDICT_STEPS = ("intervene", "wait", "blocked")
_MARKS = {Tier.NUDGE: NUDGE_MARK, Tier.RESET: RESET_MARK, Tier.ROTATE: ROTATION_MARK}


def first_verdict(escalations: Iterable[Escalation]) -> float | None:
    return next((_monotonic(each.ts) for each in escalations if each.step in _VERDICT_STEPS), None)


def resume_times(
    escalations: Iterable[Escalation], requests: Sequence[Request]
) -> list[float | None]:
    """For each intervention, from its verdict to the agent's first request that carries it.

    Any request would not do: a looping agent may send one more before it is stopped.
    """
    times = []
    for each in escalations:
        if each.step == "intervene" and each.tier:
            verdict, mark = _monotonic(each.ts), _MARKS[Tier(each.tier)]
            told = (
                request.arrived
                for request in requests
                if request.caller == "agent" and request.arrived > verdict and mark in request.text
            )
            times.append(between(verdict, next(told, None)))
    return times


def between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else round(end - start, 2)


def _monotonic(ts: datetime) -> float:
    return time.monotonic() - (datetime.now(UTC) - ts).total_seconds()
