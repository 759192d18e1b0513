"""What the watchdog can conclude. `evidence` is prose that a person can check in the trace."""

from dataclasses import dataclass

from yaoki.traces.events import StopMode


@dataclass(frozen=True)
class Stop:
    """The agent has stopped making progress: a case for the recovery ladder."""

    mode: StopMode
    evidence: str
    may_be_done: bool = False
    """It has had its say and only a background call is open, so the check is asked first."""


@dataclass(frozen=True)
class Wait:
    """Someone else's outage. `seconds` is how long it is said to last, where that is known."""

    evidence: str
    seconds: float | None = None


@dataclass(frozen=True)
class Blocked:
    """Only a person can help: a bad key, no credit, or an error that the job names."""

    evidence: str


@dataclass(frozen=True)
class Done:
    """The agent says that it has finished. The check has yet to agree."""


Verdict = Stop | Wait | Blocked | Done
