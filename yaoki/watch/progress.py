"""Decide whether a call's result, or a line that a command prints, is new. That is progress."""

import re
from collections import deque
from dataclasses import dataclass

from cachetools import FIFOCache

from yaoki.traces.events import StopMode, ToolEnd, describe_call
from yaoki.util.sizes import TOOL_OUTPUT_CHARS
from yaoki.util.text import clip, one_line
from yaoki.watch.calls import Call, shell_line
from yaoki.watch.normalise import masked, without_echo
from yaoki.watch.verdicts import Stop

_REMEMBERED = 1024
_SHORT = 500
_LINES_READ = 50
_PROMPTS_KEPT = 4
_QUOTED_LINES = 8
_QUOTED_CHARS = 40
_SHORTEST_REREAD = 40

_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|pgrep|which|command -v|diff|cmp|test -\w)\b", re.I)
_NOTHING_FOUND = re.compile(r"(?:\W{0,9}(?:exit code:? 1|no output|no matches found))*\W*", re.I)
_SOUNDS_FAILED = re.compile(r"\berror:|\bfatal:|not found|no such file|denied|refused", re.I)
_ERROR = re.compile(
    r"(?<![\w/.-])(?:errors?|err!|fatal|panic|traceback|fail(?:ed|ure|ing)|cannot|can't|could not"
    r"|couldn't|unable to|not found|no such|denied|refused|unreachable|unavailable|timed out)"
    r"(?![\w/-]|\.\w)|(?:error|exception):|エラー|失敗",
    re.I,
)
_NO_ERRORS = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w{0,4})\b"
    r"|\b(?:errors?|fail\w{0,4})\W{1,4}(?:0|none|null)\b",
    re.I,
)
_WORD = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"\d+")
_WRITING_TOOL = re.compile(
    r"write|edit|creat|add|insert|append|put|set|updat|delet|remov|save|send|post|upload|move"
    r"|copy|mk|touch|renam|clos|mark|stor|process|convert|find|glob|search|list|ls$",
    re.I,
)
_PATH_KEY = re.compile(r"(?:file_?|target_?|absolute_?)?(?:path|file|filename)", re.I)
_OVERWRITING_TOOL = re.compile(r"(?:^|_)write(?:_?(?:to_)?file)?$", re.I)
_ECHO_TO_FILE = re.compile(r"(?:echo|printf) [^;&|>\n]{1,200}> ?(?!/dev|/sys|/proc)([\w./~-]+)\s*")
_READING_TOOL = re.compile(r"(?:read|view|list)(?:_?(?:file|dir|directory))?|ls", re.I)
_READING_COMMAND = re.compile(r"(?:cat|head|tail|ls|tree|git (?:log|status|diff))\b[^;&>\n]*\s*")
_AMOUNT_OR_FLAG = re.compile(r"(?<!\S)(?:--?[\w=-]+|(?:\w*(?:limit|max|count|depth)\w*=)?\d+)\b")


@dataclass(frozen=True, slots=True)
class Result:
    call: Call
    end: ToolEnd
    action: int
    """Equal for calls that turned out to do the same thing."""
    failure: int | None
    """Equal for calls that fail alike; None for a success."""
    is_new: bool
    is_no_op: bool = False
    """The call succeeded and did nothing, whatever its arguments were."""

    def stop(self, mode: StopMode, first_call: int, what: str) -> Stop:
        """Return a verdict on the calls from `first_call` to this one."""
        lane = self.call.start.lane
        whose = f" of sub-agent {one_line(lane, 40)}" if lane else ""
        output = one_line(self.end.output[-160:]) or "no output"
        return Stop(
            mode,
            f"Calls {first_call} to {self.call.number}{whose} {what}. "
            f"The last was {self.call}, which gave: {output}",
        )


class Results:
    """The recent results of a run, over all its sessions."""

    def __init__(self) -> None:
        self._seen: FIFOCache[int, None] = FIFOCache(_REMEMBERED)
        self._first_outputs: FIFOCache[int, str | None] = FIFOCache(_REMEMBERED)
        self._last_overwritten: str | None = None

    def add(self, call: Call, end: ToolEnd) -> Result:
        """Record a call's result, and compare it with the earlier ones."""
        output = clip(end.output, TOOL_OUTPUT_CHARS)
        failure = _failure(call, end)
        before = self._last_overwritten
        self._last_overwritten = _overwritten_file(call) if failure is None else None
        if failure is not None:
            return Result(call, end, call.action, failure, self._add(failure))
        if call.is_no_op:
            # In a terminal, even a no-op shows what a running job has printed meanwhile.
            rest = frozenset(_words_besides(call.filler, masked(output)))
            is_new = bool(rest) and self._add(hash(rest))
            return Result(call, end, call.action, None, is_new, is_no_op=True)
        if _only_echoes(call, output) or (before and before == self._last_overwritten):
            return Result(call, end, call.action, None, is_new=False, is_no_op=True)
        if call.filler:
            output = _without_filler_lines(call.filler, output)
        action = _reading_action(call, output) or call.action
        return Result(call, end, action, None, self._success_is_new(action, output))

    def line_is_new(self, line: str) -> bool:
        """Record a line that a plain command printed, and return whether it is new."""
        return bool(words := masked(line)) and self._add(hash(words))

    def _success_is_new(self, action: int, output: str) -> bool:
        # Masking is the costly step and most calls are made once, so it waits for a second one.
        if action not in self._first_outputs:
            self._first_outputs[action] = output
            return True
        if (first := self._first_outputs[action]) is not None:
            self._add(hash((action, masked(first))))
        self._first_outputs[action] = None
        return self._add(hash((action, masked(output))))

    def _add(self, key: int) -> bool:
        is_new = key not in self._seen
        self._seen[key] = None
        return is_new


