"""Read a Markdown list of things to do, and tick its boxes without changing anything else."""

import hashlib
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from yaoki.config.loading import read_text
from yaoki.util.errors import InputError
from yaoki.util.sizes import MIB

_MOST_OPEN_ITEMS = 1000
_LINE = re.compile(r"(?!\Z)\ufeff?([^\r\n]*)(?:\r\n?|\n|\Z)")
_ITEM = re.compile(r"(\s*)(?:[-*+•]|\d{1,9}[.)])\s*\[(\s*[xX✓✔~-]?\s*)\](?![(\[])\s*(\S.*)")
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}(?!.*`)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}\s+(\S.*)")


@dataclass
class BacklogItem:
    text: str
    is_open: bool
    key: str
    """Identifies the item in its file, ticked or not. See `counterparts` for an edited file."""
    under: list[str]
    """The heading and the items that it stands under."""
    box: tuple[int, int]
    """Where the text between its brackets starts and ends."""
    indent: int
    lines: list[str] = field(default_factory=list)

    @property
    def words(self) -> str:
        return " ".join(self.text.split())

    @property
    def detail(self) -> str:
        return textwrap.dedent("\n".join(self.lines)).strip("\n")


def read_backlog(path: Path) -> str:
    """Return the file's text, with its byte order mark and line ends as they are."""
    read_text(path, MIB)  # which names the line and cause if it cannot be used
    text = path.read_bytes().decode()
    if control := re.search("[\0\x1b]", text):  # UTF-16, or colours that would hide an item
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(
            f"{path}, line {line}: it has a control character. Save it as plain UTF-8."
        )
    if sum(item.is_open for item in parse_backlog(text)) > _MOST_OPEN_ITEMS:
        raise InputError(f"{path} is over the limit of {_MOST_OPEN_ITEMS:,} open items.")
    return text


def parse_backlog(text: str) -> list[BacklogItem]:
    """Return each line that has a box, ticked or not, with the lines indented below it."""
    items: list[BacklogItem] = []
    enclosing: list[BacklogItem] = []
    seen: Counter[str] = Counter()
    heading: list[str] = []
    for start, line, is_literal in _lines(text):
        spaced = line.expandtabs(4)
        indent = len(spaced) - len(spaced.lstrip())
        while line.strip() and enclosing and indent <= enclosing[-1].indent:
            enclosing.pop()
        if not is_literal and (match := _ITEM.match(line)):
            words = " ".join(match[3].split())
            seen[words] += 1
            item = BacklogItem(
                text=match[3].strip(),
                is_open=not match[2].strip(),
                key=hashlib.sha256(f"{seen[words]} {words}".encode()).hexdigest()[:12],
                under=heading + [outer.text for outer in enclosing],
                box=(start + match.start(2), start + match.end(2)),
                indent=indent,
            )
            items.append(item)
            enclosing.append(item)
        elif enclosing:
            enclosing[-1].lines.append(spaced.rstrip())
        elif not is_literal and (match := _HEADING.match(line)):
            heading = [match[1].strip()]
    return items


def with_boxes(text: str, ticked: Mapping[str, bool]) -> str:
    """Return the text with the box of each item, named by its key, ticked or open."""
    for item in reversed(parse_backlog(text)):
        if ticked.get(item.key) == item.is_open:
            start, end = item.box
            text = f"{text[:start]}{'x' if item.is_open else ' '}{text[end:]}"
    return text


def counterparts(
    old: Sequence[BacklogItem], new: Sequence[BacklogItem], *, reworded: bool = False
) -> dict[str, BacklogItem]:
    """Map the key of each old item to the same item in an edited list, if it is still there.

    Items of one text are told apart by their headings. With `reworded`, words may have been added.
    """
    likenesses: list[Callable[[BacklogItem], object]] = [
        lambda item: (item.words, *item.under, item.detail),
        lambda item: (item.words, *item.under),
        lambda item: item.words,
    ]
    found: dict[str, BacklogItem] = {}
    left = {item.key: item for item in new}
    for likeness in likenesses:
        alike: dict[object, list[str]] = {}
        for item in reversed(left.values()):
            alike.setdefault(likeness(item), []).append(item.key)
        for item in old:
            if item.key not in found and (keys := alike.get(likeness(item))):
                found[item.key] = left.pop(keys.pop())
    for item in old:
        longer = (key for key, other in left.items() if item.words in other.words)
        if reworded and item.key not in found and (key := next(longer, None)):
            found[item.key] = left.pop(key)
    return found


def with_outcomes(text: str, original: str, is_done: Mapping[str, bool]) -> str:
    """Set an edited list's boxes by the original's keys. A reworded item is never ticked."""
    old, new = parse_backlog(original), parse_backlog(text)
    same, similar = counterparts(old, new), counterparts(old, new, reworded=True)
    items = ((done, (same if done else similar).get(key)) for key, done in is_done.items())
    return with_boxes(text, {item.key: done for done, item in items if item})


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each line's offset, its text, and whether it is in a code fence or an HTML comment."""
    closing: re.Pattern[str] | None = None
    for match in _LINE.finditer(text):
        line = match[1]
        yield match.start(1), line, closing is not None
        if closing:
            closing = None if closing.search(line) else closing
        elif fence := _FENCE.match(line):
            closing = re.compile(rf"^\s*{fence[1]}+\s*$")
        elif line.lstrip().startswith("<!--") and "-->" not in line:
            closing = re.compile("-->")
