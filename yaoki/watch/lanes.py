"""The agent and each of its sub-agents are judged apart, so that none hides another's loop."""

from dataclasses import dataclass

from yaoki.watch.loops import Loops
from yaoki.watch.planning import Planning
from yaoki.watch.recent import Recent
from yaoki.watch.verdicts import Stop


@dataclass(frozen=True)
class Lane:
    loops: Loops
    planning: Planning


class Lanes:
    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._lanes: Recent[str | None, Lane] = Recent(64)

    def __getitem__(self, name: str | None) -> Lane:
        lane = self._lanes.get(name) or Lane(Loops(self._wait_s), Planning())
        self._lanes.put(name, lane)
        return lane

    @property
    def stop(self) -> Stop | None:
        for lane in self._lanes.values():
            if stop := lane.loops.stop or lane.planning.stop:
                return stop
        return None

    def forget(self, name: str) -> None:
        self._lanes.pop(name, None)

    def excuse_sub_agents(self) -> None:
        """The agent itself has a new result, so a sub-agent's loop no longer holds it up."""
        for name, lane in list(self._lanes.items()):
            if name is not None and (lane.loops.stop or lane.planning.stop):
                self.forget(name)
