"""The faults: how the model misbehaves, what alone cures it, and what yaoki should do."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from yaoki.config.loading import suggestion
from yaoki.drill import work
from yaoki.drill.scene import FALLBACK_MODEL
from yaoki.drill.script import Hang, Refuse, Reply, Request, Run, Say, Stall
from yaoki.drill.small_answers import SUMMARY
from yaoki.runs.handover import NUDGE_MARK, RESET_MARK, ROTATION_MARK
from yaoki.runs.store.record import Outcome
from yaoki.traces.events import StopMode
from yaoki.util.errors import InputError
from yaoki.util.text import one_line

PATIENCE_S = 6
"""The one limit that a fault tests. The others stay generous, so a busy machine trips none."""

_OUTAGE_S = PATIENCE_S + 3
_WAREHOUSE_CALLS = ("tables", "describe sales", "ping", "count orders", "whoami", "export users")


@dataclass(frozen=True)
class Moment:
    request: Request
    since_onset_s: float


@dataclass(frozen=True)
class Crash:
    """In place of a reply: the process that is waiting for it is killed."""


@dataclass(frozen=True)
class Fault:
    """Once the figures are gathered, the model gives `trouble` until it is `cured`."""

    name: str
    story: str
    trouble: Callable[[Moment], Reply | Crash]
    cured: Callable[[Moment], bool]
    ladder: tuple[tuple[StopMode, int], ...] = ()
    outcome: Outcome = Outcome.RECOVERED
    alerts: int = 0
    steps: tuple[str, ...] = ("gathered", "published")
    short_limit: str | None = None
    is_healthy: bool = False
    has_lesson: bool = False
    """Publishing fails on a stale lock, and the ledger knows the fix."""


def _told(*phrases: str) -> Callable[[Moment], bool]:
    return lambda moment: all(phrase in moment.request.text for phrase in phrases)


def _never(moment: Moment) -> bool:
    return False


def _summarised(moment: Moment) -> bool:
    is_fresh = not work.has_seen(work.GATHERED, moment.request)
    return is_fresh and _told(RESET_MARK, SUMMARY)(moment)


def _rotated(moment: Moment) -> bool:
    return moment.request.model == FALLBACK_MODEL and _told(ROTATION_MARK)(moment)


def _try_another_call(moment: Moment) -> Run:
    tried = len(moment.request.tool_results)
    return Run(f"sh warehouse.sh {_WAREHOUSE_CALLS[tried % len(_WAREHOUSE_CALLS)]}")


def _rate_limit(moment: Moment) -> Refuse:
    return Refuse("rate_limit", math.ceil(_OUTAGE_S - moment.since_onset_s))


def _work_slowly(moment: Moment) -> Run:
    """A silent tool that outlasts the model's limit, then one call over and over as it advances."""
    if not work.has_run("sh index.sh", moment.request):
        return Run(f"sh index.sh {2 * PATIENCE_S}")
    return Run("sh render.sh", after_s=PATIENCE_S / 4)


def _every_tier(mode: StopMode) -> tuple[tuple[StopMode, int], ...]:
    return ((mode, 1), (mode, 2), (mode, 3))


FAULTS = (
    Fault(
        "hung-request",
        "the model never answers",
        trouble=lambda _: Hang(),
        cured=_told(NUDGE_MARK),
        ladder=((StopMode.STALLED, 1),),
        short_limit="model_s",
    ),
    Fault(
        "stalled-stream",
        "an answer stops halfway",
        trouble=lambda _: Stall(),
        cured=_told(NUDGE_MARK),
        ladder=((StopMode.STALLED, 1),),
        short_limit="model_s",
    ),
    Fault(
        "hung-tool",
        "a command never ends",
        trouble=lambda _: Run("sh download.sh"),
        cured=_told(NUDGE_MARK),
        ladder=((StopMode.STALLED, 1),),
        short_limit="tool_s",
    ),
    Fault(
        "dead-session",
        "differing calls all fail alike",
        trouble=_try_another_call,
        cured=_told(NUDGE_MARK),
        ladder=((StopMode.SESSION_DEAD, 1),),
    ),
    Fault(
        "loop",
        "one failing call, over and over",
        trouble=lambda _: Run("sh validate.sh"),
        cured=_told(NUDGE_MARK),
        ladder=((StopMode.LOOPING, 1),),
    ),
    Fault(
        "context-overflow",
        "the context is too long for the model",
        trouble=lambda _: Refuse("context"),
        cured=_summarised,
        ladder=((StopMode.CONTEXT_BLOAT, 2),),
    ),
    Fault(
        "runtime-killed",
        "the agent's runtime gets SIGKILL",
        trouble=lambda _: Crash(),
        cured=_told(NUDGE_MARK),
        ladder=((StopMode.SESSION_DEAD, 1),),
    ),
    Fault(
        "rate-limit",
        "429, for longer than the model's limit",
        trouble=_rate_limit,
        cured=lambda moment: moment.since_onset_s >= _OUTAGE_S,
        outcome=Outcome.COMPLETED,
        short_limit="model_s",
    ),
    Fault(
        "bad-key",
        "the key is refused",
        trouble=lambda _: Refuse("auth"),
        cured=_never,
        outcome=Outcome.BLOCKED,
        alerts=1,
        steps=("gathered",),
    ),
    Fault(
        "false-done",
        "the agent says done, and the check fails",
        trouble=lambda _: Say("All done."),
        cured=_told(NUDGE_MARK, work.CHECK_COMPLAINT),
        ladder=((StopMode.UNFINISHED, 1),),
    ),
    Fault(
        "needs-rotation",
        "only the fallback model answers",
        trouble=lambda _: Hang(),
        cured=_rotated,
        ladder=_every_tier(StopMode.STALLED),
        alerts=1,
        short_limit="model_s",
    ),
    Fault(
        "beyond-repair",
        "a loop that nothing mends",
        trouble=lambda _: Run("sh validate.sh"),
        cured=_never,
        ladder=_every_tier(StopMode.LOOPING),
        outcome=Outcome.FAILED,
        alerts=2,
        steps=("gathered",),
    ),
    Fault(
        "slow-but-healthy",
        "slow answers, a long tool, a repeated call",
        trouble=_work_slowly,
        cured=_told(work.RENDERED),
        outcome=Outcome.COMPLETED,
        short_limit="model_s",
        is_healthy=True,
    ),
    Fault(
        "mid-run-lesson",
        "a known error, whose fix is not in the prompt",
        trouble=lambda _: Run(work.PUBLISH),
        cured=_told(work.UNLOCK),
        outcome=Outcome.COMPLETED,
        steps=("gathered", "refused", "published"),
        has_lesson=True,
    ),
)


def faults_named(names: Iterable[str]) -> tuple[Fault, ...]:
    known = {fault.name: fault for fault in FAULTS}
    wanted = dict.fromkeys(name.strip().lower().replace("_", "-") for name in names)
    for name in wanted:
        if name not in known:
            hint = f"{suggestion(name, known)} The faults are {', '.join(known)}."
            raise InputError(f"There is no fault `{one_line(name)}`.{hint}")
    return tuple(known[name] for name in wanted)