class Prompts:
    """yaoki's latest prompts and nudges. Each is new text, but printing it back is not work."""

    def __init__(self) -> None:
        self._task_lines: set[int] | None = None
        self._messages: deque[set[int]] = deque(maxlen=_PROMPTS_KEPT)
        self._added_lines: deque[str] = deque(maxlen=_PROMPTS_KEPT * _QUOTED_LINES)

    def add(self, message: str) -> None:
        if not message:
            return
        lines = [line.strip() for line in message.splitlines()]
        self._messages.append(set(map(hash, lines)))
        # Healthy output may well quote the task. It has no cause to quote what yaoki added.
        task = self._task_lines = self._task_lines or self._messages[-1]
        own = (line for line in lines if hash(line) not in task and not line.startswith(">"))
        added = [line for line in own if len(line) >= _QUOTED_CHARS]
        self._added_lines.extend(line[:_QUOTED_CHARS] for line in added[:_QUOTED_LINES])

    def are_quoted_in(self, text: str) -> bool:
        return any(words in text for words in self._added_lines)

    def own_lines(self, output: str) -> list[str]:
        """Return the last distinct lines of a command's output that come from no prompt."""
        return [
            line
            for line in dict.fromkeys(output.splitlines()[-_LINES_READ:])
            if not self.are_quoted_in(line)
            and not any(hash(line.strip()) in message for message in self._messages)
        ]


def sounds_like_error(line: str) -> bool:
    return bool(_ERROR.search(_NO_ERRORS.sub("", line[:_SHORT])))


def _failure(call: Call, end: ToolEnd) -> int | None:
    is_short = len(end.output) <= _SHORT
    unstated = end.ok is None and end.exit_code is None and not call.is_no_op
    if not (end.failed or (unstated and is_short and _SOUNDS_FAILED.search(end.output))):
        return None
    if not is_short:
        return hash((end.exit_code, masked(end.output)))
    words = describe_call(call.start)[: 4 * _SHORT]
    if (
        end.exit_code in (1, None)
        and _SEARCH.search(words)
        and _NOTHING_FOUND.fullmatch(end.output)
    ):
        return None  # "no match" is an answer
    return hash((end.exit_code, without_echo(masked(end.output), words)))


def _words_besides(filler: str, output: str) -> list[str]:
    """Return the output's words that are not the filler's, whatever counter they carry."""
    known = {_DIGITS.sub("0", word) for word in _WORD.findall(filler.replace("\\n", " "))}
    if "sleep" in known and "%" in output:
        known.discard("0")  # the length of the pause must not hide a percentage
    return [word for word in _WORD.findall(output) if _DIGITS.sub("0", word) not in known]


def _without_filler_lines(filler: str, output: str) -> str:
    printed = " ".join(_WORD.findall(re.sub(r"\bsleep \S+|\\n", " ", filler)))
    lines = ((line, " ".join(_WORD.findall(line))) for line in output.splitlines())
    return "\n".join(
        line for line, words in lines if not words or f" {words} " not in f" {printed} "
    )


def _only_echoes(call: Call, output: str) -> bool:
    """Return whether a tool that names no file and no change just gave its arguments back."""
    start = call.start
    if len(output) > _SHORT or shell_line(start) is not None or _WRITING_TOOL.search(start.tool):
        return False
    fields = start.args if isinstance(start.args, dict) else {"": start.args}
    if any(map(_PATH_KEY.fullmatch, fields)):
        return False
    given = set(_WORD.findall(str(list(fields.values()))[: 4 * _SHORT].lower()))
    labels = set(_WORD.findall(f"{start.tool} {list(fields)} ok".lower()))
    returned = set(_WORD.findall(output.lower())) - labels
    return bool(returned) and returned == given - labels


def _overwritten_file(call: Call) -> str | None:
    """Return the file that the call replaces whole. Doing so twice running undoes the first."""
    args = call.start.args
    if line := shell_line(call.start):
        found = _ECHO_TO_FILE.fullmatch(line)
        return found[1] if found else None
    if not isinstance(args, dict) or not _OVERWRITING_TOOL.search(call.start.tool):
        return None
    if args.get("append") or args.get("mode") in ("a", "append") or "offset" in args:
        return None
    return next((str(path) for key, path in args.items() if _PATH_KEY.fullmatch(key)), None)


def _reading_action(call: Call, output: str) -> int | None:
    """Identify a read by its target alone, so that `head -n 501 f` repeats `head -n 500 f`."""
    if len(output) < _SHORTEST_REREAD:
        return None
    line = shell_line(call.start)
    if not (_READING_COMMAND.fullmatch(line) if line else _READING_TOOL.fullmatch(call.start.tool)):
        return None
    text = describe_call(call.start)[:_SHORT]
    target = " ".join(_AMOUNT_OR_FLAG.sub("", text).split())
    return hash((call.start.tool, target, output))
