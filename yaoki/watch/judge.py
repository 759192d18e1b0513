"""The watchdog's decisions for one run: it hands each event to the rules, and ranks what they find."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from yaoki.text import one_line
from yaoki.traces import events
from yaoki.traces.events import Event, StopMode
from yaoki.watch.calls import OpenCalls
from yaoki.watch.context import Context
from yaoki.watch.ending import Effort, Ending, failed_check
from yaoki.watch.lanes import Lanes
from yaoki.watch.limits import Limits
from yaoki.watch.outages import ModelErrors, NamedErrors
from yaoki.watch.results import Results
from yaoki.watch.stages import HARD_MODEL_FACTOR, Stage, Stages
from yaoki.watch.verdicts import Done, Stop, Verdict


@dataclass(frozen=True)
class Pulse:
    """Where the agent is, in the heartbeat file's terms."""

    stage: str
    step_idx: int
    context_tokens: int | None
    session_id: str | None
    last_tool: str | None


class Judge:
    """Observes every event of a run, across its sessions. Asking it changes nothing."""

    def __init__(
        self, limits: Limits, *, wait_on: Sequence[str] = (), blocked_on: Sequence[str] = ()
    ) -> None:
        self.progress = 0
        """New results so far."""
        self._limits = limits
        self._calls = OpenCalls()
        self._results = Results()
        self._stages = Stages(limits, self._calls)
        self._lanes = Lanes(limits.wait_s)
        self._context = Context()
        self._model_errors = ModelErrors()
        self._named_errors = NamedErrors(wait_on, blocked_on)
        self._ending = Ending()
        self._effort = Effort()
        self._session = events.Start()
        self._reports_calls = False
        self._steps = 0
        self._highest_step = 0
        self._progress_at: float | None = None
        self._grace_until = float("-inf")

    def observe(self, event: Event) -> None:
        handler: Callable[[Any], None] | None = getattr(self, f"_on_{event.type}", None)
        if handler:
            handler(event)

    def verdict(self, now: float) -> Verdict | None:
        if blocked := self._model_errors.blocked or self._named_errors.blocked:
            return blocked
        if self._ending.has_begun:
            return self._verdict_on_ending(now)
        found = self._named_errors.repeated or self._context.stop or self._lanes.stop
        return found or (self._verdict_on_time(now) if now > self._grace_until else None)

    def unfinished(self, *, changed_files: bool) -> Stop | None:
        """After Done and any check: why the work cannot be taken as finished."""
        check = self._ending.check
        if check and check.ok is not None:
            return None if check.ok else failed_check(check)
        if loop := self._lanes.stop:
            return Stop(StopMode.UNFINISHED, f"The agent ended in a loop. {loop.evidence}")
        shortfall = self._effort.shortfall(changed_files=changed_files)
        return Stop(StopMode.UNFINISHED, shortfall) if shortfall else None

    @property
    def tool_is_open(self) -> bool:
        return bool(self._calls.left_behind) or self._stages.current.tool is not None

    @property
    def silence(self) -> tuple[Stage, float] | None:
        """The stage whose timer is running, and since when the agent has been quiet in it."""
        since = self._stages.quiet_since
        if since is None or self._ending.has_begun or self._model_errors.latest:
            return None
        return self._stages.current, since

    @property
    def pulse(self) -> Pulse:
        beat = self._stages.beat or events.Beat()
        if self._ending.has_begun:
            stage = "post_process"
        elif self._calls.awaited:
            stage = "tool_call"
        else:
            stage = beat.stage or ("llm_response" if self._stages.has_replied else "planning")
        return Pulse(
            stage,
            max(self._steps, self._highest_step),
            self._context.tokens,
            beat.session_id or self._session.session_id,
            self._calls.last_tool or beat.last_tool,
        )

    def _verdict_on_ending(self, now: float) -> Verdict | None:
        death = self._ending.death
        if death is None:
            return Done() if self._ending.is_over(now, self._limits.exit_s) else None
        if error := self._model_errors.latest:
            death += f" Its last model error: {one_line(error.message)}"
        cause = self._model_errors.cause_of_death() or self._named_errors.cause_of_death()
        return cause or Stop(StopMode.SESSION_DEAD, death)

    def _verdict_on_time(self, now: float) -> Verdict | None:
        model_s = self._limits.model_s
        if stop := self._stages.lost_heartbeat(now) or self._model_errors.overflow(now, model_s):
            return stop
        stall = self._stages.stall(now)
        if stall and self._model_errors.is_retrying:
            return self._model_errors.outlasted(now, model_s, HARD_MODEL_FACTOR * model_s)
        return stall

    def _on_start(self, event: events.Start) -> None:
        if event.lane:
            return
        if event.agent != self._session.agent:
            self._stages.reports_steps = self._reports_calls = False
        self._session = event
        self._context = Context(event.context_window)
        self._reset(event)
        self._stages.start(event.t)

    def _on_intervention(self, event: events.Intervention) -> None:
        self._context.note_intervention(event.mode)
        self._reset(event)
        self._stages.resume(event.t)

    def _on_model(self, event: events.Model) -> None:
        if self._model_errors.latest:
            self._stages.advance(event.t)  # the time of an outage is not the model's
        self._note_work(event)
        self._calls.move_on(event.lane)
        self._stages.show_life(event.t)
        self._stages.has_replied = True
        self._lanes[event.lane].planning.reply(event.text)
        if event.lane is None:
            self._effort.note_words(event.text)
            self._context.measure(event.context_tokens, event.context_window)

    def _on_tool_start(self, event: events.ToolStart) -> None:
        self._note_work(event)
        self._stages.advance(event.t)
        self._reports_calls = self._effort.did_something = True
        self._effort.has_last_word &= event.lane is not None
        planning = self._lanes[event.lane].planning
        if self._calls.start(event).only_plans:
            planning.plan(str(event.args))
        else:
            planning.clear()

    def _on_tool_end(self, event: events.ToolEnd) -> None:
        self._stages.advance(event.t)
        self._ending.idle_since = event.t
        call = self._calls.end(event)
        if self._named_errors.claims(event.output) or call is None or call.only_plans:
            return
        result = self._results.of(call, event)
        since = self._progress_at
        idle_s = None if event.t is None or since is None else event.t - since
        loops = self._lanes[call.start.lane].loops
        loops.observe(result, idle_s)
        if result.is_new:
            self._note_progress(event)
        self._effort.any_call_failed |= event.failed
        self._effort.any_call_worked |= result.failure is None
        if call.start.lane is None:
            self._effort.is_struggling = loops.is_struggling
            if result.is_new:
                self._lanes.excuse_sub_agents()

    def _on_alive(self, event: events.Alive) -> None:
        if event.sign == "heartbeat":
            self._stages.hear_heartbeat(event.t)
        elif event.sign == "cpu":
            self._stages.show_activity(event.t, printed=False)
        else:
            self._stages.show_life(event.t)

    def _on_beat(self, event: events.Beat) -> None:
        self._stages.reports_steps = self._effort.did_something = True
        self._context.measure(event.context_tokens)
        stepped = self._stages.hear_beat(event, counts_steps=not self._reports_calls)
        if not stepped or self._reports_calls:
            return
        self._model_errors.clear()
        self._lanes[None].planning.clear()
        # A command that starts again and retraces its steps has got no further.
        if (event.step_idx or 0) > self._highest_step:
            self._highest_step = event.step_idx or 0
            self._note_progress(event)

    def _on_output(self, event: events.Output) -> None:
        self._effort.did_something |= bool(event.text.strip())
        self._stages.show_activity(event.t, printed=True)
        if self._named_errors.claims(event.text) or self._stages.reports_steps:
            return
        if self._results.output_is_new(event.text):
            self._stages.advance(event.t)
            self._note_progress(event)

    def _on_compaction(self, event: events.Compaction) -> None:
        self._stages.advance(event.t)
        if event.lane is None:
            self._model_errors.clear()
            self._context.compact()

    def _on_api_error(self, event: events.ApiError) -> None:
        self._model_errors.observe(event)

    def _on_end(self, event: events.End) -> None:
        if event.lane:
            self._calls.move_on(event.lane)
            self._lanes.forget(event.lane)
            self._stages.advance(event.t)
            return
        self._ending.end, self._ending.idle_since = event, event.t
        self._effort.note_words(event.text)
        if event.text and not self._lanes.stop:
            self._lanes[None].planning.clear()

    def _on_exit(self, event: events.Exit) -> None:
        self._ending.exit = event

    def _on_check(self, event: events.Check) -> None:
        self._ending.check = event

    def _on_wake(self, event: events.Wake) -> None:
        if event.t is not None:
            self._grace_until = event.t + self._limits.wake_s

    def _note_work(self, event: events.Model | events.ToolStart) -> None:
        self._steps += 1
        self._stages.reports_steps = True
        self._model_errors.clear()
        self._ending.idle_since = event.t
        if self._ending.end and not self._ending.exit and event.lane is None:
            self._ending = Ending()
            self._stages.advance(event.t)

    def _note_progress(self, event: Event) -> None:
        self.progress += 1
        self._progress_at = event.t
        self._context.note_progress()
        self._named_errors.note_progress()

    def _reset(self, event: Event) -> None:
        self._calls.close()
        self._model_errors.clear()
        self._named_errors.clear()
        self._lanes = Lanes(self._limits.wait_s)
        self._ending = Ending()
        self._effort.has_last_word = False
        self._progress_at = event.t
