"""Track tool calls from start to result, and classify what each call is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import FIFOCache

from yaoki.calls.shell import Command, parse
from yaoki.traces.events import ToolEnd, ToolStart, describe_call
from yaoki.util.text import one_line
from yaoki.watch.normalise import significant_arguments

_MOST_OPEN = 256
_LONGEST_FILLER = 600
_COMMAND_KEYS = ("command", "cmd", "CommandLine", "keystrokes")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|command|^(?:sh|run|cmd)$", re.I)
_TODO_TOOL = re.compile(
    r"todo_?(?:write|read|list)$|^todos?$|(?:write|read|update|set|manage)_?todos$"
    r"|(?:update|save|write|set)_?plan$|^task_?(?:tracker|boundary)$",
    re.I,
)
_THINKING_TOOL = re.compile(r"think(?:ing)?$|^(?:reflect|scratchpad)$", re.I)
_DELEGATING_TOOL = re.compile(
    r"^(?:new_)?task$|^(?:sub_?)?agent$|(?:spawn|run|invoke|call|start|use)_?(?:sub_?)?agents?$"
    r"|delegate|hand_?off|^transfer_to|_spawn$",
    re.I,
)
_FILLER_TOOL = re.compile(r"(?:^|[_.])(?:echo|no_?op|nop|print|idle|stand_?by|do_?nothing)$", re.I)
_FILLER_PROGRAM = re.compile(r"echo|printf|write-(?:host|output)|true|exit|sleep|rem|:", re.I)
_SILENT_FILLER = re.compile(r"(?:\s*+(?:true|exit|sleep|rem|[:#])[^\n]*+)+", re.I)
_MAY_HOLD_FILLER = re.compile(
    r"echo|print|write-|true|exit|sleep|^rem |console\.log|puts|cat <<|^\s*[:#]", re.I
)
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl")
_PRINTS_A_LITERAL = re.compile(
    r"""pass|(?:print|console\.log|puts)[ (]{1,2}(?:'[^']*'|"[^"]*"|\d*)\)?;?"""
)
_COUNTER_OR_CLOCK = re.compile(r"\$(?:RANDOM|SECONDS|\$|\(\([^()]*\)\)|\(date[^()]*\))")
_EXPANSION_OR_REDIRECT = re.compile(r"[$`]|(?<!\S)[\w./-]*\*[\w./-]*(?!\S)|> ?/dev/(?!null|std)")

_Key = tuple[str | None, str]


@dataclass(frozen=True, slots=True)
class Call:
    number: int
    """Counts from 1 over the whole run."""
    batch: int
    """Shared by calls that were made together, before any of them had a result."""
    action: int
    """Equal for calls that do the same thing."""
    start: ToolStart
    is_no_op: bool
    """It can only print its own text or let time pass, like `echo hi`, `true` or `sleep 5`."""
    filler: str
    """The text of its no-op commands, which its output may repeat."""

    @property
    def is_silent_no_op(self) -> bool:
        return self.is_no_op and bool(_SILENT_FILLER.fullmatch(self.filler))

    @property
    def updates_todos(self) -> bool:
        return bool(_TODO_TOOL.search(self.start.tool))

    @property
    def only_plans(self) -> bool:
        return self.updates_todos or bool(_THINKING_TOOL.search(self.start.tool))

    @property
    def delegates(self) -> bool:
        return bool(_DELEGATING_TOOL.search(self.start.tool))

    def __str__(self) -> str:
        words = one_line(describe_call(self.start), 80)
        return one_line(self.start.tool, 40) + (f" `{words}`" if words else "")


