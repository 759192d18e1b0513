"""What `agy -p --output-format stream-json` prints."""

import json
from collections.abc import Iterator

from yaoki.traces.events import Alive, ApiError, Compaction, End, Event, Model
from yaoki.traces.readers.antigravity_transcript import antigravity_outcome
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader

_FINISHED = {"DONE", "ERROR", "CANCELED", "CANCELLED"}


class AntigravityStream(Reader):
    """A step is reported while it is ACTIVE, any number of times, and once more when it ends."""

    format = "antigravity-stream-json"
    agent = "antigravity"

    def __init__(self) -> None:
        super().__init__()
        self._deltas: list[str] = []
        self._has_checkpoint = False

    @staticmethod
    def recognises(row: Node) -> bool:
        kind = row["event"].text
        return kind in ("init", "step_update", "result") and kind in row

    def read(self, row: Node) -> Iterator[Event]:
        match row["event"].text:
            case "init":
                self.session_id = row["conversation_id"].text or None
                yield self._prompted()
            case "step_update":
                yield from self._step(row["step_update"])
            case "result":
                result = row["result"]
                if error := _words(result["error"]):
                    yield self._failure(result["error"])
                ok = result["status"].text == "SUCCESS"
                yield End(ok=ok, text=result["response"].text or error)

    def _step(self, step: Node) -> Iterator[Event]:
        kind, finished = step["step_type"].text, step["state"].text in _FINISHED
        if kind == "tool" or step["tool_name"]:
            yield from self._call(step, finished=finished)
        elif kind == "agent_response":
            self._deltas.append(step["text_delta"].text)
            if not finished:
                yield Alive(sign="stream")
                return
            tokens = step["usage"].total("input_tokens", "cache_read_tokens")
            yield Model(text="".join(self._deltas), context_tokens=tokens)
            self._deltas.clear()
        elif kind == "checkpoint" and finished:
            if self._has_checkpoint:  # every conversation gets one, however short it is
                yield Compaction()
            self._has_checkpoint = True
        elif kind == "checkpoint" and self._has_checkpoint:
            yield Alive(sign="compacting")
        elif _words(step["error"]):
            yield self._failure(step["error"])

    def _failure(self, error: Node) -> ApiError:
        """Classify the whole of a structured error, since its details name the quota."""
        return self._api_error(error.text or json.dumps(error.value))

    def _call(self, step: Node, *, finished: bool) -> Iterator[Event]:
        key, info = f"{step['conversation_id'].text}/{step['step_index'].text}", step["tool_info"]
        if key not in self._calls:
            args = info["parameters"] or step["subagent_info"]
            yield self._calls.start(key, (step["tool_name"] or info["name"]).text, args.value)
        if not finished:
            return
        error = _words(info["error"] or step["error"])
        outcome = antigravity_outcome(error or (info["output"] or info["result"]).prose)
        if (exit_code := info["exit_code"].integer) is not None:
            outcome = Outcome.of_command(outcome.output, exit_code)
        if error or step["state"].text != "DONE":
            outcome = outcome._replace(ok=False)
        yield from self._calls.end(key, outcome)


def _words(error: Node) -> str:
    return error.text or error["message"].text
