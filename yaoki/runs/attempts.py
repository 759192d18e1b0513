"""The books on a run's interventions: what was tried, and whether new progress followed."""

import logging

from yaoki.runs.run import Run
from yaoki.runs.store.record import Attempt
from yaoki.watch.ladder import Recovery, Tier
from yaoki.watch.verdicts import Stop

TIER_NAMES = {Tier.NUDGE: "nudge", Tier.RESET: "context reset", Tier.ROTATE: "rotation"}


def begin_attempt(run: Run, recovery: Recovery) -> None:
    stop, tier = recovery.stop, recovery.tier
    run.record.interventions.append(_attempt(run, stop, tier))
    run.escalate("intervene", stop.evidence, mode=stop.mode, tier=tier)
    run.save()
    run.say(f"{stop.mode}: {stop.evidence} Tier {tier}, {TIER_NAMES[tier]}.", logging.WARNING)


def credit_attempt(run: Run) -> None:
    """New progress has come, so the latest intervention worked."""
    attempt = run.record.interventions[-1] if run.record.interventions else None
    if attempt and not attempt.worked:
        attempt.worked, attempt.progress_at_s = True, round(run.recorder.now(), 3)
        run.escalate("worked", "New progress followed.", mode=attempt.mode, tier=attempt.tier)
        run.save()
        run.say(f"Tier {attempt.tier} worked: the agent is making progress again.")


def withhold_attempt(run: Run, stop: Stop, tier: int) -> None:
    run.record.withheld.append(_attempt(run, stop, tier))
    run.escalate("withheld", stop.evidence, mode=stop.mode, tier=tier)
    run.save()
    step = f"go to tier {tier}" if tier else "give up"
    run.say(f"Watching only; yaoki would {step}. {stop.mode}: {stop.evidence}", logging.WARNING)


def _attempt(run: Run, stop: Stop, tier: int) -> Attempt:
    return Attempt(
        mode=stop.mode, tier=tier, evidence=stop.evidence, at_s=round(run.recorder.now(), 3)
    )
