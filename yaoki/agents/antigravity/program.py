"""The child process: runs one turn of the SDK, and prints it as trace events."""

import asyncio
import os
import sys
from pathlib import Path

from google.antigravity import Agent, types
from google.antigravity.hooks import hooks

from yaoki.agents.antigravity.background import Trajectories
from yaoki.agents.antigravity.narrator import Narrator
from yaoki.agents.antigravity.sdk_config import refusal, sdk_config
from yaoki.agents.antigravity.turn import Turn
from yaoki.agents.antigravity.unhooked import TIMER
from yaoki.memory.recall.hints import take_hint
from yaoki.process.activity import IdleServers
from yaoki.traces.api_errors import error_reason
from yaoki.traces.events import Alive, End, Event
from yaoki.util.text import clip

_LOOK_S = 0.5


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
            turn.session_id,
            self._data_dir,
            _emit,
            lambda: self._agent.conversation.trajectory_usages,
        )
        self._trajectories = Trajectories(turn.session_id)
        self._is_telling = False

    async def run(self) -> None:
        async with self._agent as agent:
            sandbox = agent.sandbox_status
            if self._turn.job.sandbox and sandbox and not sandbox.available:
                # The SDK would carry on without it.
                raise RuntimeError(f"the sandbox is not available: {sandbox.unavailable_reason}")
            self._narrator.begin()
            connection = agent.conversation.connection
            self._trajectories.listen_to(
                connection, lambda: _emit(Alive(sign="woken")), self._narrator.note_usage
            )
            await agent.conversation.send(self._turn.message)
            tasks = [asyncio.create_task(self._tell_steps()), asyncio.create_task(self._pauses())]
            try:
                await next(asyncio.as_completed(tasks))
            finally:
                for task in tasks:
                    task.cancel()
                self._narrator.release_calls()
            self._claim_done()

    async def _tell_steps(self) -> None:
        async for step in self._agent.conversation.receive_steps():
            self._is_telling = True
            await self._narrator.step(step)
            self._is_telling = False

    async def _pauses(self) -> None:
        """Returns once the turn waits for nothing real.

        A resumed runtime waits for ever for the tasks that died with the last process.
        """
        trajectories = self._trajectories
        while True:
            changes = trajectories.changes
            await asyncio.sleep(_LOOK_S)
            if trajectories.changes != changes or not trajectories.are_paused or self._is_telling:
                continue
            if not (tools := self._narrator.open_in(trajectories.live)):
                return
            _emit(Alive(sign="paused"))
            await self._sit_out(tools, changes)

    async def _sit_out(self, tools: list[str], changes: int) -> None:
        """Idle servers never end, so the agent is done. They stay up for the job's check."""
        servers = IdleServers(os.getpid(), own_depth=1, idle_s=self._turn.job.limits.model_s)
        claimed = False
        while True:
            await asyncio.sleep(_LOOK_S)
            if self._trajectories.changes != changes:
                return
            if not claimed and TIMER not in tools and (claimed := servers.are_all(len(tools))):
                self._claim_done()

    def _claim_done(self) -> None:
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
        _emit(End(ok=False, text=clip(error_reason(str(error)) or type(error).__name__, 2000)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