class OpenCalls:
    """The calls with no result yet: those that the agent waits for, and background calls."""

    def __init__(self) -> None:
        self.started = 0
        self.unanswered = 0
        """Calls started since any call last had a result."""
        self.last_tool: str | None = None
        self.awaited: dict[_Key, Call] = {}
        self.background: FIFOCache[_Key, Call] = FIFOCache(_MOST_OPEN)
        self._batch = 0

    def start(self, event: ToolStart) -> Call:
        self.started += 1
        self.unanswered += 1
        self.last_tool = event.tool
        call = _classify(event, self.started, self._batch)
        self.awaited[event.lane, event.id] = call
        if len(self.awaited) > _MOST_OPEN:
            self._to_background([next(iter(self.awaited))])
        return call

    def end(self, event: ToolEnd) -> Call | None:
        """Close the call that the result belongs to, and return it."""
        self._batch += 1
        self.unanswered = 0
        key = (event.lane, event.id)
        if key not in self.awaited and key not in self.background:
            key = next((k for k in (*self.awaited, *self.background) if k[1] == event.id), key)
        call = self.awaited.pop(key, None) or self.background.pop(key, None)
        if call and call.start.lane is None and all(lane for lane, _ in self.awaited):
            # Sub-agents end with the call that ran them, whatever they left open.
            self._to_background([k for k, c in self.awaited.items() if c.number > call.number])
        return call

    def copies_of(self, call: Call) -> int:
        """Count the lane's awaited calls that do the same thing, this one included."""
        lane = call.start.lane
        return sum(c.action == call.action and c.start.lane == lane for c in self.awaited.values())

    def stop_awaiting(self, lane: str | None) -> None:
        """Move the lane's open calls to the background, since its model has replied again."""
        self._to_background([key for key in self.awaited if key[0] == lane])

    def close(self) -> None:
        self.unanswered = 0
        self.awaited.clear()
        self.background.clear()

    def _to_background(self, keys: list[_Key]) -> None:
        for key in keys:
            self.background[key] = self.awaited.pop(key)


def shell_line(call: ToolStart) -> str | None:
    """Return the command line of a shell call, or None for any other tool."""
    if isinstance(call.args, dict):
        is_shell = any(call.args.get(key) for key in _COMMAND_KEYS)
    else:
        is_shell = bool(_SHELL_TOOL.search(call.tool))
    return describe_call(call) if is_shell else None


def _classify(event: ToolStart, number: int, batch: int) -> Call:
    """Identify a call by what it does apart from no-ops, so that `echo try 7; ls` is `ls`."""
    line, args, filler = shell_line(event), event.args, ""
    is_no_op = line is None and bool(_FILLER_TOOL.search(event.tool))
    if is_no_op:
        filler = describe_call(event)
    elif line and len(line) <= _LONGEST_FILLER and _MAY_HOLD_FILLER.search(line):
        commands = parse(_COUNTER_OR_CLOCK.sub("0", line))
        no_ops = [command for command in commands if _is_no_op(command)]
        rest = [command for command in commands if command not in no_ops]
        if line.lstrip().startswith("#") and not commands:
            is_no_op, filler = True, line
        elif no_ops:
            is_no_op = all(command.program == "cd" for command in rest)
            filler = "\n".join(f"{command.text} {command.body}" for command in no_ops)
        if no_ops and not is_no_op:
            fields = args if isinstance(args, dict) else {}
            args = {key: value for key, value in fields.items() if key not in _COMMAND_KEYS}
            args["command"] = _joined(rest, line)
    action = hash((event.tool, significant_arguments(args)))
    return Call(number, batch, action, event, is_no_op, filler)


def _joined(commands: Sequence[Command], line: str) -> str:
    # The parser drops bare assignments, yet `n=7; ./process $n; echo ok` differs by just that.
    assignments = re.findall(r"(?:^|[;&\n] *)(\w+=\S+)", line)
    return "\n".join([*assignments, *(f"{command.text} {command.body}" for command in commands)])


def _is_no_op(command: Command) -> bool:
    if command.writes or command.joiner == "|":
        return False
    if _EXPANSION_OR_REDIRECT.search(command.text + command.body):
        return False
    if _INTERPRETER.fullmatch(command.program):
        return len(command.words) == 3 and bool(_PRINTS_A_LITERAL.fullmatch(command.words[2]))
    if command.words == ("cat",):
        return bool(command.body)
    return bool(_FILLER_PROGRAM.fullmatch(command.program))
