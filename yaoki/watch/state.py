"""What is known of a run so far: each event is handed to the rules that it bears on."""

from collections.abc import Callable
from typing import Any

from yaoki.config.limits import Limits
from yaoki.traces import events
from yaoki.traces.events import Event
from yaoki.watch.calls import OpenCalls
from yaoki.watch.context import Context
from yaoki.watch.ending import Effort, Ending
from yaoki.watch.lanes import Lanes
from yaoki.watch.planning import UNANSWERED_CALLS
from yaoki.watch.printing import Told, last_lines, sounds_like_error
from yaoki.watch.results import Results
from yaoki.watch.rules.outages import ModelErrors, NamedErrors
from yaoki.watch.rules.stages import Stages


class RunState:
    def __init__(self, limits: Limits, named_errors: NamedErrors) -> None:
        self.new_results = 0
        self.progress = 0
        self.limits = limits
        self.calls = OpenCalls()
        self._results = Results()
        self._told = Told()
        self.stages = Stages(limits, self.calls)
        self.lanes = Lanes(limits.wait_s)
        self.context = Context()
        self.model_errors = ModelErrors()
        self.named_errors = named_errors
        self.ending = Ending()
        self.effort = Effort()
        self.session = events.Start()
        self._reports_calls = False
        self._stepping_since: float | None = None
        """The first step since the last call, session or intervention."""
        self._last_result_was_old = False
        self.steps = 0
        self.highest_step = 0
        self._progress_at: float | None = None
        self.grace_until = float("-inf")

    def observe(self, event: Event) -> None:
        handler: Callable[[Any], None] | None = getattr(self, f"_on_{event.type}", None)
        if handler:
            handler(event)

    def _on_start(self, event: events.Start) -> None:
        if event.lane:
            return
        if event.agent != self.session.agent:
            self.stages.reports_steps = self._reports_calls = False
        self.session = event
        self._told.add(event.prompt or "")
        self.context = Context(event.context_window)
        self._reset(event)
        self.stages.start(event.t)

    def _on_intervention(self, event: events.Intervention) -> None:
        self.context.note_intervention(event.mode)
        self._told.add(event.message)
        self._reset(event)
        if event.in_place:
            self.stages.beat = None  # like an open call, the stage that it names is over
            self.stages.carry_on(event.t)
        else:
            self.stages.resume(event.t)

    def _on_model(self, event: events.Model) -> None:
        if self.model_errors.latest:
            self.stages.advance(event.t)  # the time of an outage is not the model's
        self._note_work(event)
        self.calls.move_on(event.lane)
        self.stages.hear_reply(event.t)
        self.lanes[event.lane].planning.reply(event.text)
        if event.lane is None:
            self.effort.note_words(event.text)
            self.context.measure(event.context_tokens, event.context_window)

    def _on_tool_start(self, event: events.ToolStart) -> None:
        self._note_work(event)
        self.stages.advance(event.t)
        self.model_errors.clear()
        self._stepping_since = None
        self._reports_calls = self.effort.did_something = True
        self.effort.has_last_word &= event.lane is not None
        lane, call = self.lanes[event.lane], self.calls.start(event)
        if call.only_plans:
            lane.planning.plan(str(event.args))
            return
        if self.calls.unanswered <= UNANSWERED_CALLS:
            lane.planning.clear()
        lane.loops.start(call, self.calls.copies_of(call))

    def _on_tool_end(self, event: events.ToolEnd) -> None:
        self.stages.advance(event.t)
        self.ending.idle_since, self._stepping_since = event.t, None
        call = self.calls.end(event)
        if self.named_errors.claims(event.output) or call is None or call.only_plans:
            return
        result = self._results.of(call, event)
        since = self._progress_at
        idle_s = None if event.t is None or since is None else event.t - since
        lane = self.lanes[call.start.lane]
        lane.planning.clear()
        lane.loops.end(result, idle_s)
        self._last_result_was_old = not result.is_new
        if result.is_new:
            worked = result.failure is None and not self._told.is_quoted_in(event.output)
            self._note_new_result(event, worked=worked)
        self.effort.any_call_failed |= event.failed
        self.effort.any_call_worked |= result.failure is None
        if call.start.lane is None:
            self.effort.is_struggling = lane.loops.is_struggling
            if result.is_new:
                self.lanes.excuse_sub_agents()

    def _on_alive(self, event: events.Alive) -> None:
        if event.sign == "heartbeat":
            self.stages.hear_heartbeat(event.t)
        elif event.sign == "cpu":
            self.stages.show_activity(event.t, printed=False)
        elif event.sign == "nudged":
            self.stages.carry_on(event.t)
        elif event.sign == "paused":
            self.calls.move_on(event.lane)
            self.stages.hear_reply(event.t)
        elif event.sign in ("stream", "woken"):
            self.stages.hear_model(event.t)
        else:
            self.stages.show_life(event.t)

    def _on_beat(self, event: events.Beat) -> None:
        self.stages.reports_steps = self.effort.did_something = True
        self.context.measure(event.context_tokens)
        if not self.stages.hear_beat(event, counts_steps=not self.calls.awaited):
            return
        if self._stepping_since is None:
            self._stepping_since = event.t
        is_retry = self.model_errors.latest is not None
        self.model_errors.note_step(event.t)
        # A command that starts again and retraces its steps has got no further.
        is_further = (event.step_idx or 0) > self.highest_step
        self.highest_step = max(self.highest_step, event.step_idx or 0)
        if self._has_only_steps(event.t):
            self.lanes[None].planning.clear()
            if is_further and not is_retry:
                self._note_new_result(event, worked=True)

    def _has_only_steps(self, now: float | None) -> bool:
        """Calls are the better evidence, until they have ceased on a good note."""
        if not self._reports_calls:
            return True
        if self.calls.awaited or self._last_result_was_old:
            return False
        since = self._stepping_since
        return now is not None and since is not None and now - since > self.limits.model_s

    def _on_output(self, event: events.Output) -> None:
        self.effort.did_something |= bool(event.text.strip())
        self.stages.show_activity(event.t, printed=True)
        if self.named_errors.claims(event.text) or self.stages.reports_steps:
            return
        lines = [line for line in last_lines(event.text) if not self._told.is_echoed_in(line)]
        if sum(map(self._results.line_is_new, lines)):
            self.stages.advance(event.t)
            self._note_new_result(event, worked=not any(map(sounds_like_error, lines)))
        else:
            self.stages.repeats.add(event.t, lines)

    def _on_compaction(self, event: events.Compaction) -> None:
        self.stages.advance(event.t)
        if event.lane is None:
            self.model_errors.note_answer()
            self.context.compact()

    def _on_api_error(self, event: events.ApiError) -> None:
        self.model_errors.observe(event)

    def _on_end(self, event: events.End) -> None:
        if event.lane:
            self.calls.move_on(event.lane)
            self.lanes.forget(event.lane)
            self.stages.advance(event.t)
            return
        self.ending.end, self.ending.idle_since = event, event.t
        if event.ok and event.text:
            self.model_errors.note_answer()
        if event.ok is not False:
            self.effort.note_words(event.text)
        if event.text and not self.lanes.stop:
            self.lanes[None].planning.clear()

    def _on_exit(self, event: events.Exit) -> None:
        self.ending.exit = event

    def _on_check(self, event: events.Check) -> None:
        self.ending.check = event

    def _on_wake(self, event: events.Wake) -> None:
        if event.t is not None:
            self.grace_until = event.t + self.limits.wake_s

    def _note_work(self, event: events.Model | events.ToolStart) -> None:
        self.steps += 1
        self.stages.reports_steps = True
        self.model_errors.note_answer()
        self.ending.idle_since = event.t
        if self.ending.end and not self.ending.exit and event.lane is None:
            self.ending = Ending()
            self.stages.advance(event.t)

    def _note_new_result(self, event: Event, *, worked: bool) -> None:
        self.new_results += 1
        if worked:
            self.progress += 1
            self.model_errors.note_progress()
        self._progress_at = event.t
        self.context.note_progress()
        self.named_errors.note_progress()

    def _reset(self, event: Event) -> None:
        self.calls.close()
        self._stepping_since = None
        self.model_errors.clear()
        self.named_errors.clear()
        self.lanes = Lanes(self.limits.wait_s)
        self.ending = Ending()
        self.effort.has_last_word = False
        self._progress_at = event.t
