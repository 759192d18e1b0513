"""Read a trace's events once, in bounded memory, and collect its findings."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from yaoki.calls.actions import Action, actions_of
from yaoki.config.limits import Limits
from yaoki.memory.ledger.record import digest
from yaoki.memory.matching.signatures import signature
from yaoki.observers.failed_calls import MOST_ERRORS, FailedCalls
from yaoki.observers.failures.call_outcome import Call
from yaoki.observers.failures.families import REPLY_FORM, family_of
from yaoki.observers.failures.written_files import WrittenFiles
from yaoki.observers.findings import Finding
from yaoki.observers.incidents import Incidents, SessionEnd, main_action
from yaoki.redaction.redactor import Redactor
from yaoki.traces import events as ev
from yaoki.util.sizes import TOOL_OUTPUT_CHARS
from yaoki.util.text import clip
from yaoki.watch.judge import Judge

_MOST_OPEN_CALLS = 200
_WITH_CONTENT = (ev.ToolStart, ev.ToolEnd, ev.Output, ev.End, ev.ApiError, ev.Check, ev.Exit)
_FROM_YAOKI = (ev.Start, ev.Intervention, ev.Lesson)
_MOST_TEXTS = 50
_TAIL_LINES = 10  # of a long echo, only the end may have been kept
# A lesson line, a ledger line, and the files in which lessons and nudges reach a command.
_OWN_FORMS = re.compile(r'\[record of [\d-]+, not an order\]|"supervisor_nudge"|"fix": ?"')
_OWN_FILES = re.compile(r"(?i)prompt|lessons|nudge|STATE_DIR")
_LINE_NUMBER = re.compile(r"^\s*\d+[\t:→]")


@dataclass(frozen=True)
class TraceFindings:
    start: ev.Start
    findings: list[Finding]
    """One for each signature."""
    left_out: int = 0
    """How many failures came after the limit on distinct errors was reached."""


def read_trace(
    events: Iterable[ev.Event], redactor: Redactor, *, blocked: bool = False
) -> TraceFindings:
    """Return the trace's findings. How a `blocked` run ended is no lesson for an agent."""
    reader = _Reader(redactor)
    for event in events:
        reader.observe(event)
    return reader.finish(blocked)


class _OpenCall(NamedTuple):
    number: int
    began: int
    tool: str
    actions: tuple[Action, ...]


