"""What `claude -p --output-format stream-json` prints."""

import time
from collections.abc import Iterator

from yaoki.traces.events import Alive, ApiError, Compaction, End, Event
from yaoki.traces.readers.claude import ClaudeMessages
from yaoki.traces.readers.node import Node


class ClaudeStream(ClaudeMessages):
    format = "claude-stream-json"

    def __init__(self, id_prefix: str = "c") -> None:
        super().__init__(id_prefix)
        self._model = ""
        self._limit = Node()
        """The usage limit that refused the latest request, if one did."""
        self._failure_reported = False

    @staticmethod
    def recognises(row: Node) -> bool:
        if "sessionId" in row or "parentUuid" in row:
            return False
        if row["type"].text in ("system", "result"):
            return "subtype" in row and ("session_id" in row or row["subtype"].text == "init")
        return "message" in row and "parent_tool_use_id" in row

    def read(self, row: Node) -> Iterator[Event]:
        self._now = (row["timestamp"] or row["written_at"]).epoch
        self.session_id = row["session_id"].text or self.session_id
        lane = row["parent_tool_use_id"].text or None
        match row["type"].text:
            case "assistant" if self._is_failure(row):
                yield from self._release()
                yield self._with_limit(self._failure(row, lane), row)
                self._failure_reported = lane is None
            case "assistant":
                self._failure_reported = False
                yield from self._reply(row["message"], lane)
            case "user":
                yield from self._results(row["message"], lane)
            case "stream_event":
                yield from self._delta(row["event"]["type"].text, lane)
            case "system":
                yield from self._notice(row, lane)
            case "rate_limit_event":
                limit = row["rate_limit_info"]
                is_refusal = limit["status"].text == "rejected" and not limit["isUsingOverage"]
                self._limit = limit if is_refusal else Node()
            case "result":
                yield from self._result(row)

    def _delta(self, kind: str, lane: str | None) -> Iterator[Event]:
        if kind == "message_stop":
            yield from self._release()
        elif kind == "content_block_delta":
            yield Alive(sign="stream", lane=lane)

    def _notice(self, row: Node, lane: str | None) -> Iterator[Event]:
        match row["subtype"].text:
            case "init":
                self._model = row["model"].text
                self._failure_reported = False
                yield from self._release()
                yield self._prompted()
            case "status" if row["status"].text == "compacting":
                yield from self._release()
                yield Alive(sign="compacting", lane=lane)
            case "compact_boundary":
                yield from self._release()
                yield Compaction(lane=lane)
            case "api_retry":
                status = row["error_status"].integer
                cause = f"HTTP {status}" if status else "connection error"
                error = self._classified(row, f"{row['error'].text} ({cause})")
                yield from self._retry(error, row["retry_delay_ms"], lane)

    def _result(self, row: Node) -> Iterator[Event]:
        yield from self._release()
        window = row["modelUsage"][self._model]["contextWindow"].integer
        self.context_window = window or self.context_window
        # A failed model call has the subtype "success", and an interrupted turn exits with 0.
        reason = row["terminal_reason"].text or "completed"
        ok = not row["is_error"] and reason == "completed" and "error" not in row["subtype"].text
        text = row["result"].text or row["errors"].prose or ("" if ok else row["subtype"].text)
        if not ok and not self._failure_reported:
            error = self._classified(row, f"{text} ({reason})")
            if error.status or reason == "api_error" or error.kind not in ("other", "refused"):
                yield self._with_limit(error, row)
        self._failure_reported = False
        yield End(ok=ok, text=text)

    def _with_limit(self, error: ApiError, row: Node) -> ApiError:
        """Apply the last `rate_limit_event`, which knows better than the message's words."""
        limit, self._limit = self._limit, Node()
        is_window = limit["rateLimitType"].text.startswith(("five_hour", "seven_day"))
        # Being out of credits does not matter once the plan's own window resets.
        window_is_full = is_window and row["api_error"].text == "usage_limit_reached"
        is_limit = error.kind in ("quota", "rate_limit")
        if (resets := limit["resetsAt"].number) and (window_is_full or is_limit):
            error.kind, error.retry_in_s = "quota", max(0, resets - (self._now or time.time()))
        if limit["errorCode"].text == "credits_required" and is_limit and not is_window:
            error.kind, error.retry_in_s = "billing", None
        return error
