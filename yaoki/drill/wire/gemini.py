"""The Gemini API, as Antigravity and google-genai speak it."""

import json
from collections.abc import Iterator

from yaoki.drill.script import Caller, Refuse, Request, Run, Say, Turn
from yaoki.drill.wire.exchange import Exchange, Json, ToolCall, pieces, text_of

_ERRORS = {
    "rate_limit": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "auth": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "context": (
        400,
        "INVALID_ARGUMENT",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    ),
}
_BACKGROUNDED = "Tool is running as a background task"


class Gemini(Exchange):
    paths = r"/v1(beta)?/models/[^:]+:(streamG|g)enerateContent"

    @property
    def streams(self) -> bool:
        return self.path.endswith(":streamGenerateContent")

    def request(self) -> Request:
        config = self.body.get("generationConfig", {})
        schema = config.get("responseSchema") or config.get("responseJsonSchema")
        tool_mode = self.body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
        caller: Caller = "compaction" if tool_mode == "NONE" else "agent"
        turns = tuple(self._turns())
        return Request(
            protocol="gemini",
            caller="small_model" if schema else caller,
            model=self.path.partition("/models/")[2].partition(":")[0],
            key=self.headers.get("x-goog-api-key", ""),
            system=text_of(self.body.get("systemInstruction", {}).get("parts")),
            turns=turns,
            command_is_running=any(_BACKGROUNDED in turn.text for turn in turns[-1:]),
            schema=schema,
        )

    def _turns(self) -> Iterator[Turn]:
        for content in self.body.get("contents", []):
            for part in content.get("parts", []):
                if call := part.get("functionCall"):
                    yield Turn("call", json.dumps(call.get("args"), ensure_ascii=False))
                elif result := part.get("functionResponse"):
                    yield Turn("result", "\n".join(map(str, result.get("response", {}).values())))
                elif text := part.get("text"):
                    yield Turn("model" if content.get("role") == "model" else "user", text)

    def shell_call(self, reply: Run) -> ToolCall:
        arguments = {
            "CommandLine": reply.command,
            "Cwd": ".",
            "WaitMsBeforeAsync": 10_000,
            "toolSummary": "Shell command",
            "toolAction": "Running a command",
        }
        return ToolCall("run_command", arguments, reply.context_tokens)

    def whole(self, reply: Say | ToolCall) -> Json:
        return _last_chunk(_part(reply), reply.context_tokens)

    def events(self, reply: Say | ToolCall) -> list[Json]:
        if isinstance(reply, ToolCall):
            return [self.whole(reply)]
        *first, last = pieces(reply)
        chunks = [{"candidates": [_candidate({"text": text})]} for text in first]
        return [*chunks, _last_chunk({"text": last}, reply.context_tokens)]

    def error(self, reply: Refuse) -> tuple[int, Json]:
        code, status, message = _ERRORS[reply.kind]
        error: Json = {"code": code, "message": message, "status": status}
        if reply.retry_in_s is not None:
            error["message"] += f" Please retry in {reply.retry_in_s}s."
            retry_info = "type.googleapis.com/google.rpc.RetryInfo"
            error["details"] = [{"@type": retry_info, "retryDelay": f"{reply.retry_in_s}s"}]
        return code, {"error": error}


def _part(reply: Say | ToolCall) -> Json:
    if isinstance(reply, Say):
        return {"text": reply.text}
    return {"functionCall": {"name": reply.tool, "args": reply.arguments}}


def _candidate(part: Json) -> Json:
    return {"content": {"role": "model", "parts": [part]}}


def _last_chunk(part: Json, context_tokens: int) -> Json:
    return {
        "candidates": [_candidate(part) | {"finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": context_tokens,
            "candidatesTokenCount": 10,
            "totalTokenCount": context_tokens + 10,
        },
    }
