"""Sessions that died of an error, or gave up on input that they did not expect."""

from dataclasses import dataclass

from yaoki.memory.matching.error_lines import Strength, ranked_lines
from yaoki.memory.matching.signatures import error_line
from yaoki.observers.causes import INPUT, cause_of
from yaoki.observers.findings import Finding
from yaoki.observers.incidents import describe_failed_check
from yaoki.observers.tags import tags_for
from yaoki.traces.events import ApiError, Check, End

_TAIL_CHARS = 8000


@dataclass
class Ending:
    """The last things that one stretch of a session said. Work that follows wipes them."""

    printed: str = ""
    last_failure: Finding | None = None
    api_error: ApiError | None = None
    claim: End | None = None
    exit_code: int | None = None
    check: Check | None = None

    def note_output(self, text: str) -> None:
        self.printed = f"{self.printed}\n{text}"[-_TAIL_CHARS:]

    def finding(self, agent: str, origin: str, *, is_last: bool) -> Finding | None:
        if self.check and self.check.ok:
            return None
        if self.api_error and self.api_error.kind != "other":
            return None  # the provider's trouble is no lesson for an agent
        gave_up = bool(self.exit_code) or (self.claim is not None and self.claim.ok is False)
        if failure := self.last_failure:
            is_cut_short = is_last and self.claim is None and self.exit_code is None
            if gave_up or is_cut_short or cause_of(failure.error) is INPUT:
                return failure
        if gave_up and (error := self._last_words(agent, is_last)):
            return Finding(origin, agent, error, [*tags_for(error), "stopped"])
        if is_last and self.check and self.check.ok is False:
            error = describe_failed_check(self.check)
            return Finding(origin, "check", error, [*tags_for(error), "stopped"])
        return None

    def _last_words(self, agent: str, is_last: bool) -> str:
        claim = self.claim.text if self.claim and self.claim.ok is False else ""
        said = [self.printed, claim, self.api_error.message if self.api_error else ""]
        for text in said:
            if (lines := ranked_lines(text)) and lines[0].strength > Strength.TEXT:
                return error_line(text)
        if not is_last:
            return ""  # the watchdog's incident says as much
        status = f"{agent} exited with status {self.exit_code}" if self.exit_code else ""
        return error_line(claim) or error_line(self.printed) or status
