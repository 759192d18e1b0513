"""Split a shell line into simple commands, well enough to compare two attempts.

Nothing here is ever run. `shlex` alone would lose each command's own text and here-documents.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_MOST_COMMANDS = 60
_SHELL_WRAPPER = re.compile(r"(?:\S*/)?(?:ba|z)?sh -l?c (?:(['\"])(.*)\1\s*$|(.*))", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<skip>\#[^\n]*|\\\n) | (?P<redirect>\d?(?:&>>?|>&|>>?|<<<|<<-?|<))
    | (?P<joiner>&&|\|\||[|;&\n()])
    | (?P<word>(?:'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\$\((?:[^()]|\([^()]*+\))*+\)?
        |\\.|[^\s'"\\|;&<>()])++)
    """,
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PREFIX = re.compile(r"sudo|env|time|timeout|nohup|nice|exec|then|do|else|if|while|until|[!{}]")
_PREFIX_OPTION = re.compile(r"-.*|[\d.]+[smh]?")


class Command(NamedTuple):
    text: str
    prefix: tuple[str, ...]
    """Variables and wrappers such as `sudo`, before the program."""
    words: tuple[str, ...]
    writes: tuple[str, ...] = ()
    body: str = ""
    """Its here-document."""
    joiner: str = ""
    """The operator that follows it."""

    @property
    def program(self) -> str:
        return base_name(self.words[0])


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def parse(line: str) -> list[Command]:
    if wrapped := _SHELL_WRAPPER.match(line.strip()):
        line = wrapped[2] or wrapped[3] or ""
    commands = (_command(line, *parts) for parts in _split(line + "\n"))
    return list(islice(filter(None, commands), _MOST_COMMANDS))


def _split(line: str) -> Iterator[tuple[list[re.Match[str]], str, str]]:
    """Yield each command's tokens, here-document and joiner."""
    tokens: list[re.Match[str]] = []
    body, position, body_end = "", 0, 0
    while token := _TOKEN.search(line, position):
        position = token.end()
        if token["joiner"]:
            yield tokens, body, token[0]
            tokens, body = [], ""
            position = max(position, body_end) if token[0] == "\n" else position
        elif not token["skip"]:
            if tokens and tokens[-1][0] in ("<<", "<<-") and body_end < position:
                body, body_end = _here_document(line, position, _unquote(token[0]))
            tokens.append(token)
    yield tokens, body, ""


def _here_document(line: str, position: int, delimiter: str) -> tuple[str, int]:
    start = line.find("\n", position)
    closing = re.compile(rf"\n\t*{re.escape(delimiter[:80])}(?!\w)").search(line, max(start, 0))
    if closing is None:
        return line[start + 1 :], len(line)
    return line[start + 1 : closing.start()], closing.end()


def _command(line: str, tokens: list[re.Match[str]], body: str, joiner: str) -> Command | None:
    prefix: list[str] = []
    words: list[str] = []
    writes = []
    redirect = ""
    for token in tokens:
        word = _unquote(token[0])
        if redirect.endswith(">") and not word.startswith("/dev/"):
            writes.append(word)
        elif redirect == "<<<":
            body = word
        elif not redirect and not token["redirect"]:
            is_prefix = _ASSIGNMENT.match(word) or _PREFIX.fullmatch(word)
            is_prefix = is_prefix or (_PREFIX_OPTION.fullmatch(word) if prefix else None)
            (prefix if is_prefix and not words else words).append(word)
        redirect = token["redirect"] or ""
    if not (words or writes):
        return None
    words = words or [":"]  # a bare `> file` empties the file
    text = line[tokens[0].start() : tokens[-1].end()].removesuffix(" 2>&1").strip()
    return Command(text, tuple(prefix), tuple(words), tuple(writes), body, joiner)


def _unquote(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[1:-1]
    return word.replace('"', "").replace("'", "")
