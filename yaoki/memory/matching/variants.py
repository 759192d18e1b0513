"""Signatures that differ, but only in a part that does not bear on the remedy."""

import re
from functools import lru_cache

_MODULE = "no module named "
_FAULT_OF_THE_MACHINE = re.compile(
    r"no space left|disk quota|read-only file system|too many open files|input/output error"
    r"|stale (?:nfs )?file handle|cross-device link|dubious ownership|空き(?:領域|容量)がありません"
)
_FAULT_OF_THE_PATH = re.compile(
    r"no such|not found|not exist|(?:not|n.?t) find|missing|denied|not authorized|^assertion"
)
_FILE = re.compile(r"(?<!\S)\S*(?:/|<tmp>|\w\.[a-z])\S*")
# A URL keeps its host.
_PATH = re.compile(r"(?<!\S)(?:(\w+://[^\s/]+)\S*|\S*/\S*)")
_LIMIT = re.compile(r"\b(max(?:imum)?(?: allowed)?) (?:size|length|tokens|bytes|characters)\b")
_REFUSED_CHOICE = re.compile(r"(?<=invalid choice: )\S+|(expected \w+(?: \| \w+)+, received )\w+")
_EXPLANATION_WORDS = 18
# A very long error is stored cut short, at a word that depends on the length of its paths.
_MAY_BE_CUT_CHARS = 250
_WORDS_BEFORE_CUT = 30


def are_variants(one: str, other: str) -> bool:
    if one.startswith(_MODULE):  # a package, and a module inside it
        return one.startswith(f"{other}.") or other.startswith(f"{one}.")
    return one[:4] == other[:4] and _gist(one) == _gist(other)


@lru_cache(maxsize=4096)
def _gist(signature: str) -> str:
    """In a short message the path is the subject. A long one explains a cause of its own."""
    if _FAULT_OF_THE_MACHINE.search(signature):
        return _FILE.sub("/", signature)
    text = _REFUSED_CHOICE.sub(r"\1", _LIMIT.sub(r"\1", signature))
    if text.count(" ") < _EXPLANATION_WORDS or _FAULT_OF_THE_PATH.search(text):
        return text
    words = _PATH.sub(r"\1/", text).split()
    return " ".join(words[:_WORDS_BEFORE_CUT] if len(text) > _MAY_BE_CUT_CHARS else words)
