"""What a plain command's output shows: new work, an error, or only what yaoki told it."""

import re
from collections import deque

from yaoki.config.limits import Limits
from yaoki.traces.events import StopMode
from yaoki.util.text import duration, one_line
from yaoki.watch.verdicts import Stop

_LINES_READ = 50
_LINE_CHARS = 500
_MESSAGES_KEPT = 4
_TELLING_LINES = 8
_TELLING_CHARS = 40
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


def last_lines(output: str) -> list[str]:
    return list(dict.fromkeys(output.splitlines()[-_LINES_READ:]))


def sounds_like_error(line: str) -> bool:
    return bool(_ERROR.search(_NO_ERRORS.sub("", line[:_LINE_CHARS])))


class Told:
    """yaoki's latest prompts and nudges. Each is new text, and printing it back is not work."""

    def __init__(self) -> None:
        self._first: set[int] | None = None
        self._messages: deque[set[int]] = deque(maxlen=_MESSAGES_KEPT)
        self._telling: deque[str] = deque(maxlen=_MESSAGES_KEPT * _TELLING_LINES)

    def add(self, message: str) -> None:
        if not message:
            return
        lines = [line.strip() for line in message.splitlines()]
        self._messages.append(set(map(hash, lines)))
        # Healthy output may well quote the task. It has no cause to quote what yaoki added.
        task = self._first = self._first or self._messages[-1]
        own = (line for line in lines if hash(line) not in task and not line.startswith(">"))
        added = [line for line in own if len(line) >= _TELLING_CHARS]
        self._telling.extend(line[:_TELLING_CHARS] for line in added[:_TELLING_LINES])

    def is_quoted_in(self, text: str) -> bool:
        return any(words in text for words in self._telling)

    def is_echoed_in(self, line: str) -> bool:
        key = hash(line.strip())
        return any(key in message for message in self._messages) or self.is_quoted_in(line)


class Repeats:
    """The rule for a command that prints only old lines, while its processes are idle."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._since: float | None = None
        self._latest: tuple[float, str] | None = None
        self._latest_error: tuple[float, str] | None = None

    def restart(self, t: float | None) -> None:
        self._since, self._latest, self._latest_error = t, None, None

    def add(self, t: float | None, lines: list[str]) -> None:
        if t is None or not lines:
            return
        self._latest = (t, lines[-1])
        if error := next(filter(sounds_like_error, lines), None):
            self._latest_error = (t, error)

    @property
    def stop(self) -> Stop | None:
        model_s, wait_s = self._limits.model_s, self._limits.wait_s
        for repeat, name, limit_s in (
            (self._latest_error, "model_s", model_s),
            (self._latest, "wait_s", wait_s),
        ):
            if repeat and self._since is not None and repeat[0] - self._since > limit_s:
                return Stop(
                    StopMode.STALLED,
                    f"The command was idle and printed no new line for "
                    f"{duration(repeat[0] - self._since)}, over {name} of {duration(limit_s)}. "
                    f"It repeats: {one_line(repeat[1], 160)}",
                )
        return None
