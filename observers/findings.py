"""A failure that the observer found in a trace, before it becomes a record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

_MOST_HARMS = 5


class Harm(NamedTuple):
    """A step that made an error go away, and must not be taught."""

    call: int
    step: str
    reason: str
    is_in_fix: bool = False


@dataclass
class Finding:
    origin: str
    """A digest of the trace up to the first sighting: the same however the trace is stored."""
    tool: str
    error: str
    tags: list[str]
    calls: list[int] = field(default_factory=list)
    fix: str = ""
    """Proven and harmless."""
    harms: list[Harm] = field(default_factory=list)
    shown: str = ""
    """The evidence as text, for the small model."""
    mode: str | None = None
    tier: int | None = None
    command: str | None = None
    """The call that failed."""
    hold: bool = False
    """Whether that call fails each time without the fix."""
    rests_on_check: bool = False
    """Whether the only proof of the fix is that tests or the job's check then passed."""

    @property
    def withheld(self) -> Harm | None:
        """The step that the record holds in place of a fix."""
        return self.harms[0] if self.harms and not self.fix else None

    def add_harms(self, harms: Iterable[Harm]) -> None:
        distinct = {harm.step: harm for harm in (*self.harms, *harms)}
        self.harms = list(distinct.values())[:_MOST_HARMS]
        if (harm := self.withheld) and harm.call:
            self.calls = sorted({*self.calls, harm.call})
