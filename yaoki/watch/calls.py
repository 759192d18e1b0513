"""Tool calls, from their start to their result."""

import re
from dataclasses import dataclass

from yaoki.traces.events import ToolEnd, ToolStart, describe_call
from yaoki.util.text import one_line
from yaoki.watch.masking import essence
from yaoki.watch.recent import Recent

_PLANNING_TOOL = re.compile(r"todo_?write|write_?todos|(?:update|save)_plan|think(?:ing)?$", re.I)
_MOST_OPEN = 256


@dataclass(frozen=True, slots=True)
class Call:
    number: int
    """Counts from 1 over the whole run."""
    batch: int
    """Shared by calls that were made together, before any of them had a result."""
    action: int
    """Equal for calls that do the same thing."""
    start: ToolStart

    @property
    def only_plans(self) -> bool:
        return bool(_PLANNING_TOOL.search(self.start.tool))

    def __str__(self) -> str:
        words = one_line(describe_call(self.start), 80)
        return one_line(self.start.tool, 40) + (f" `{words}`" if words else "")


class OpenCalls:
    """The calls with no result yet. The agent waits for some, and has moved on from the rest."""

    def __init__(self) -> None:
        self.started = 0
        self.unanswered = 0
        """Calls started since any call last had a result."""
        self.last_tool: str | None = None
        self.awaited: Recent[tuple[str | None, str], Call] = Recent(_MOST_OPEN)
        self.left_behind: Recent[tuple[str | None, str], Call] = Recent(_MOST_OPEN)
        self._batch = 0

    def start(self, event: ToolStart) -> Call:
        self.started += 1
        self.unanswered += 1
        self.last_tool = event.tool
        call = Call(self.started, self._batch, hash((event.tool, essence(event.args))), event)
        self.awaited.put((event.lane, event.id), call)
        return call

    def end(self, event: ToolEnd) -> Call | None:
        self._batch += 1
        self.unanswered = 0
        key = (event.lane, event.id)
        if key not in self.awaited and key not in self.left_behind:
            key = next((k for k in (*self.awaited, *self.left_behind) if k[1] == event.id), key)
        call = self.awaited.pop(key, None) or self.left_behind.pop(key, None)
        if call and call.start.lane is None and all(lane for lane, _ in self.awaited):
            # Sub-agents end with the call that ran them, whatever they left open.
            self._leave([key for key, inner in self.awaited.items() if inner.number > call.number])
        return call

    def copies_of(self, call: Call) -> int:
        """How many of the lane's awaited calls do the same thing, this one included."""
        lane = call.start.lane
        return sum(c.action == call.action and c.start.lane == lane for c in self.awaited.values())

    def move_on(self, lane: str | None) -> None:
        """A fresh reply shows that the lane's open calls run in the background, or never ran."""
        self._leave([key for key in self.awaited if key[0] == lane])

    def close(self) -> None:
        self.unanswered = 0
        self.awaited.clear()
        self.left_behind.clear()

    def _leave(self, keys: list[tuple[str | None, str]]) -> None:
        for key in keys:
            self.left_behind.put(key, self.awaited.pop(key))
