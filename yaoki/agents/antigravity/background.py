"""Why a turn is still open once the model has had its say."""

from collections.abc import Callable
from typing import Any

from google.antigravity.proto import localharness_pb2

_PROTOCOL: Any = localharness_pb2  # generated at import, so it has no types
_STATES = _PROTOCOL.TrajectoryStateUpdate.State
_STATE_UPDATE = "trajectory_state_update"
_PAUSED = {_STATES.STATE_WAITING_FOR_TASKS, _STATES.STATE_WAITING_FOR_SUBAGENTS}
_OVER = {_STATES.STATE_FULLY_IDLE, _STATES.STATE_CANCELLED}


class Trajectories:
    """What the runtime says the agent and its sub-agents are doing."""

    def __init__(self, session_id: str) -> None:
        self.changes = 0
        self.live: dict[str, int] = {}
        self._session_id = session_id

    def listen_to(
        self, connection: Any, on_waking: Callable[[], None], on_event: Callable[[], None]
    ) -> None:
        """The SDK drops these states, so they are read on their way into it.

        With an SDK that is built otherwise no pause is seen, and the watchdog's limits end it.
        """
        processor = getattr(connection, "_processor", None)
        process = getattr(processor, "process_event", None)
        if processor is None or process is None:
            return

        async def overhear(event: Any) -> None:
            if isinstance(event, _PROTOCOL.OutputEvent) and event.HasField(_STATE_UPDATE):
                was_paused = self.are_paused
                self._note(event.trajectory_state_update)
                if was_paused and not self.are_paused:
                    on_waking()
            await process(event)
            on_event()

        processor.process_event = overhear

    @property
    def are_paused(self) -> bool:
        return self._session_id in self.live and _PAUSED.issuperset(self.live.values())

    def _note(self, update: Any) -> None:
        self.changes += 1
        self.live[update.trajectory_id] = update.state
        if update.state in _OVER:
            del self.live[update.trajectory_id]
