"""Finding the records of the error that a raw output shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from yaoki.memory.error_lines import Strength, ranked_lines
from yaoki.memory.signatures import error_line, signature

_LINES_TRIED = 200
# Japanese has no spaces, so each of its characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3000-\u9fff:,;()\[\]{}=]+")
_VAGUE = re.compile(
    r"\w*error|\w*exception|errno|fatal|fail\w*|command|exit\w*|code|status|not|found|with|an?|#|\d"
)


class ErrorIndex:
    def __init__(self, errors: Iterable[str]) -> None:
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, error in enumerate(errors):
            self._positions[signature(error)].append(position)
        self._positions.pop("", None)

    def matches(self, output: str) -> list[int]:
        """The positions of the errors that `output` shows: best first, then latest first."""
        found = dict.fromkeys(self._signatures_in(output))
        return [place for known in found for place in reversed(self._positions.get(known, ()))]

    def _signatures_in(self, output: str) -> Iterator[str]:
        yield signature(error_line(output))
        lines = ranked_lines(output)[:_LINES_TRIED]
        telling = [
            line for line in lines if line.strength >= min(lines[0].strength, Strength.ERROR)
        ]
        shown = [signature(line.text) for line in telling]
        yield from shown
        phrases = "\n".join(map(_phrase, shown))
        for known in sorted(self._positions, key=len, reverse=True):
            if _phrase(known) in phrases and _is_specific(known):
                yield known


def _phrase(text: str) -> str:
    return f" {' '.join(word.rstrip('.') for word in _WORD.findall(text))} "


def _is_specific(text: str) -> bool:
    return any(not _VAGUE.fullmatch(word) for word in _WORD.findall(text))
