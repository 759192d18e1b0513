"""What the observer finds in a trace, before it becomes a record."""

from dataclasses import dataclass, field


@dataclass
class Finding:
    origin: str
    """A digest of the trace up to the first sighting: the same however the trace is stored."""
    tool: str
    error: str
    tags: list[str]
    calls: list[int] = field(default_factory=list)
    fix: str = ""
    shown: str = ""
    """The evidence as text, for the small model."""
    mode: str | None = None
    tier: int | None = None
