"""The rule for a model that goes on replying and never acts."""

from yaoki.traces.events import StopMode
from yaoki.util.text import one_line
from yaoki.watch.masking import masked
from yaoki.watch.verdicts import Stop

REPLIES = 20
HOLLOW_REPLIES = 8
UNANSWERED_CALLS = 10
"""After this many calls with no result, asking for one more no longer counts as acting."""


class Planning:
    """The replies since the last call that did something. Updating a to-do list is a reply."""

    def __init__(self) -> None:
        self.stop: Stop | None = None
        self._texts: list[str] = []
        self._ends_in_prose = False

    def reply(self, text: str) -> None:
        self._add(text)
        self._ends_in_prose = True

    def plan(self, text: str) -> None:
        if self._ends_in_prose:
            self._texts.pop()  # the call is part of that reply
        self._add(text)
        self._ends_in_prose = False

    def clear(self) -> None:
        self.stop = None
        self._texts.clear()
        self._ends_in_prose = False

    def _add(self, text: str) -> None:
        texts = self._texts
        texts.append(text[:2000].strip())
        del texts[:-REPLIES]
        if self.stop or len(texts) < HOLLOW_REPLIES:
            return
        hollow = len(texts) - len({masked(text) for text in texts if text})
        if hollow >= HOLLOW_REPLIES:
            what = f"{hollow} replies were empty or repeated (the limit is {HOLLOW_REPLIES})"
        elif len(texts) >= REPLIES:
            what = f"The model planned for {len(texts)} replies (the limit is {REPLIES})"
        else:
            return
        last = one_line(text, 120) or "(empty)"
        self.stop = Stop(StopMode.LOOPING, f"{what}, with no call that does work. The last: {last}")
