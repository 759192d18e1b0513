"""Calls that fire no hook, and whose steps have no name. Only the runtime's transcript has them."""

import asyncio
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from yaoki.process.tail import FileTail
from yaoki.traces.lines import json_object
from yaoki.traces.readers.antigravity_transcript import antigravity_outcome
from yaoki.traces.readers.node import Node

TIMER = "schedule"
_TOOLS = {TIMER, "manage_task", "manage_subagents", "define_subagent", "send_message"}
_LOOKS = 40
_LOOK_S = 0.05


@dataclass(frozen=True)
class UnhookedCall:
    id: str
    tool: str
    args: dict[str, JsonValue]
    output: str

    def kills(self, call_ids: Iterable[str]) -> str | None:
        """Which of the calls it cancels. The task of call `T:7` is `T/task-7`, or just `task-7`."""
        if self.tool != "manage_task" or self.args.get("Action") != "kill":
            return None
        trajectory, _, index = str(self.args.get("TaskId")).rpartition("task-")
        wanted = f"{trajectory.rstrip('/') or self.id.rpartition(':')[0]}:{index}"
        return wanted if wanted in call_ids else None


class Transcript:
    """What one trajectory's transcript gains from now on, or all of it."""

    def __init__(self, data_dir: Path, trajectory: str, *, from_now: bool = False) -> None:
        path = data_dir / "brain" / trajectory / ".system_generated/logs/transcript_full.jsonl"
        self._trajectory = trajectory
        self._tail = FileTail(path, offset=path.stat().st_size if from_now and path.exists() else 0)
        self._asked: dict[int, Node] = {}
        self._results: dict[int, Node] = {}
        self._calls: deque[UnhookedCall] = deque()

    async def call_of(self, summary: str) -> UnhookedCall | None:
        """The next call with that summary. The transcript lags the steps by a moment."""
        for _ in range(_LOOKS):
            self._read()
            for call in self._calls:
                if call.args.get("toolSummary", summary) == summary:
                    self._calls.remove(call)
                    return call
            await asyncio.sleep(_LOOK_S)
        return None

    def _read(self) -> None:
        while lines := self._tail.new_lines():
            for line in lines:
                self._add(Node(json_object(line) or {}))

    def _add(self, row: Node) -> None:
        """The steps after a reply are its calls' results, and may be written before it."""
        index = row["step_index"].integer or 0
        for position, call in enumerate(row["tool_calls"], 1):
            if call["name"].text in _TOOLS:
                self._asked[index + position] = call
        if row["type"].text == "GENERIC":
            self._results[index] = row
        for answered in sorted(self._asked.keys() & self._results.keys()):
            call, result = self._asked.pop(answered), self._results.pop(answered)
            args = call["args"].value
            self._calls.append(
                UnhookedCall(
                    f"{self._trajectory}:{answered}",
                    call["name"].text,
                    args if isinstance(args, dict) else {},
                    antigravity_outcome(result["content"].text).output,
                )
            )
