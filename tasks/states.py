"""Turn a run's outcome into a Prefect state."""

from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Crashed, Failed

from yaoki.runs.store.record import Outcome, RunRecord


def state_for(outcome: Outcome, reason: str) -> State[None]:
    name = outcome.title()
    if outcome.is_success:
        return Completed(name=name, message=reason)
    if outcome is Outcome.CANCELLED:
        return Cancelled(name=name, message=reason)
    return Failed(name=name, message=reason)


def final_state(record: RunRecord) -> State[None]:
    assert record.outcome
    if record.killed:
        return Crashed(message=record.reason)
    if record.outcome is Outcome.SKIPPED and record.resumed_from:
        return Failed(message=f"It was not tried again. {record.reason}")
    return state_for(record.outcome, record.reason)
