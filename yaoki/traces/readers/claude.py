"""The messages that Claude Code writes both to its stream and to its session file."""

import re
from collections.abc import Iterator

from yaoki.traces.events import Alive, ApiError, Event, Model
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
_ERROR_CODES = ("error", "api_error", "api_error_type", "api_error_code")
_CONTEXT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def claude_outcome(output: str, *, is_error: bool) -> Outcome:
    found = _EXIT_CODE.match(output) if is_error else None
    return Outcome(output, not is_error, int(found[1]) if found else None)


class ClaudeMessages(Reader):
    """A reply comes a block to a row, so its event is held until it is whole or calls a tool."""

    agent = "claude"

    def __init__(self, id_prefix: str = "c") -> None:
        super().__init__(id_prefix)
        self._held: Model | None = None
        self._reply_ids: dict[str | None, str] = {}

    def finish(self) -> Iterator[Event]:
        return self._release()

    def _release(self) -> Iterator[Event]:
        held, self._held = self._held, None
        if held:
            yield held

    def _reply(self, message: Node, lane: str | None) -> Iterator[Event]:
        reply_id = message["id"].text
        if not reply_id or reply_id != self._reply_ids.get(lane):
            yield from self._release()
            self._reply_ids[lane] = reply_id
            self._held = Model(lane=lane, context_window=None if lane else self.context_window)
        if (held := self._held) and held.lane == lane:
            held.t = self._now
            held.text = "\n".join(filter(None, [held.text, message["content"].prose]))
            held.context_tokens = message["usage"].total(*_CONTEXT) or held.context_tokens
        calls = [block for block in message["content"] if block["type"].text == "tool_use"]
        if not calls:
            yield Alive(sign="stream", lane=lane)
        for call in calls:
            yield from self._release()
            yield self._calls.start(call["id"].text, call["name"].text, call["input"].value, lane)

    def _results(self, message: Node, lane: str | None) -> Iterator[Event]:
        yield from self._release()
        for block in message["content"]:
            if block["type"].text == "tool_result":
                outcome = claude_outcome(block["content"].prose, is_error=bool(block["is_error"]))
                yield from self._calls.end(block["tool_use_id"].text, outcome, lane)

    @staticmethod
    def _is_failure(row: Node) -> bool:
        """A failed model call is written as if the model had said the error."""
        return bool(row["isApiErrorMessage"] or row["error"])

    def _failure(self, row: Node, lane: str | None) -> ApiError:
        error = self._classified(row, row["message"]["content"].prose)
        error.lane = lane
        return error

    def _classified(self, row: Node, words: str) -> ApiError:
        status = (row["apiErrorStatus"] or row["api_error_status"] or row["error_status"]).integer
        codes = (row[name].text for name in _ERROR_CODES)
        return self._api_error(words, status, *codes)

    def _retry(self, error: ApiError, delay_ms: Node, lane: str | None) -> Iterator[Event]:
        yield from self._release()
        if delay_ms.number:
            error.retry_in_s = delay_ms.number / 1000
        error.lane, error.will_retry = lane, True
        yield error
