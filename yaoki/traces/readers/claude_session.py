"""The session files under ~/.claude/projects."""

from collections.abc import Iterator

from yaoki.traces.events import Alive, ApiError, Compaction, End, Event
from yaoki.traces.readers.claude import ClaudeMessages
from yaoki.traces.readers.node import Node

_BOOKKEEPING = {"permission-mode", "queue-operation", "last-prompt", "attachment"}
_LOCAL_COMMAND = ("<command-name>", "<local-command-", "<bash-input>", "<bash-stdout>")
_INTERRUPTED = "[Request interrupted by user"
_ROWS_REMEMBERED = 50_000


class ClaudeSession(ClaudeMessages):
    format = "claude-session"

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._stop_reason = ""

    @staticmethod
    def recognises(row: Node) -> bool:
        if row["type"].text in ("user", "assistant"):
            return "content" in row["message"]
        return "sessionId" in row and row["type"].text in _BOOKKEEPING

    def read(self, row: Node) -> Iterator[Event]:
        if self._is_repeat(row["uuid"].text):
            return
        self._now = row["timestamp"].epoch
        self.session_id = row["sessionId"].text or self.session_id
        lane = (row["agentId"].text or "sidechain") if row["isSidechain"] else None
        match row["type"].text, row["subtype"].text:
            case "assistant", _ if self._is_failure(row):
                yield from self._release()
                yield (error := self._failure(row, lane))
                yield End(ok=False, text=error.message, lane=lane)
            case "assistant", _:
                yield from self._reply(row["message"], lane)
                self._stop_reason = row["message"]["stop_reason"].text
            case "user", _:
                yield from self._user(row, lane)
            case "system", "api_error":
                error = self._cause(row["error"])
                yield from self._retry(error, row["retryInMs"], lane)
            case "system", "turn_duration":
                yield from self._close_turn()
            case "system", "compact_boundary":
                yield from self.finish()
                yield Compaction(lane=lane)
            case "progress", _ if row["data"]["type"].text == "agent_progress":
                yield Alive(sign="log")

    def finish(self) -> Iterator[Event]:
        return self._close_turn() if self._stop_reason == "end_turn" else self._release()

    def _is_repeat(self, uuid: str) -> bool:
        """Resuming a session can write its earlier rows again."""
        if uuid in self._seen:
            return True
        if len(self._seen) >= _ROWS_REMEMBERED:
            self._seen.clear()
        if uuid:
            self._seen.add(uuid)
        return False

    def _user(self, row: Node, lane: str | None) -> Iterator[Event]:
        content = row["message"]["content"]
        has_results = any(block["type"].text == "tool_result" for block in content)
        if has_results:
            yield from self._results(row["message"], lane)
        elif content.prose.startswith(_INTERRUPTED):
            yield from self._release()
            yield End(text=content.prose, lane=lane)
        elif not (lane or row["isCompactSummary"]):
            yield from self._close_turn()
            if not (row["isMeta"] or content.prose.startswith(_LOCAL_COMMAND)):
                self._reply_ids.clear()
                yield self._prompted(content.prose)

    def _close_turn(self) -> Iterator[Event]:
        """A reply that is still held called no tool, so it was the turn's last."""
        last = self._held
        yield from self._release()
        if last:
            yield End(t=last.t, ok=True, text=last.text, lane=last.lane)

    def _cause(self, cause: Node) -> ApiError:
        details = (cause["error"]["error"], cause["error"], cause)
        words = next(filter(None, (each["message"].text for each in details)), "Connection error")
        return self._api_error(words, cause["status"].integer, details[0]["type"].text)
