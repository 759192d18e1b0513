"""One pass over a trace's events, in bounded memory, that yields its findings."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from yaoki.calls.actions import Action, actions_of
from yaoki.config.limits import Limits
from yaoki.memory.ledger.record import digest
from yaoki.memory.matching.signatures import signature
from yaoki.observers.calls import Call
from yaoki.observers.echoes import Echoes
from yaoki.observers.episodes import MOST_ERRORS, Episodes
from yaoki.observers.findings import Finding
from yaoki.observers.incidents import Incidents, main_action
from yaoki.observers.stops import Ending
from yaoki.redaction.redactor import Redactor
from yaoki.traces import events as ev
from yaoki.util.sizes import TOOL_OUTPUT_CHARS
from yaoki.util.text import clip
from yaoki.watch.judge import Judge

_MOST_OPEN_CALLS = 200
_WITH_CONTENT = (ev.ToolStart, ev.ToolEnd, ev.Output, ev.End, ev.ApiError, ev.Check, ev.Exit)
_FROM_YAOKI = (ev.Start, ev.Intervention, ev.Lesson)


@dataclass(frozen=True)
class Reading:
    start: ev.Start
    findings: list[Finding]
    """One for each signature."""


def read_trace(events: Iterable[ev.Event], redactor: Redactor) -> Reading:
    reader = _Reader(redactor)
    for event in events:
        reader.observe(event)
    return reader.finish()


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
        self._echoes, self._episodes, self._incidents = Echoes(), Episodes(), Incidents()
        self._start: ev.Start | None = None
        self._open: dict[tuple[str | None, str], _OpenCall] = {}
        self._ending = Ending()
        self._stops: list[Finding] = []
        self._position = self._calls = 0

    def observe(self, event: ev.Event) -> None:
        self._position += 1
        self._judge.observe(event)
        if isinstance(event, ev.Model):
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

    def finish(self) -> Reading:
        self._end_stretch(is_last=True)
        self._incidents.close(self._judge.progress)
        distinct: dict[str, Finding] = {}
        for finding in (*self._episodes.findings(), *self._incidents.findings(), *self._stops):
            distinct.setdefault(signature(finding.error), finding)
        findings, start = list(distinct.values()), self._start or ev.Start()
        if start.ts is None:  # undated runs can begin alike, so only the whole tells them apart
            findings = [replace(each, origin=self._origin(each.origin)) for each in findings]
        return Reading(start, findings)

    def _origin(self, what: str) -> str:
        return digest(self._digest.hexdigest(), what)

    def _note_own(self, event: ev.Start | ev.Intervention | ev.Lesson) -> None:
        if isinstance(event, ev.Lesson):
            self._echoes.note_lesson(event.text)
        elif isinstance(event, ev.Start):
            self._start = self._start or event
            self._echoes.note_message(event.prompt or "")
        else:
            self._echoes.note_message(event.message)
            if event.mode != "waiting":
                self._end_stretch(is_last=event.tier < 1)
            if event.tier >= 1:
                latest = next(reversed(self._open.values()), None)
                hanging = main_action(latest.actions) if latest else None
                progress, origin = self._judge.progress, self._origin(f"{event.mode} {event.tier}")
                self._incidents.note_intervention(event, hanging, progress, self._calls, origin)
            self._ending = Ending()
            self._open.clear()

    def _open_call(self, event: ev.ToolStart) -> None:
        self._calls += 1
        self._ending = Ending()
        call = _OpenCall(self._calls, self._position, event.tool, tuple(actions_of(event)))
        self._open[event.lane, event.id] = call
        if len(self._open) > _MOST_OPEN_CALLS:
            del self._open[next(iter(self._open))]

    def _close_call(self, event: ev.ToolEnd) -> None:
        opened = self._open.pop((event.lane, event.id), None)
        if opened is None:
            return
        asked = " ".join(action.text for action in opened.actions)
        output = self._echoes.remove(clip(event.output, TOOL_OUTPUT_CHARS), asked)
        if event.failed and event.output.strip() and not output.strip():
            return  # it said nothing of its own
        ok = False if event.failed else event.ok or (event.exit_code == 0 or None)
        call = Call(*opened, self._position, output, ok, event.exit_code)
        self._episodes.observe(call, self._origin("call"))
        self._incidents.note_call(call)
        self._ending = Ending(last_failure=self._episodes.last_failure)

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

    def _end_stretch(self, *, is_last: bool) -> None:
        agent = (self._start.agent if self._start else None) or "agent"
        self._ending.printed = self._echoes.remove(self._ending.printed)
        stop = self._ending.finding(agent, self._origin("stop"), is_last=is_last)
        if stop and len(self._stops) < MOST_ERRORS:
            self._stops.append(stop)
