"""Sort errors into families, such as `disk`, which give the tags and the usual remedies."""

import re
from dataclasses import dataclass
from functools import lru_cache

from yaoki.calls.actions import Action

_LANGUAGES = {
    "python": r"python|pytest|unittest|pip|uv|poetry|conda|.*\.py",
    "node": r"node|npm|pnpm|yarn|tsc|jest|vitest|.*\.[mc]?[jt]s",
    "rust": r"cargo|rustc",
    "c": r"gcc|g\+\+|cc|clang",
    "apt": r"apt(?:-get)?|dpkg",
    "shell": r"bash|sh|.*\.sh",
}


@dataclass(frozen=True)
class Family:
    tag: str
    error: str
    remedy: str = r"(?!)"
    """Matches the start of a command that can fix it without naming its subject."""
    is_transient: bool = False

    def is_fixed_by(self, command: str) -> bool:
        return re.match(self.remedy, command) is not None


MISSING_COMMAND = Family(
    "missing-command", r"command not found|: not found$|コマンドが見つかりません"
)
DEPENDENCY = Family(
    "dependency",
    r"no module named|cannot find (?:module|package)|shared object file|\.h: no such file"
    r"|cannot import name|importerror|is required|not installed|cannot find -l|cannot load such",
)
MISSING_FILE = Family(
    "missing-file",
    r"no such file|(?:file|path|directory)\b.{0,200}(?:does not exist|not found)|enoent"
    r"|ファイル.{0,40}(?:ありません|見つかりません)",
)
INPUT = Family(
    "input",
    r"(?:unexpected|invalid|unsupported) (?:input|end|eof|char|col|form|value|field|header|literal)"
    r"|decodeerror|eoferror|\bpars(?:e|ing)|parse\w*error|malformed|not a tty|不正|予期しない",
)
REPLY_FORM = Family(
    "tool-use",
    r"(?:exactly|only) one (?:action|tool call|command|\w* ?(?:code )?block)"
    r"|(?:one|single) (?:action|tool call|command) (?:per|at a time|in each)"
    r"|(?:format|pars(?:e|ing)|malformed|invalid)\b.{0,30}\byour (?:action|response|reply)"
    r"|(?:pars(?:e|ing)|malformed)\b.{0,30}\b(?:tool|function)[ _]call"
    r"|your (?:\w+ )?(?:response|reply)\b.{0,60}(?:format|pars|valid)"
    r"|(?:previous|last) (?:response|reply)\b.{0,40}(?:format|pars|valid)"
    r"|no (?:tool call|action)s? (?:was |were )?found|did not use a tool",
)
UNREAD_FILE = Family("tool-use", r"\bread (?:it|the file)")
STALE_TEXT = Family(
    "tool-use",
    r"string to replace not found|(?:could not|failed to) find (?:the string|expected lines)"
    r"|0 occurrences found|did not appear verbatim|could not find old_?string",
)
AMBIGUOUS_TEXT = Family(
    "tool-use",
    r"found \d+ matches of|expected \d+ occurrences? but found|multiple occurrences of old",
)
PERMISSIONS = Family(
    "permissions", r"permission|eacces|not permitted|dubious ownership|権限", r"ch(?:mod|own)"
)
_FAMILIES = (
    REPLY_FORM,
    AMBIGUOUS_TEXT,
    UNREAD_FILE,
    STALE_TEXT,
    MISSING_COMMAND,
    DEPENDENCY,
    Family(
        "disk",
        r"no space left|enospc|disk (?:quota|(?:is )?full)|容量",
        r"rm |.*(?:prune|clean|purge|vacuum|truncate|-delete)",
    ),
    Family(
        "memory", r"out of memory|memoryerror|^killed$|cannot allocate|メモリ", r"swapon|p?kill"
    ),
    Family(
        "port", r"address already in use|eaddrinuse|port .{0,40}in use", r"p?kill|fuser|.*\bstop\b"
    ),
    Family("lock", r"\block(?:ed|file)?\b", r"p?kill|rm .*lock|.*unlock", is_transient=True),
    Family(
        "auth",
        r"unauthori[sz]ed|\b401\b|authenticat|credential|token.{0,20}expired|expired token|認証",
        r".*(?:login|auth|refresh|renew|ssh-add)",
    ),
    PERMISSIONS,
    Family(
        "service",
        r"connection refused|econnrefused|(?:couldn't|failed to|cannot) connect|not running",
        r".*(?:start|serve|\bup\b)",
        is_transient=True,
    ),
    Family(
        "packages",
        r"unable to locate package|no installation candidate|no matching distribution"
        r"|could not find a version|externally-managed|eresolve",
        r"apt(?:-get)? update|venv |.*activate",
    ),
    Family(
        "timeout",
        r"timed? ?out|deadline exceeded|タイムアウト",
        r".*(?:restart|(?i:timeout=))",
        is_transient=True,
    ),
    Family(
        "network",
        r"connection (?:reset|closed|aborted)|econnreset|resolve host|name resolution|unreachable"
        r"|\b(?:429|50[0234])\b|rate.?limit|temporar|try again|unavailable|接続",
        r".*(?:restart|reconnect|(?i:proxy))",
        is_transient=True,
    ),
    MISSING_FILE,
    Family(
        "git",
        r"non-fast-forward|\[rejected\]|merge conflict|would be overwritten|not a git repo"
        r"|tell me who you are|auto-detect email|identity unknown",
        r"git (?:pull|rebase|merge|stash|init|config)",
    ),
    Family("database", r"no such (?:table|column)|relation .{0,80}does not exist", r".*migrat"),
    Family(
        "encoding", r"codec can't|unicode\w*error|invalid byte", r"iconv|export (?:LANG|LC_|PYTHON)"
    ),
    INPUT,
)
_UNKNOWN = Family("", "")


@lru_cache(maxsize=1024)
def family_of(error: str) -> Family:
    lower = error.lower()
    return next((family for family in _FAMILIES if re.search(family.error, lower)), _UNKNOWN)


def tags_for(error: str, failed: Action | None = None) -> list[str]:
    tags = [family_of(error).tag, _language(failed) if failed else ""]
    return [tag for tag in dict.fromkeys(tags) if tag]


def _language(action: Action) -> str:
    for language, programs in _LANGUAGES.items():
        if re.fullmatch(programs, action.program):
            return language
    return action.program.lower() if re.fullmatch(r"[\w+-]{2,30}", action.program) else ""
