"""Find the held calls that have since worked as they stand, and stop holding them back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from yaoki.calls.actions import Action, actions_of
from yaoki.config.project import Project
from yaoki.memory.recall.choose_holds import hold_of, records_to_hold, release
from yaoki.memory.recall.held_calls import Hold, commands_in, step_name
from yaoki.observers.failures.call_outcome import Call
from yaoki.traces.events import Start, ToolEnd, ToolStart
from yaoki.traces.formats import Trace
from yaoki.util.errors import InputError


def note_worked_calls(project: Project, traces: Iterable[Trace]) -> None:
    """Release each held call that worked without its fix. Call it once the traces are recorded."""
    holds = defaultdict(list)
    for hold in map(hold_of, records_to_hold(project)):
        holds[hold.commands[-1]].append(hold)
    worked_at: dict[tuple[str, ...], float] = {}
    for trace in traces if holds else ():
        with suppress(InputError, OSError):  # the observer has reported it
            for hold, time in _successes(trace, holds):
                key = tuple(hold.commands)
                worked_at[key] = max(time, worked_at.get(key, 0))
    if worked_at:
        release(project, worked_at)


def _successes(trace: Trace, holds: Mapping[str, list[Hold]]) -> Iterator[tuple[Hold, float]]:
    began: float | None = None
    steps: set[str] = set()
    open_calls: dict[str, tuple[str, tuple[Action, ...], list[Hold]]] = {}
    for event in trace.events():
        if isinstance(event, Start):
            with suppress(ValueError):
                began = began or datetime.fromisoformat(event.ts or "").timestamp()
        elif isinstance(event, ToolStart):
            actions = tuple(actions_of(event))
            commands = [command for action in actions for command in commands_in(action.text)]
            steps.update(map(step_name, commands))
            known = (hold for command in commands for hold in holds.get(command, ()))
            if applying := [hold for hold in known if hold.applies(commands, steps)]:
                open_calls[event.id] = event.tool, actions, applying
        elif isinstance(event, ToolEnd) and event.id in open_calls and not event.held:
            tool, actions, applying = open_calls.pop(event.id)
            ok = False if event.failed else event.ok or (event.exit_code == 0 or None)
            if Call(0, 0, tool, actions, 0, event.output, ok, event.exit_code).succeeded:
                time = began + (event.t or 0) if began else trace.path.stat().st_mtime
                yield from ((hold, time) for hold in applying)
