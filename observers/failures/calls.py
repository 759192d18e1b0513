"""Decide whether a finished tool call failed or succeeded.

An exit status alone does not say: a pipe hides it, and some agents do not record it.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from yaoki.calls.actions import Action, Kind
from yaoki.memory.matching.error_lines import Line, Strength, ranked_lines
from yaoki.memory.matching.signatures import error_line, signature

_QUIET = (Kind.LOOK, Kind.IDLE, Kind.SETUP, Kind.EDIT)
_STILL_RUNNING = re.compile(
    r"(?i)still running|running in (?:the )?background|process running with|moved to (?:the )?back"
)
_PROMPT = re.compile(r"[\w.-]@[\w.-]{1,80}:\S{0,200}[#$]")
_SHELL_ERROR = re.compile(r"(?:\S*/)?(?:ba|z|da)?sh: ")
_TOOL_ERROR = re.compile(r"(?:E|ERROR|fatal|error): |npm (?:ERR!|error)")
_FAILED_SUMMARY = re.compile(r"(?m)^(?:FAIL|ERROR)|\b[1-9]\d* (?:failed|errors?)\b|✗|❌")


@dataclass(frozen=True)
class Call:
    number: int
    """Counts the calls started so far, from 1."""
    began: int
    """`began` and `ended` are positions in the trace, since calls may overlap."""
    tool: str
    actions: tuple[Action, ...]
    ended: int
    output: str
    ok: bool | None
    exit_code: int | None

    @cached_property
    def error(self) -> str:
        """The line that names the error, or empty if the call did not fail."""
        if self.ok is False:
            return error_line(self.output) if self.lines else self._silent_error
        if not self._status_is_unsure or not self.lines:
            return ""
        strength, text = self.lines[0]
        if strength < Strength.ERROR:
            return ""
        if all(action.kind in _QUIET for action in self.actions):  # it may be reading a log
            is_real = _SHELL_ERROR.match(text) and any(a.program in text for a in self.actions)
            return error_line(text) if is_real else ""
        died = "Traceback (most recent" in self.output
        return (
            error_line(text) if died or _SHELL_ERROR.match(text) or _TOOL_ERROR.match(text) else ""
        )

    @cached_property
    def succeeded(self) -> bool:
        if self.ok is False or self.error or self.is_unfinished:
            return False
        if not self._status_is_unsure:
            return "Traceback (most recent" not in self.output
        if all(action.kind in _QUIET for action in self.actions):
            return True
        complains = self.lines and self.lines[0].strength > Strength.TEXT
        return bool(self.lines) and not complains and not _FAILED_SUMMARY.search(self.output)

    @property
    def is_unfinished(self) -> bool:
        """Whether the call went to the background, or its terminal is not back at the prompt."""
        if self.ok is None and _PROMPT.search(self.output):
            return self.output.rstrip()[-1] not in "#$"
        return _STILL_RUNNING.search(self.output[:300]) is not None

    def shows(self, known: str) -> bool:
        """Return whether a line of the output has this signature."""
        return any(signature(line.text) == known for line in self.lines[:20])

    @cached_property
    def lines(self) -> list[Line]:
        return ranked_lines(self.output)

    @property
    def _status_is_unsure(self) -> bool:
        joiners = [action.command.joiner for action in self.actions if action.command]
        working = [
            a.command.joiner for a in self.actions[:-1] if a.command and a.kind != Kind.SETUP
        ]
        return bool(joiners) and (self.ok is None or any(each != "&&" for each in working))

    @property
    def _silent_error(self) -> str:
        working = [action for action in self.actions if action.kind not in _QUIET] or self.actions
        program = working[-1].program if working else self.tool
        status = f" with exit code {self.exit_code}" if self.exit_code else ""
        return f"{program} failed{status} and printed nothing"


@dataclass(frozen=True)
class Attempt:
    """One action of a call: the one that failed, or the one that retries it."""

    call: Call
    action: Action
