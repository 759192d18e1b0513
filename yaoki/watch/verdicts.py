"""What the watchdog can conclude. `evidence` is prose that a person can check in the trace."""

from dataclasses import dataclass

from yaoki.traces.events import StopMode


@dataclass(frozen=True)
class Stop:
    """The agent has stopped making progress: a case for the recovery ladder."""

    mode: StopMode
    evidence: str
    may_be_done: bool = False
    """Its turn has ended and only a background call is open, so the check runs first."""


@dataclass(frozen=True)
class Wait:
    """A rate limit, quota or outage, which waiting may end."""

    evidence: str
    seconds: float | None = None
    """How long it is said to last, where that is known."""
    kind: str | None = None
    """The kind of the model's error. None for an error that the job names."""
    since: float | None = None
    """When the first of these errors came."""
    errors: int = 1
    """How many have come since then."""


@dataclass(frozen=True)
class Blocked:
    """Waiting cannot help: a bad key, no credit, or an error that the job names."""

    evidence: str
    kind: str | None = None
    """The kind of the model's error. None for an error that the job names."""
    resets_in_s: float | None = None
    """For a limit that does reset, but too late to wait for."""


@dataclass(frozen=True)
class Done:
    """The agent says that it has finished. The check has yet to agree."""


Verdict = Stop | Wait | Blocked | Done
