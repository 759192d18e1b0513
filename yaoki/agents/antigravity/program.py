"""The child process: runs one turn of the SDK, and prints it as trace events."""

import asyncio
import os
import sys
from pathlib import Path

from google.antigravity import Agent, types
from google.antigravity.hooks import hooks

from yaoki.agents.antigravity.narrator import Narrator
from yaoki.agents.antigravity.sdk_config import refusal, sdk_config
from yaoki.agents.antigravity.turn import Turn
from yaoki.memory.hints import take_hint
from yaoki.text import clip
from yaoki.traces.events import End, Event


def _emit(event: Event) -> None:
    sys.stdout.buffer.write(event.model_dump_json(exclude_none=True).encode() + b"\n")
    sys.stdout.buffer.flush()


class _Program:
    def __init__(self, turn: Turn, state_dir: Path) -> None:
        self._turn = turn
        self._state_dir = state_dir
        self._data_dir = state_dir / "antigravity"
        self._agent = Agent(sdk_config(turn, self._data_dir, self._hooks()))
        self._narrator = Narrator(
            turn.session_id, _emit, lambda: self._agent.conversation.trajectory_usages
        )

    async def run(self) -> None:
        async with self._agent as agent:
            sandbox = agent.sandbox_status
            if self._turn.job.sandbox and sandbox and not sandbox.available:
                # The SDK would carry on without it.
                raise RuntimeError(f"the sandbox is not available: {sandbox.unavailable_reason}")
            self._narrator.begin()
            await agent.conversation.send(self._turn.message)
            try:
                async for step in agent.conversation.receive_steps():
                    self._narrator.step(step)
            finally:
                self._narrator.release_calls()
            _emit(End(ok=True, text=self._narrator.last_reply))

    def _hooks(self) -> list[hooks.Hook]:
        async def before(call: types.ToolCall) -> types.HookResult:
            if reason := refusal(call, self._turn.job, self._data_dir):
                return types.HookResult(allow=False, message=reason)
            self._narrator.call_started(call)
            return types.HookResult(allow=True)

        async def after(result: types.ToolResult) -> None:
            output = result.error or getattr(result.result, "output", result.result)
            await self._call_ended(result.step_id, str(output or ""), ok=not result.error)

        async def failed(error: Exception) -> None:
            await self._call_ended(getattr(error, "step_id", None), str(error), ok=False)

        return [
            hooks.pre_tool_call_decide(before),
            hooks.post_tool_call(after),
            hooks.on_tool_error(failed),
        ]

    async def _call_ended(self, call_id: str | None, output: str, *, ok: bool) -> None:
        # The runtime waits for this hook, so a lesson sent here is in its very next request.
        end = await self._narrator.call_ended(call_id or "", output, ok=ok)
        if end.failed and (lesson := take_hint(self._state_dir, end.output)):
            await self._agent.conversation.connection.send_trigger_notification(lesson)


def main() -> int:
    turn = Turn.model_validate_json(sys.stdin.buffer.read())
    try:
        asyncio.run(_Program(turn, Path(os.environ["STATE_DIR"])).run())
    except Exception as error:  # the SDK lets its transport's errors through as they are
        _emit(End(ok=False, text=clip(str(error) or type(error).__name__, 2000)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
