"""The line of live progress, if any, that an event is worth."""

from yaoki.runs.run import Run
from yaoki.traces.events import (
    ApiError,
    Compaction,
    End,
    Event,
    Exit,
    Lesson,
    Output,
    ToolEnd,
    ToolStart,
    describe_call,
)
from yaoki.util.text import one_line


def narrate(run: Run, event: Event) -> None:
    if line := _line(event):
        run.say(one_line(f"[{event.lane}] {line}" if event.lane else line, 200))


def _line(event: Event) -> str | None:
    match event:
        case ToolStart():
            return f"→ {event.tool}: {describe_call(event)}"
        case ToolEnd() if event.failed:
            code = f" (exit {event.exit_code})" if event.exit_code else ""
            return f"✗ failed{code}: {_last_line(event.output)}"
        case Output():
            return f"| {_last_line(event.text)}"
        case Lesson():
            return f"Lesson given mid-run: {event.text}"
        case ApiError():
            return f"✗ model error ({event.kind}): {event.message}"
        case Compaction():
            return "The agent compacted its context."
        case End() if event.ok is not False:
            return f"The agent says it is done: {event.text}".removesuffix(": ")
        case Exit() if event.code:
            return f"The agent exited with status {event.code}."
    return None


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]