class _Reader:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._digest = hashlib.sha256()
        self._judge = Judge(Limits())
        self._echoes, self._written = _EchoFilter(), WrittenFiles()
        self._failed_calls, self._incidents = FailedCalls(self._written), Incidents()
        self._start: ev.Start | None = None
        self._has_worked = False
        self._open: dict[tuple[str | None, str], _OpenCall] = {}
        self._ending = SessionEnd()
        self._stops: list[Finding] = []
        self._position = self._calls = 0

    def observe(self, event: ev.Event) -> None:
        self._position += 1
        self._judge.observe(event)
        self._has_worked |= isinstance(event, ev.Model | ev.ToolStart | ev.Beat)
        if isinstance(event, ev.Model) and not self._ending.is_refused:
            self._ending.api_error = None
        if not isinstance(event, _WITH_CONTENT + _FROM_YAOKI):
            return
        # Taken before redaction, which differs with the observer's environment, and without what
        # yaoki adds to resume a run, so that a run that has been resumed still knows its records.
        if isinstance(event, _WITH_CONTENT) or self._start is None:
            self._digest.update(json.dumps({k: v for k, v in event if v is not None}).encode())
        event = self._redactor.event(event)
        if isinstance(event, _FROM_YAOKI):
            self._note_own(event)
        elif isinstance(event, ev.ToolStart):
            self._open_call(event)
        elif isinstance(event, ev.ToolEnd):
            self._close_call(event)
        elif event.lane is None:
            self._note_ending(event)

    def finish(self, blocked: bool) -> TraceFindings:
        if not blocked:
            self._end_session(is_last=True)
        self._incidents.close(self._judge.progress)
        distinct: dict[str, Finding] = {}
        for finding in (*self._failed_calls.findings(), *self._incidents.findings(), *self._stops):
            distinct.setdefault(signature(finding.error), finding).add_harms(finding.harms)
        findings, start = list(distinct.values()), self._start or ev.Start()
        if start.ts is None:  # undated runs can begin alike, so only the whole tells them apart
            findings = [replace(each, origin=self._origin(each.origin)) for each in findings]
        left_out = self._failed_calls.left_out + self._incidents.left_out
        return TraceFindings(start, findings, left_out)

    def _origin(self, what: str) -> str:
        return digest(self._digest.hexdigest(), what)

    def _note_own(self, event: ev.Start | ev.Intervention | ev.Lesson) -> None:
        if isinstance(event, ev.Lesson):
            self._echoes.note_lesson(event.text)
        elif isinstance(event, ev.Start):
            self._start = self._start or event
            self._echoes.note_message(event.prompt or "")
            self._written.note_text(event.prompt or "")
            self._failed_calls.task = self._incidents.task = self._start.prompt or ""
            self._incidents.note_start(self._judge.progress)
        else:
            self._echoes.note_message(event.message)
            if event.mode != "waiting":
                self._end_session(is_last=event.tier < 1)
            if event.tier >= 1:
                latest = next(reversed(self._open.values()), None)
                hanging = main_action(latest.actions) if latest else None
                progress, origin = self._judge.progress, self._origin(f"{event.mode} {event.tier}")
                self._incidents.note_intervention(event, hanging, progress, self._calls, origin)
                if self._ending.is_outside_cause(self._has_worked):
                    self._incidents.discount(unless_fixed=not self._ending.is_refused)
            self._ending = SessionEnd()
            self._open.clear()

    def _open_call(self, event: ev.ToolStart) -> None:
        self._calls += 1
        self._ending = SessionEnd()
        call = _OpenCall(self._calls, self._position, event.tool, tuple(actions_of(event)))
        self._open[event.lane, event.id] = call
        if len(self._open) > _MOST_OPEN_CALLS:
            del self._open[next(iter(self._open))]

    def _close_call(self, event: ev.ToolEnd) -> None:
        opened = self._open.pop((event.lane, event.id), None)
        if opened is None or event.held:
            return
        asked = " ".join(action.text for action in opened.actions)
        output = self._echoes.remove(clip(event.output, TOOL_OUTPUT_CHARS), asked)
        if event.failed and event.output.strip() and not output.strip():
            return  # it said nothing of its own
        ok = False if event.failed else event.ok or (event.exit_code == 0 or None)
        call = Call(*opened, self._position, output, ok, event.exit_code)
        if ok is not False or any(action.command for action in call.actions):
            actions = tuple(self._written.annotate(action, output) for action in call.actions)
            call = replace(call, actions=actions)
        if family_of(call.error) is not REPLY_FORM:  # a refused reply names files yet to be written
            self._written.note_text(f"{asked}\n{output}")
        self._failed_calls.observe(call, self._origin("call"))
        self._incidents.note_call(call)
        self._ending = SessionEnd(last_failure=self._failed_calls.last_failure)

    def _note_ending(self, event: ev.Event) -> None:
        ending = self._ending
        match event:
            case ev.Output():
                ending.note_output(event.text)
            case ev.ApiError():
                ending.api_error = event
            case ev.End():
                ending.claim = event.model_copy(update={"text": self._echoes.remove(event.text)})
            case ev.Exit():
                ending.exit_code = event.code
            case ev.Check():
                ending.check = event.model_copy(
                    update={"output": self._echoes.remove(event.output)}
                )
                self._incidents.note_check(ending.check)

    def _end_session(self, *, is_last: bool) -> None:
        if self._ending.is_outside_cause(self._has_worked):
            return
        agent = (self._start.agent if self._start else None) or "agent"
        self._ending.printed = self._echoes.remove(self._ending.printed)
        stop = self._ending.finding(agent, self._origin("stop"), is_last=is_last)
        if stop and len(self._stops) < MOST_ERRORS:
            self._stops.append(stop)


class _EchoFilter:
    """Removes yaoki's own prompts, nudges and lessons from output, so that they are not learned.

    A prompt may quote a real error. So its line counts as an echo only beside the prompt's first
    line or whole ending, or when the call asked for the prompt.
    """

    def __init__(self) -> None:
        self._lessons: list[str] = []
        self._messages: list[list[str]] = []

    def note_lesson(self, text: str) -> None:
        if len(text.strip()) >= 20:
            self._lessons = [*self._lessons[-_MOST_TEXTS:], text.strip()]

    def note_message(self, text: str) -> None:
        lines = list(filter(None, map(str.strip, text.splitlines())))
        if lines and lines not in self._messages:
            self._messages = [*self._messages[-_MOST_TEXTS:], lines]

    def remove(self, output: str, call: str = "") -> str:
        lessons = [lesson for lesson in self._lessons if lesson in output]
        asked = _OWN_FILES.search(call) is not None
        echoed = {
            line
            for lines in self._messages
            if asked or lines[0] in output or all(line in output for line in lines[-_TAIL_LINES:])
            for line in lines
        }
        if not (lessons or echoed or _OWN_FORMS.search(output)):
            return output
        for lesson in lessons:
            output = output.replace(lesson, "")
        return "\n".join(
            line
            for line in output.split("\n")
            if _LINE_NUMBER.sub("", line).strip() not in echoed and not _OWN_FORMS.search(line)
        )
