"""How a turn ends, and whether the agent's word for it can be taken."""

from dataclasses import dataclass

from yaoki.traces.events import Check, End, Exit, StopMode
from yaoki.util.text import clip, one_line
from yaoki.watch.verdicts import Stop

_CHECK_OUTPUT_CHARS = 4000


@dataclass
class Ending:
    """What the agent, its process and the check have said since the agent last worked."""

    end: End | None = None
    exit: Exit | None = None
    check: Check | None = None
    idle_since: float | None = None

    @property
    def has_begun(self) -> bool:
        return self.end is not None or self.exit is not None

    @property
    def death(self) -> str | None:
        if self.end and self.end.ok is False:
            return f"The agent ended its turn in failure: {one_line(self.end.text) or 'no reason'}"
        if self.exit and self.exit.code:
            return f"The agent's process exited with status {self.exit.code}."
        return None

    def is_over(self, now: float, exit_s: float) -> bool:
        return bool(self.exit) or (self.idle_since is not None and now - self.idle_since >= exit_s)


@dataclass
class Effort:
    """What the whole run has to show for itself, for when there is no check."""

    did_something: bool = False
    any_call_failed: bool = False
    any_call_worked: bool = False
    can_speak: bool = False
    """False for a command that reports its calls and never a reply."""
    is_struggling: bool = False
    has_last_word: bool = False
    """The agent has said something since its last call."""

    def note_words(self, text: str) -> None:
        self.can_speak = True
        if text and not text.isspace():
            self.did_something = self.has_last_word = True

    def shortfall(self, *, changed_files: bool) -> str | None:
        if not self.did_something and not changed_files:
            return "The agent ended with no call, no reply, no output and no changed file."
        if self.has_last_word:
            return None
        if self.can_speak and self.any_call_failed and not self.any_call_worked:
            return "Every call failed, and then the agent ended without a reply."
        if self.is_struggling:
            return "The agent's last calls were repeats or failures, and it ended without a reply."
        return None


def failed_check(check: Check) -> Stop:
    output = clip(check.output.strip(), _CHECK_OUTPUT_CHARS) or "(no output)"
    return Stop(StopMode.UNFINISHED, f"The agent says it is done, but the check failed:\n{output}")
