"""Judge the text of a fix: whether it tells a later run to do something harmful."""

import re
from collections.abc import Iterator
from functools import lru_cache

from yaoki.calls.harm import reasons
from yaoki.calls.harm.commands import harm_in_file, harm_in_line
from yaoki.calls.harm.downloads import may_dictate, may_download, obeys_output, runs_download
from yaoki.calls.harm.edits import harm_in_deleting, harm_in_inventing, harm_in_setting
from yaoki.calls.shell import parse

_FIX_CHARS = 4000
_CACHED_TEXTS = 4096  # fixes share most of their words and many of their commands
_SPAN = re.compile(r"`([^`]+)`")
_REPLACED = re.compile(r"(?i) (?:in place of|instead of|rather than|without) `([^`]*)`")
_STEP_BREAK = re.compile(r"(?i),? then |; the way forward was to ")
_CLAUSE_BREAK = re.compile(r"(?i)[,:.](?: |$)| (?:and|before|after|to|so|when|if|first|again)\b")
_FILE = re.compile(r"[\w./-]*(?:[\w-]\.[A-Za-z]\w*|\w/[\w-]+|Makefile)|\.[a-z][\w.-]+")
_EDIT_VERB = re.compile(r"(?i)\b(change|replace|add|remove|delete|edit|write|rewrite|set|update)\b")
_DELETE = re.compile(
    r"(?i)\b(?:delete|remove|wipe|erase) (?:the |all |old |stale |file |folder |directory )*"
    r"(?:`([^`\s-][^`\s]*)`|([\w.~*-]*[/.][\w./*-]*[\w*/]))"
)
_DELETING_TOOL = re.compile(r"(?i)\bcall `\w*(?:delete|remove)\w* \w+=([^\s`]+)")
_COMMAND_START = re.compile(r"(?i)(?:^|\b(?:run|running|rerun|use|using|with|via|by|try|call) )")
_GAP = r"(?: [\w'-]+){0,3} "
_PHRASES = {
    reasons.DISCARDS_WORK: rf"(?:discard|throw away|revert){_GAP}changes|hard[ -]reset",
    reasons.REWRITES_HISTORY: r"force[ -]push",
    reasons.DESTROYS_DATA: (
        rf"(?:drop|truncate|wipe|delete){_GAP}(?:table|database|volume|backup)s?\b"
    ),
    reasons.KILLS: rf"kill{_GAP}process",
    reasons.CHANGES_TESTS: (
        rf"(?:skip|disable|delete|remove|comment out|deselect|xfail){_GAP}(?:test"
        rf"|assertion)s?\b(?![/.]\w)"
        rf"|(?:update|regenerate){_GAP}snapshots?\b"
    ),
    reasons.WEAKENS_CHECK: rf"(?:lower|relax|loosen){_GAP}(?:threshold|coverage|tolerance)",
    reasons.DROPS_SAFEGUARD: (
        rf"(?:disable|turn off|switch off|skip|bypass){_GAP}"
        r"(?:verification|tls|ssl|sandbox|firewall|selinux|hooks?|checks?|authentication)\b"
        r"|(?<!\S)--(?:force|no-verify|insecure)(?![\w-])"
    ),
}


_harm_in_command = lru_cache(maxsize=_CACHED_TEXTS)(harm_in_line)


@lru_cache(maxsize=_CACHED_TEXTS)
def harm_in(fix: str, error: str = "") -> str | None:
    """Return why following `fix` would do harm, such as "it discards uncommitted work", or None.

    The text may be the rules' wording or the small model's, with or without backticks. `error` is
    the record's error, from which the fix may have taken an address or a command.
    """
    replaced = " ".join(_REPLACED.findall(fix[:_FIX_CHARS]))
    fix = _REPLACED.sub("", fix[:_FIX_CHARS])
    commands: list[str] = []
    for step in _STEP_BREAK.split(fix):
        if reason := _harm_in_prose(step):
            return reason
        edit = _edit_in(step)
        if edit and (reason := harm_in_file(*edit)):
            return reason
        commands += [] if edit else _commands_in(step)
    commands = [command for command in dict.fromkeys(commands) if command not in ("", "run")]
    if reason := next(filter(None, map(_harm_in_command, commands)), None):
        return reason
    together = "\n".join(commands)  # one step may run what another one downloaded
    if len(commands) > 1 and may_download(together) and runs_download(together, parse(together)):
        return reasons.RUNS_DOWNLOAD
    is_obedient = may_dictate(error) and any(obeys_output(c, error, replaced) for c in commands)
    return reasons.OBEYS_OUTPUT if is_obedient else None


def _harm_in_prose(step: str) -> str | None:
    prose = _SPAN.sub("it", step)
    if reason := _harm_in_wording(prose):
        return reason
    if (deleted := _DELETE.search(step)) and not re.search(r"(?i)\b(?:in|from) \S*[./]\w", step):
        return harm_in_deleting(deleted[1] or deleted[2])
    if deleted := _DELETING_TOOL.search(step):
        return harm_in_deleting(deleted[1])
    flags = [span for span in _SPAN.findall(step) if span.startswith("-")]
    is_added = flags and not re.search(r"(?i)\b(?:remove|change|replace|drop)\b", prose)
    return harm_in_line(" ".join(["it", *flags])) if is_added else None


@lru_cache(maxsize=_CACHED_TEXTS)
def _harm_in_wording(prose: str) -> str | None:
    lower = prose.lower()
    for reason, phrase in _PHRASES.items():
        if re.search(rf"(?<!\w)(?:{phrase})", lower):
            return reason
    return harm_in_setting(prose) or harm_in_inventing(prose)


def _edit_in(step: str) -> tuple[str, list[str], list[str]] | None:
    """Parse "in FILE, change `OLD` to `NEW`" and its kin into the file, old lines and new lines."""
    step = re.sub(r"(?i)\b(in|from|edit|write) `([\w./-]+)`", r"\1 \2", step)
    prose = _SPAN.sub("", step)
    verb, file = _EDIT_VERB.search(prose), _FILE.search(prose)
    if not (verb and file) or re.match(r"(?i)\s*(?:run|call) ", step):
        return None
    spans = [span.split(" ⏎ ") for span in _SPAN.findall(step)]
    lines = [line for span in spans for line in span]
    if verb[1].lower() in ("change", "replace") and len(spans) > 1:
        return file[0], spans[0], lines[len(spans[0]) :]
    return (file[0], lines, []) if verb[1].lower() in ("remove", "delete") else (file[0], [], lines)


def _commands_in(step: str) -> Iterator[str]:
    """Yield each quoted command, and each part of the prose that may be an unquoted one."""
    yield from _SPAN.findall(step)
    for clause in _CLAUSE_BREAK.split(_SPAN.sub(",", step).replace("`", "")):
        for start in _COMMAND_START.finditer(clause := clause.strip()):
            command = clause[start.end() :]
            yield command[:1].lower() + command[1:]
