"""The session files under ~/.codex/sessions."""

import re
from collections.abc import Iterator

from yaoki.traces.events import Alive, ApiError, Compaction, End, Event, Model
from yaoki.traces.lines import json_object, json_value
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.codex_outputs import codex_outcome
from yaoki.traces.readers.node import Node
from yaoki.traces.readers.reader import Reader

_ENVELOPES = {"session_meta", "response_item", "event_msg", "turn_context"}
_CALLS = {"function_call", "custom_tool_call", "local_shell_call"}
_ADDED_BY_CODEX = re.compile(r"# AGENTS\.md|<[a-z]+_[a-z_]+>")
_COMMAND_IN_SCRIPT = re.compile(r'\bcmd"?: ?("(?:[^"\\]|\\.)*+")')


class CodexRollout(Reader):
    """A reply's token count is written after its calls, so these carry the count before it."""

    format = "codex-rollout"
    agent = "codex"

    def __init__(self, id_prefix: str = "c") -> None:
        super().__init__(id_prefix)
        self._held: Model | None = None
        self._reply_has_calls = False
        self._context_tokens: int | None = None
        self._exit_code: int | None = None

    @staticmethod
    def recognises(row: Node) -> bool:
        has_envelope = row["type"].text in _ENVELOPES and "payload" in row
        return has_envelope or row["record_type"].text == "state"

    def read(self, row: Node) -> Iterator[Event]:
        self._now = row["timestamp"].epoch
        payload = row["payload"]
        match row["type"].text:
            case "session_meta":
                self.session_id = self.session_id or payload["id"].text or None
            case "compacted":
                self._held = self._context_tokens = None  # the held reply was the summary
                yield Compaction()
            case "event_msg":
                yield from self._notice(payload)
            case "response_item":
                yield from self._item(payload)
            case _:  # the oldest files have no envelope
                yield from self._item(row)

    def finish(self) -> Iterator[Event]:
        held, self._held = self._held, None
        if held:
            held.context_tokens, held.context_window = self._context_tokens, self.context_window
            yield held

    def _item(self, item: Node) -> Iterator[Event]:
        kind, role, words = item["type"].text, item["role"].text, item["content"].prose
        if kind in _CALLS:
            yield from self._call(item)
        elif kind.removesuffix("_output") in _CALLS:
            self._reply_has_calls = False
            yield from self._calls.end(item["call_id"].text, self._outcome(item["output"]))
        elif kind in ("reasoning", "web_search_call") or role == "assistant":
            if not self._reply_has_calls:
                said = [self._held.text if self._held else "", words if role else ""]
                self._held = Model(t=self._now, text="\n".join(filter(None, said)))
            yield Alive(sign="stream")
        elif role == "user" and not _ADDED_BY_CODEX.match(words):
            self._reply_has_calls = False
            yield from self.finish()
            yield self._prompted(words)

    def _call(self, item: Node) -> Iterator[Event]:
        if not self._reply_has_calls:
            self._held = Model(text=self._held.text if self._held else "")
            yield from self.finish()
        self._reply_has_calls, self._exit_code = True, None
        yield self._calls.start(item["call_id"].text, item["name"].text or "shell", _args(item))

    def _outcome(self, output: Node) -> Outcome:
        outcome = codex_outcome((output["content"] or output).prose)
        exit_code, self._exit_code = self._exit_code, None
        if output["success"].value is False:
            return outcome._replace(ok=False)
        # A script may print a command's output and leave out its exit code.
        if outcome.ok is None and output.prose.startswith("Script completed"):
            return Outcome.of_command(outcome.output, exit_code)
        return outcome

    def _notice(self, notice: Node) -> Iterator[Event]:
        usage = notice["info"] or notice
        self.context_window = usage["model_context_window"].integer or self.context_window
        match notice["type"].text:
            case "token_count":
                self._context_tokens = (
                    usage["last_token_usage"].total("input_tokens") or self._context_tokens
                )
            case "item_completed" if not self._exit_code:
                self._exit_code = notice["item"]["exit_code"].integer
            case "error" | "stream_error":
                yield from self.finish()
                yield self._failure(notice)
            case "turn_aborted":
                yield from self.finish()
                yield End(text=notice["reason"].text)
            case "task_complete" | "turn_complete":
                yield from self.finish()
                if error := notice["error"]:
                    yield self._failure(error)
                yield End(
                    ok=not error, text=(error["message"] or notice["last_agent_message"]).text
                )

    def _failure(self, error: Node) -> ApiError:
        """Classify by `codex_error_info`, which is a code or `{code: {"http_status_code": N}}`."""
        info = error["codex_error_info"]
        code = next(iter(info.value), "") if isinstance(info.value, dict) else info.text
        words = f"{error['message'].text} {error['additional_details'].text}"
        failure = self._api_error(words, info[code]["http_status_code"].integer, code)
        failure.will_retry = error["type"].text == "stream_error" or None
        return failure


def _args(call: Node) -> object:
    if "arguments" in call:
        return json_object(call["arguments"].text) or call["arguments"].value
    if "action" in call:
        return call["action"].value
    source = call["input"].text
    quoted = _COMMAND_IN_SCRIPT.findall(source) if call["name"].text == "exec" else []
    if commands := [command for each in quoted if (command := json_value(each))]:
        return {"cmd": "\n".join(commands), "input": source}
    return {"input": source}
