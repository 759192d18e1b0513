"""Decide whether a finished tool call failed or succeeded.

An exit status alone does not say: a pipe hides it, and some agents do not record it.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from yaoki.calls.actions import Action, Kind
from yaoki.calls.shell import Command
from yaoki.memory.matching.error_lines import Line, Strength, ranked_lines
from yaoki.memory.matching.signatures import error_line, signature

_QUIET = (Kind.LOOK, Kind.IDLE, Kind.SETUP, Kind.EDIT)
_ENDS = {"head", "tail"}
_STILL_RUNNING = re.compile(
    r"(?i)still running|running in (?:the )?background|process running with|moved to (?:the )?back"
)
_PROMPT = re.compile(r"[\w.-]@[\w.-]{1,80}:\S{0,200}[#$]")
_SHELL_ERROR = re.compile(r"(?:\S*/)?(?:ba|z|da)?sh: ")
_TOOL_ERROR = re.compile(r"(?:E|ERROR|fatal|error): |npm (?:ERR!|error)")
_PASSED = re.compile(
    r"(?m)\b[1-9]\d* (?:tests? )?pass(?:ed|ing)\b|^(?:OK|ok|PASS)\b|result: ok|\bSuccessfully \w"
    r"|BUILD SUCCESS|(?i:all (?:\w+ )?(?:tests|checks) passed)"
)
_RAN_TESTS = re.compile(r"\b[1-9]\d* (?:tests? )?(?:passed|passing)\b|\bRan [1-9]\d* tests?\b")
_ERRORS_COUNTED = re.compile(r"\b[1-9]\d* errors?\b|\berrors=")
# Or only its last frame, where `tail` cut off the rest.
_TRACEBACK = re.compile(r'(?m)Traceback \(most recent|^  File ".*\n(?:    .*\n)*\w+Error: .*\s*\Z')
_RAN_NOTHING = re.compile(r"(?i)no tests (?:ran|found|to run)|\bran 0 tests|collected 0 items")
_LINE_COUNT = re.compile(r"(?:-n?|--lines=)?(\d+)")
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
        died = _TRACEBACK.search(self.output)
        return (
            error_line(text) if died or _SHELL_ERROR.match(text) or _TOOL_ERROR.match(text) else ""
        )

    @cached_property
    def succeeded(self) -> bool:
        if self.ok is False or self.error or self.is_unfinished:
            return False
        if any(a.kind is Kind.TEST for a in self.actions) and _RAN_NOTHING.search(self.output):
            return False
        if not self._status_is_unsure:
            return "Traceback (most recent" not in self.output
        if all(action.kind in _QUIET for action in self.actions):
            return True
        complains = self.lines and self.lines[0].strength > Strength.TEXT
        return bool(self.lines) and not complains and not _FAILED_SUMMARY.search(self.output)

    @property
    def ran_tests(self) -> bool:
        """Whether tests were loaded and run, even if some of them failed."""
        return bool(_RAN_TESTS.search(self.output)) and not _ERRORS_COUNTED.search(self.output)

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

    def is_seen_to_work(self, *, only_start: bool = False) -> bool:
        """Return whether a failure of this action would have shown in its successful call.

        With `only_start`, it is enough that a program which could not start would have shown.
        """
        command, following = self.action.command, self._following
        if command is None:
            return True
        if command.joiner == "&" or self.took_fallback:
            return False
        if all(each.joiner == "&&" for each in (command, *following)[:-1]) and self.call.ok:
            return True  # its own exit status was reported
        is_read = any(set(command.writes).intersection(each.words) for each in following)
        if following and ("/dev/null" in command.text or (command.writes and not is_read)):
            return command.joiner == "&&"
        stages = [b for a, b in takewhile(_is_piped, pairwise((command, *following)))]
        cuts = {stage.program for stage in stages if self._may_have_cut(stage)}
        if only_start or self.action.kind is Kind.LOOK:
            return bool(self.call.lines) and (self.action.kind is Kind.LOOK or cuts <= _ENDS)
        if cuts - {"tail"}:
            return False
        needs_verdict = cuts or (self.action.kind is Kind.TEST and stages)
        return not needs_verdict or _PASSED.search(self.call.output) is not None

    @property
    def took_fallback(self) -> bool:
        """Whether a `||` after it may have run. An `echo` whose words are not shown did not."""
        commands = [self.action.command, *self._following] if self.action.command else []
        for command, after in pairwise(commands):
            if command.joiner == "||":
                said = " ".join(after.words[1:]) if after.program == "echo" else ""
                return said.partition("$")[0] in self.call.output
            if command.joiner not in ("|", "&&"):
                break
        return False

    @property
    def _following(self) -> list[Command]:
        later = self.call.actions[self.call.actions.index(self.action) + 1 :]
        return [action.command for action in later if action.command]

    def _may_have_cut(self, stage: Command) -> bool:
        if stage.program not in _ENDS or "-c" in stage.words:
            return stage.program not in ("tee", "cat")
        counts = (match[1] for word in stage.words if (match := _LINE_COUNT.fullmatch(word)))
        return len(self.call.output.splitlines()) >= int(next(counts, "10")[:9])


def _is_piped(pair: tuple[Command, Command]) -> bool:
    return pair[0].joiner == "|"
