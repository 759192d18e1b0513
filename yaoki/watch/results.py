"""Whether a result is new. This is what progress means."""

import re
from dataclasses import dataclass

from yaoki.traces.events import StopMode, ToolEnd, describe_call
from yaoki.util.sizes import TOOL_OUTPUT_CHARS
from yaoki.util.text import clip, one_line
from yaoki.watch.calls import Call
from yaoki.watch.masking import masked, without_echo
from yaoki.watch.recent import Recent
from yaoki.watch.verdicts import Stop

_REMEMBERED = 1024
_SHORT = 500
_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|pgrep|which|command -v|diff|cmp|test -\w)\b", re.I)
_NOTHING_FOUND = re.compile(r"(?:\W{0,9}(?:exit code:? 1|no output|no matches found))*\W*", re.I)
_SOUNDS_FAILED = re.compile(r"\berror:|\bfatal:|not found|no such file|denied|refused", re.I)


@dataclass(frozen=True, slots=True)
class Result:
    call: Call
    end: ToolEnd
    failure: int | None
    """Equal for calls that fail alike; None for a success."""
    is_new: bool

    def stop(self, mode: StopMode, first_call: int, what: str) -> Stop:
        """A verdict on the calls that end with this one."""
        lane = self.call.start.lane
        whose = f" of sub-agent {one_line(lane, 40)}" if lane else ""
        output = one_line(self.end.output[-160:]) or "no output"
        return Stop(
            mode,
            f"Calls {first_call} to {self.call.number}{whose} {what}. "
            f"The last was {self.call}, which gave: {output}",
        )


class Results:
    """What the run has seen so far, in all its sessions."""

    def __init__(self) -> None:
        self._seen: Recent[int, None] = Recent(_REMEMBERED)
        self._first_outputs: Recent[int, str | None] = Recent(_REMEMBERED)

    def of(self, call: Call, end: ToolEnd) -> Result:
        failure = _failure(call, end)
        is_new = self._success_is_new(call.action, end) if failure is None else self._add(failure)
        return Result(call, end, failure, is_new)

    def line_is_new(self, line: str) -> bool:
        """For a command's own output."""
        return bool(words := masked(line)) and self._add(hash(words))

    def _success_is_new(self, action: int, end: ToolEnd) -> bool:
        # Masking is the costly step and most calls are made once, so it waits for a second one.
        if action not in self._first_outputs:
            self._first_outputs.put(action, clip(end.output, TOOL_OUTPUT_CHARS))
            return True
        if (first := self._first_outputs[action]) is not None:
            self._add(hash((action, masked(first))))
        self._first_outputs.put(action, None)
        return self._add(hash((action, masked(clip(end.output, TOOL_OUTPUT_CHARS)))))

    def _add(self, key: int) -> bool:
        is_new = key not in self._seen
        self._seen.put(key, None)
        return is_new


def _failure(call: Call, end: ToolEnd) -> int | None:
    is_short = len(end.output) <= _SHORT
    unstated = end.ok is None and end.exit_code is None
    if not (end.failed or (unstated and is_short and _SOUNDS_FAILED.search(end.output))):
        return None
    if not is_short:
        return hash((end.exit_code, masked(end.output)))
    words = describe_call(call.start)[: 4 * _SHORT]
    if (
        end.exit_code in (1, None)
        and _SEARCH.search(words)
        and _NOTHING_FOUND.fullmatch(end.output)
    ):
        return None  # "no match" is an answer
    return hash((end.exit_code, without_echo(masked(end.output), words)))
