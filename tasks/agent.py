"""The agent task: it records one session, and knows nothing of how that is judged."""

from prefect.client.schemas.objects import State
from prefect.states import Completed

from yaoki.runs.session import Session
from yaoki.runs.store.record import Outcome
from yaoki.runs.watchdog import Ending, Watchdog
from yaoki.tasks.states import not_finished
from yaoki.tasks.step import step


@step("agent")
def agent(session: Session, watchdog: Watchdog) -> State[None]:
    session.follow()
    match watchdog.decision:
        case Ending(Outcome.COMPLETED | Outcome.RECOVERED):
            return Completed(message="It finished the work.")
        case _:
            return not_finished("Stopped", "It was stopped before the work was done.")
