"""The SDK's steps and hooks, retold as trace events.

Neither source is enough alone. Hooks have a call's full arguments and result, but no exit code;
steps have the exit code, the model's text and the errors. The two number their steps differently.
"""

import asyncio
import contextlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping

from google.antigravity import types

from yaoki.sizes import TOOL_OUTPUT_CHARS
from yaoki.text import clip
from yaoki.traces.api_errors import api_error
from yaoki.traces.events import Alive, Compaction, Event, Model, ToolEnd, ToolStart

# The model words these afresh for every call.
_NARRATION = {"toolSummary", "toolAction"}
_CATCH_UP_S = 0.5


class Narrator:
    def __init__(
        self,
        session_id: str,
        emit: Callable[[Event], None],
        usages: Callable[[], Mapping[str, types.UsageMetadata]],
    ) -> None:
        self.last_reply = ""
        self._session_id = session_id
        self._emit = emit
        self._usages = usages
        self._counted: dict[str, int] = {}
        self._texts: dict[str, str] = {}
        self._held: list[ToolStart] = []
        self._commands: dict[str, str] = {}
        self._exit_codes: dict[str, asyncio.Queue[int]] = defaultdict(asyncio.Queue)
        self._finished_steps: set[str] = set()

    def begin(self) -> None:
        """Token counts carry over from the session's earlier turns."""
        self._counted = {key: use.prompt_token_count or 0 for key, use in self._usages().items()}

    def step(self, step: types.Step) -> None:
        lane = self._lane(step.trajectory_id)
        if step.source == types.StepSource.USER:
            self._emit(Alive(sign="started", lane=lane))
        elif step.status == types.StepStatus.ACTIVE and not step.tool_calls:
            self._note_text(step)
            self._emit(Alive(sign="stream", lane=lane))
        elif step.status != types.StepStatus.ACTIVE and step.id not in self._finished_steps:
            self._finished_steps.add(step.id)
            self._finished(step, lane)
        if self._tokens_so_far(step.trajectory_id) > self._counted.get(step.trajectory_id, 0):
            self.release_calls()

    def call_started(self, call: types.ToolCall) -> None:
        """The call is held back for a moment: the reply that made it has yet to be counted."""
        call_id = call.step_id or ""
        args = {key: value for key, value in call.args.items() if key not in _NARRATION}
        if call.name == types.BuiltinTools.RUN_COMMAND:
            self._commands[call_id] = str(args.get("CommandLine", ""))
        name = call.name.value if isinstance(call.name, types.BuiltinTools) else call.name
        lane = self._lane(_trajectory_of(call_id))
        self._held.append(ToolStart(id=call_id, tool=name, args=args, lane=lane))
        asyncio.get_running_loop().call_later(_CATCH_UP_S, self.release_calls)

    def release_calls(self) -> None:
        held, self._held = self._held, []
        for call in held:
            self._reply_ended(_trajectory_of(call.id))
            self._emit(call)

    async def call_ended(self, call_id: str, output: str, *, ok: bool) -> ToolEnd:
        code = None
        command = self._commands.pop(call_id, None)
        if ok and command is not None:
            with contextlib.suppress(TimeoutError):
                code = await asyncio.wait_for(self._exit_codes[command].get(), _CATCH_UP_S)
        end = ToolEnd(
            id=call_id,
            ok=ok and not code,
            exit_code=code,
            output=clip(output, 4 * TOOL_OUTPUT_CHARS),
            lane=self._lane(_trajectory_of(call_id)),
        )
        self.release_calls()
        self._emit(end)
        return end

    def _finished(self, step: types.Step, lane: str | None) -> None:
        if step.type == types.StepType.COMPACTION:
            self._counted[step.trajectory_id] = self._tokens_so_far(step.trajectory_id)
            self._emit(Compaction(lane=lane))
        elif step.tool_calls:
            args = step.tool_calls[0].args
            if "command_line" in args and step.status == types.StepStatus.DONE:
                self._exit_codes[args["command_line"]].put_nowait(args.get("exit_code", 0))
        elif step.status == types.StepStatus.ERROR:
            self._error(step, lane)
        elif step.source == types.StepSource.MODEL:
            self._note_text(step)
            self._reply_ended(step.trajectory_id)
            self.release_calls()

    def _error(self, step: types.Step, lane: str | None) -> None:
        if step.source == types.StepSource.MODEL:  # a call that was refused before it could start
            self._reply_ended(step.trajectory_id)
            call_id = uuid.uuid4().hex[:8]
            self._emit(ToolStart(id=call_id, tool="refused_call", lane=lane))
            self._emit(ToolEnd(id=call_id, ok=False, output=step.error, lane=lane))
        elif "model output error" in step.error:
            self._texts[step.trajectory_id] = ""
            self._reply_ended(step.trajectory_id)
        else:
            error = api_error(step.error, getattr(step, "http_code", 0) or None)
            self._emit(error.model_copy(update={"lane": lane}))

    def _note_text(self, step: types.Step) -> None:
        if step.source == types.StepSource.MODEL and step.target == types.StepTarget.USER:
            self._texts[step.trajectory_id] = step.content

    def _reply_ended(self, trajectory: str) -> None:
        """The SDK only gives a running total, so a reply's context is what the total rose by."""
        total = self._tokens_so_far(trajectory)
        tokens = total - self._counted.get(trajectory, 0)
        self._counted[trajectory] = total
        text = self._texts.pop(trajectory, None)
        if tokens <= 0 and text is None:
            return
        lane = self._lane(trajectory)
        if lane is None:
            self.last_reply = text or ""
        self._emit(Model(text=text or "", context_tokens=tokens or None, lane=lane))

    def _tokens_so_far(self, trajectory: str) -> int:
        usage = self._usages().get(trajectory)
        return (usage.prompt_token_count or 0) if usage else 0

    def _lane(self, trajectory: str) -> str | None:
        return None if trajectory in ("", self._session_id) else trajectory[:8]


def _trajectory_of(step_id: str) -> str:
    return step_id.rpartition(":")[0]
