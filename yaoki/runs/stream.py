"""Reading one process of an agent into the run's event stream."""

import logging
import threading
from collections.abc import Callable, Iterable
from functools import partial

from yaoki.agents.adapter import Adapter
from yaoki.process.activity import ActivityMeter
from yaoki.process.child import KeptProcess
from yaoki.process.tail import FileTail, LineSplitter, OutputTail
from yaoki.runs.narration import narrate
from yaoki.runs.run import Run
from yaoki.traces.events import Alive, End, Event, Exit, Lesson, Output, parse_event
from yaoki.traces.lines import json_object

_LOOK_EVERY_S = 0.25
_BUSY = Alive(sign="cpu")
_LAST_POLLS = 8
_SIGNALLED = 128  # from here up a signal ended it, and its last warning is not the cause


class AgentStream:
    def __init__(self, run: Run, adapter: Adapter, process: KeptProcess, lessons: FileTail) -> None:
        self.process = process
        self.spoke = False
        """Whether the program has given any sign of life."""
        self.finished = threading.Event()
        self._run = run
        self._adapter = adapter
        self._lessons = lessons
        self._lines = LineSplitter()
        self._printed = OutputTail()
        self._activity = ActivityMeter(process.keeper_pid, adapter.own_depth)
        self._sampled_at = run.recorder.now()
        self._ended_turn = False
        self._stopping = False

    def follow(self) -> None:
        """Record what the process does until it ends or is stopped."""
        stdout = self._read_events if self._adapter.prints_events else self._printed.feed
        next_look = 0.0
        try:
            while self.process.exit_code is None:
                self.process.read(_LOOK_EVERY_S, stdout, self._printed.feed)
                if (now := self._run.recorder.now()) >= next_look:
                    next_look = now + _LOOK_EVERY_S / 2
                    self._look_around(now)
            self._record_exit(self.process.exit_code)
        finally:
            self.finished.set()

    def stop(self) -> None:
        """What a process says while it is being stopped is our doing, and is not recorded."""
        self._stopping = True
        self.process.stop()

    def _look_around(self, now: float) -> None:
        self._record(self._adapter.poll)
        self._record(self._new_lessons)
        if not self._adapter.prints_events and self._printed.grew:
            text = self._printed.take(whole_lines=True)
            self._record(lambda: [Output(text=text) if text else Alive(sign="output")])
        elapsed = now - self._sampled_at
        if elapsed >= self._run.job.limits.poll_s:
            self._sampled_at = now
            if self._activity_counts() and self._activity.was_busy(elapsed):
                self._record(lambda: [_BUSY])

    def _activity_counts(self) -> bool:
        with self._run.recorder.lock:
            return self._run.recorder.judge.tool_is_open or not self._adapter.reports_progress

    def _read_events(self, chunk: bytes) -> None:
        for line in self._lines.feed(chunk):
            self._record(partial(self._adapter.read_line, line))

    def _new_lessons(self) -> Iterable[Event]:
        for line in self._lessons.new_lines():
            lesson = parse_event({**(json_object(line) or {}), "mid_run": True})
            if isinstance(lesson, Lesson):
                yield lesson

    def _record_exit(self, code: int) -> None:
        self._read_events(b"\n")
        for _ in range(_LAST_POLLS):  # bounded: what the program left behind may write for ever
            if not self._record(self._adapter.poll):
                break
        self._record(self._new_lessons)
        last_words = self._printed.take()
        if last_words and not self._adapter.prints_events:
            self._record(lambda: [Output(text=last_words)])
        elif last_words and 0 < code < _SIGNALLED and not self._ended_turn:
            self._record(lambda: [End(ok=False, text=last_words)])
        self._record(lambda: [Exit(code=code)])

    def _record(self, source: Callable[[], Iterable[Event]]) -> int:
        count = 0
        try:
            for event in source():
                if self._stopping:
                    break
                count += 1
                self.spoke |= event != _BUSY and not isinstance(event, End | Exit)
                self._ended_turn |= isinstance(event, End)
                narrate(self._run, self._run.recorder.record(event))
        except Exception as error:  # an agent's odd output must not cost the night
            self._run.note(f"Some of the agent's output could not be read: {type(error).__name__}.")
            logging.getLogger(__name__).debug("while reading the agent", exc_info=True)
        return count
