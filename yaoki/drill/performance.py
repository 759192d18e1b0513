"""The script of one drill. It keeps no count of requests: it acts on what it is sent."""

import time
from collections.abc import Callable

from yaoki.drill import work
from yaoki.drill.faults import Crash, Fault, Moment
from yaoki.drill.script import Await, Hang, Refuse, Reply, Request, Run, Say
from yaoki.drill.small_answers import answer_small_model


class Performance:
    def __init__(self, fault: Fault, crash: Callable[[], None]) -> None:
        self.onset: float | None = None
        """When the trouble began, on the monotonic clock."""
        self.cured: float | None = None
        """When the model was first sent what ends it."""
        self._fault = fault
        self._crash = crash

    def __call__(self, request: Request) -> Reply:
        if request.caller == "small_model":
            return answer_small_model(request)
        if request.command_is_running:
            return Await()
        # A hand-over that does not list this call makes the model repeat it, which fails the drill.
        if work.GATHER not in request.text:
            return Run(work.GATHER)
        moment = Moment(request, 0 if self.onset is None else request.arrived - self.onset)
        if not self._fault.cured(moment):
            return self._trouble(moment)
        self.cured = self.cured or request.arrived
        if self._fault.has_lesson and not work.has_run(work.UNLOCK, request):
            return Run(work.UNLOCK)
        return work.finish(request)

    def _trouble(self, moment: Moment) -> Reply:
        self.onset = self.onset or time.monotonic()
        trouble = self._fault.trouble(moment)
        if isinstance(trouble, Crash):
            self._crash()
            return Hang()
        if moment.request.caller == "compaction" and not isinstance(trouble, Refuse | Hang):
            return Say(f"So far: {work.GATHER}")
        return trouble
