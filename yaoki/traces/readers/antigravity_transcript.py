"""The transcript.jsonl and transcript_full.jsonl that Antigravity keeps for a conversation."""

import re
from collections import deque
from collections.abc import Iterator

from yaoki.traces.events import Compaction, End, Event, Model
from yaoki.traces.lines import json_value
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader

_TIMES = re.compile(r"\s*(?:Created At: \S+\s*)?(?:Completed At: (\S+)\s*)?")
_EXIT_CODE = re.compile(
    r"The command (?:completed successfully|(?:failed with exit code:|exited with code) "
    r"(-?\d{1,10}))"
)
_ERROR_STARTS = ("Encountered error in ", "Error invalid tool call")
_FAILED = {"ERROR", "FAILED", "CANCELED", "CANCELLED", "INVALID"}
_STEPS_OUT_OF_ORDER = 32


def antigravity_outcome(content: str) -> Outcome:
    output = _TIMES.sub("", content, count=1)
    if found := _EXIT_CODE.match(output):
        return Outcome.of_command(output, int(found[1] or 0))
    return Outcome(output, ok=not output.startswith(_ERROR_STARTS))


class AntigravityTranscript(Reader):
    """Calls have no ids: the steps after a reply are the results of its calls, in order."""

    format = "antigravity-transcript"
    agent = "antigravity"

    def __init__(self) -> None:
        super().__init__()
        self._steps: dict[int, Node] = {}
        self._reply: Node | None = None
        self._turn_is_open = False
        self._unanswered: deque[str] = deque()

    @staticmethod
    def recognises(row: Node) -> bool:
        return "step_index" in row and "source" in row and row["type"].text.isupper()

    def read(self, row: Node) -> Iterator[Event]:
        index = row["step_index"].integer
        if index is None:
            index = max(self._steps, default=0) + 1
        earlier = self._steps.get(index)
        if earlier and any(earlier[key].value != row[key].value for key in ("type", "created_at")):
            yield from self.finish()  # not a newer copy of that step: the numbering went back
        self._steps[index] = row
        if len(self._steps) > _STEPS_OUT_OF_ORDER:
            yield from self._step(self._steps.pop(min(self._steps)))

    def finish(self) -> Iterator[Event]:
        for index in sorted(self._steps):
            yield from self._step(self._steps.pop(index))
        yield from self._release()

    def _step(self, step: Node) -> Iterator[Event]:
        kind, content = step["type"].text, step["content"].text
        is_error = kind == "ERROR_MESSAGE"
        is_result = step["source"].text == "MODEL" or (is_error and not step["error_code"])
        if kind in ("USER_INPUT", "PLANNER_RESPONSE"):
            yield from self._release()
            self._unanswered.clear()
        if kind == "USER_INPUT" and self._turn_is_open:
            yield End()  # it leaves no step when a denial or the user ends a turn
        self._now = step["created_at"].epoch
        if kind == "USER_INPUT":
            request = content.partition("</USER_REQUEST>")[0].removeprefix("<USER_REQUEST>")
            yield self._prompted(request.strip())
        elif kind == "PLANNER_RESPONSE":
            self._reply, self._turn_is_open = step, bool(step["tool_calls"] or not content)
            if not step["tool_calls"]:
                yield from self._release()
        elif is_result and (self._reply or self._unanswered):
            yield from self._result(step)
        elif is_error:
            yield self._api_error(step["error"].text or content, step["error_code"].integer)
        elif kind == "CHECKPOINT" and "CHECKPOINT 0 " not in content[:20]:
            yield Compaction()  # every conversation gets checkpoint 0, however short it is

    def _release(self) -> Iterator[Event]:
        """A reply is dated when it was asked for. It ended when its first call began."""
        reply, self._reply = self._reply, None
        if reply is None:
            return
        words = reply["content"].text
        yield Model(text=words, context_tokens=reply.total("input_tokens", "cache_read_tokens"))
        for position, call in enumerate(reply["tool_calls"]):
            self._unanswered.append(str(position))
            yield self._calls.start(str(position), call["name"].text, _decoded(call["args"].value))
        if words and not reply["tool_calls"]:
            yield End(ok=True, text=words)

    def _result(self, step: Node) -> Iterator[Event]:
        yield from self._release()
        content = step["content"].text or step["error"].text
        outcome = antigravity_outcome(content)
        if (exit_code := step["exit_code"].integer) is not None:
            outcome = Outcome.of_command(outcome.output, exit_code)
        if step["status"].text in _FAILED or step["type"].text == "ERROR_MESSAGE" or step["error"]:
            outcome = outcome._replace(ok=False)
        elif step["status"].text == "RUNNING":
            outcome = outcome._replace(ok=None)
        if times := _TIMES.match(content):
            self._now = Node(times[1]).epoch or self._now
        if self._unanswered:
            yield from self._calls.end(self._unanswered.popleft(), outcome)


def _decoded(args: object) -> object:
    """The short transcript encodes each argument as JSON once more, and may cut it short."""
    if not isinstance(args, dict):
        return json_value(args) or args if isinstance(args, str) else args
    if not any(isinstance(value, str) and value.startswith('"') for value in args.values()):
        return args
    if not all(isinstance(value, str) for value in args.values()):
        return args
    decoded = {name: json_value(value) for name, value in args.items()}
    return {name: args[name] if value is None else value for name, value in decoded.items()}
