"""Pairing results with calls, under ids that are unique in the trace."""

from typing import NamedTuple, Self

from pydantic import ValidationError

from yaoki.traces.events import ToolEnd, ToolStart

_MOST_OPEN_CALLS = 1000


class Outcome(NamedTuple):
    output: str
    ok: bool | None = None
    exit_code: int | None = None

    @classmethod
    def of_command(cls, output: str, exit_code: int | None) -> Self:
        return cls(output, None if exit_code is None else exit_code == 0, exit_code)


class Calls:
    """A source's own ids may be reused or missing, so a result goes to the latest open call."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._count = 0
        self._open: list[tuple[str, str, str | None]] = []

    def __contains__(self, key: str) -> bool:
        return any(key == open_key for open_key, _, _ in self._open)

    def start(self, key: str, tool: str, args: object, lane: str | None = None) -> ToolStart:
        self._count += 1
        call = ToolStart(id=f"{self._prefix}{self._count}", tool=tool, lane=lane)
        self._open.append((key, call.id, lane))
        del self._open[:-_MOST_OPEN_CALLS]
        try:
            return ToolStart.model_validate({**dict(call), "args": args})
        except ValidationError:  # NaN and infinity, which an event cannot hold
            return call.model_copy(update={"args": str(args)})

    def end(self, key: str, outcome: Outcome, lane: str | None = None) -> list[ToolEnd]:
        """The result's event, or nothing if no such call is open."""
        for position in reversed(range(len(self._open))):
            open_key, call_id, open_lane = self._open[position]
            if (open_key, open_lane) == (key, lane):
                del self._open[position]
                return [ToolEnd(id=call_id, lane=lane, **outcome._asdict())]
        return []
