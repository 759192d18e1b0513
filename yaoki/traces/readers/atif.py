"""Harbor's Agent Trajectory Interchange Format: one JSON document, with a list of steps."""

from collections.abc import Iterator
from itertools import pairwise

from yaoki.traces.events import Compaction, End, Event, Model
from yaoki.traces.readers.atif_results import atif_outcome
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader


class Atif(Reader):
    """Only steps have times, so a result is dated by the step after it."""

    format = "atif"

    @staticmethod
    def recognises(row: Node) -> bool:
        return row["schema_version"].text.upper().startswith("ATIF")

    def read(self, row: Node) -> Iterator[Event]:
        self.agent = row["agent"]["name"].text or None
        self.session_id = row["session_id"].text or None
        steps = [step for step in row["steps"] if not step["is_copied_context"]]
        # Calls that never ran are listed last, whenever they were made.
        if all(step["timestamp"].epoch for step in steps):
            steps.sort(key=lambda step: step["timestamp"].epoch or 0)
        previous = Node()
        for step, following in pairwise([*steps, Node()]):
            self._now = step["timestamp"].epoch
            lane = "sidechain" if step["extra"]["is_sidechain"] else None
            if step["extra"]["context_management"]["type"].text == "compaction":
                yield Compaction(lane=lane)
            elif _source(step) == "user" and not lane:
                yield self._prompted(step["message"].prose)
            elif _source(step) == "agent":
                if not _continues(previous, step):
                    tokens = step["metrics"].total("prompt_tokens")
                    yield Model(text=_words(step), context_tokens=tokens, lane=lane)
                yield from self._actions(step, following, lane)
            previous = step

    def _actions(self, step: Node, following: Node, lane: str | None) -> Iterator[Event]:
        calls = list(step["tool_calls"])
        for position, call in enumerate(calls):
            tool, args = call["function_name"].text, call["arguments"].value
            yield self._calls.start(str(position), tool, args, lane)
        if not (calls or lane) and (not following or _source(following) == "user"):
            yield End(ok=True, text=_words(step))
        self._now = following["timestamp"].epoch or self._now
        for position, (call, result) in enumerate(zip(calls, _results(step), strict=True)):
            if result is not None:
                extras = [
                    result["extra"],
                    call["extra"],
                    step["extra"] if len(calls) == 1 else Node(),
                ]
                outcome = atif_outcome(call["function_name"].text, result["content"].prose, extras)
                yield from self._calls.end(str(position), outcome, lane)


def _source(step: Node) -> str:
    return "agent" if step["tool_calls"] else step["source"].text.strip().lower()


def _continues(previous: Node, step: Node) -> bool:
    """Some exporters split one reply into a step for its words and a step for each call."""
    time = step["timestamp"].text
    same_time = bool(time) and time == previous["timestamp"].text
    return same_time and _source(previous) == "agent" and not step["metrics"]


def _words(step: Node) -> str:
    words = step["message"].prose
    placeholders = (f"Executed {call['function_name'].text} " for call in step["tool_calls"])
    return "" if words.startswith(tuple(placeholders)) else words


def _results(step: Node) -> list[Node | None]:
    """A result for each call: by id, else by order. Keystrokes sent together share one screen."""
    results = list(step["observation"]["results"])
    named = {result["source_call_id"].text: result for result in results}
    named.pop("", None)
    unnamed = [result for result in results if not result["source_call_id"].text]
    paired: list[Node | None] = []
    for call in step["tool_calls"]:
        result = named.get(call["tool_call_id"].text)
        if result is None and unnamed:
            result = unnamed.pop(0) if len(unnamed) > 1 else unnamed[0]
        paired.append(result)
    return paired
