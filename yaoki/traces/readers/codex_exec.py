"""What `codex exec --json` prints. It has no times, no context size, and omits some failures."""

from collections.abc import Iterator

from yaoki.traces.events import Alive, End, Event, Model
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader

_ARGUMENTS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "mcp_tool_call": ("server", "arguments"),
    "collab_tool_call": ("prompt", "receiver_thread_ids"),
    "web_search": ("query",),
}
_RETRY_NOTICES = ("Reconnecting", "stream error")
_ROW_TYPES = {"thread.started", "turn.started", "turn.completed", "turn.failed"}


class CodexExec(Reader):
    format = "codex-exec-json"
    agent = "codex"

    def __init__(self, id_prefix: str = "c") -> None:
        super().__init__(id_prefix)
        self._last_words = ""
        self._last_error = ""

    @staticmethod
    def recognises(row: Node) -> bool:
        kind = row["type"].text
        return kind in _ROW_TYPES or (kind.startswith("item.") and "item" in row)

    def read(self, row: Node) -> Iterator[Event]:
        match row["type"].text:
            case "thread.started":
                self.session_id = row["thread_id"].text or None
            case "turn.started":
                self._last_words = self._last_error = ""
                yield self._prompted()
            case "item.started" | "item.completed" as stage:
                yield from self._item(row["item"], completed=stage == "item.completed")
            case "error":
                self._last_error = row["message"].text
                error = self._api_error(self._last_error)
                error.will_retry = self._last_error.startswith(_RETRY_NOTICES) or None
                yield error
            case "turn.failed":
                message = row["error"]["message"].text
                if message != self._last_error:
                    yield self._api_error(message)
                yield End(ok=False, text=message)
            case "turn.completed":
                yield End(ok=True, text=self._last_words)

    def _item(self, item: Node, *, completed: bool) -> Iterator[Event]:
        key, kind = item["id"].text, (item["type"] or item["item_type"]).text
        if kind in _ARGUMENTS:
            if not completed or key not in self._calls:
                args = {name: item[name].value for name in _ARGUMENTS[kind]}
                yield self._calls.start(key, item["tool"].text or kind, args)
            if completed:
                yield from self._calls.end(key, _outcome(item))
        elif kind in ("agent_message", "assistant_message") and completed:
            self._last_words = item["text"].text
            yield Model(text=self._last_words)
        elif kind == "reasoning":
            yield Alive(sign="stream")


def _outcome(item: Node) -> Outcome:
    output = item["aggregated_output"] or item["error"]["message"] or item["result"]["content"]
    exit_code = item["exit_code"].integer
    failed = item["status"].text in ("failed", "declined") or exit_code or item["error"]
    return Outcome(output.prose, not failed, exit_code)
