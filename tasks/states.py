"""A run's outcome as a Prefect state."""

from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Crashed, Failed

from yaoki.runs.store.record import Outcome, RunRecord


def not_finished(name: str, message: str) -> State[None]:
    return Cancelled(name=name, message=message)


def state_for(outcome: Outcome, reason: str) -> State[None]:
    name = outcome.title()
    if outcome.is_success:
        return Completed(name=name, message=reason)
    if outcome is Outcome.CANCELLED:
        return not_finished(name, reason)
    return Failed(name=name, message=reason)


def final_state(record: RunRecord) -> State[None]:
    assert record.outcome
    if record.killed:
        return Crashed(message=record.reason)
    return state_for(record.outcome, record.reason)
