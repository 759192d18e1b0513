"""What a run has done so far, kept short enough to hand to the next session."""

from collections import deque
from dataclasses import dataclass

from yaoki.traces.events import (
    Beat,
    End,
    Event,
    Model,
    Output,
    ToolEnd,
    ToolStart,
    describe_call,
)
from yaoki.util.text import one_line

_DONE_KEPT = 40
_OTHERS_KEPT = 8
_OPEN_KEPT = 1000
# A call that was cut off may have had its effect all the same.
_CUT_OFF_CODES = {-15, -9, -1, 124, 130, 137, 143}
_CUT_OFF_WORDS = ("timed out", "timeout", "deadline exceeded", "connection reset")


@dataclass(frozen=True)
class Step:
    call: str
    result: str = ""


class Worklog:
    def __init__(self) -> None:
        self.done_count = 0
        self.done: deque[Step] = deque(maxlen=_DONE_KEPT)
        self.failed: deque[Step] = deque(maxlen=_OTHERS_KEPT)
        self.printed: deque[str] = deque(maxlen=_OTHERS_KEPT)
        self.last_words = ""
        self._cut_off: deque[Step] = deque(maxlen=_OTHERS_KEPT)
        self._open: dict[str, str] = {}
        self._beat: Beat | None = None

    @property
    def unknown(self) -> list[Step]:
        """Calls that may or may not have taken effect."""
        steps = [*self._cut_off, *map(Step, self._open.values())]
        if not steps and self._beat and self._beat.stage == "tool_call":
            steps = [Step(one_line(self._beat.last_tool or "the last tool call"))]
        return list(dict.fromkeys(steps))[-_OTHERS_KEPT:]

    def observe(self, event: Event) -> None:
        match event:
            case ToolStart():
                self._open[event.id] = one_line(f"{event.tool}: {describe_call(event)}")
                if len(self._open) > _OPEN_KEPT:
                    del self._open[next(iter(self._open))]
            case ToolEnd() if call := self._open.pop(event.id, None):
                self._call_ended(call, event)
            case Model() | End() if event.text.strip() and event.lane is None:
                self.last_words = event.text
            case Output():
                self.printed.extend(map(one_line, event.text.splitlines()[-_OTHERS_KEPT:]))
            case Beat():
                self._beat = event

    def _call_ended(self, call: str, end: ToolEnd) -> None:
        tail = end.output[-200:]
        step = Step(call, one_line(tail, 200))
        if not end.failed:
            steps = self.done
            self.done_count += step not in steps
            for settled in [earlier for earlier in self._cut_off if earlier.call == call]:
                self._cut_off.remove(settled)
        elif end.exit_code in _CUT_OFF_CODES or any(w in tail.lower() for w in _CUT_OFF_WORDS):
            steps = self._cut_off
        else:
            steps = self.failed
        if step not in steps:  # or a loop would push the real work out
            steps.append(step)
