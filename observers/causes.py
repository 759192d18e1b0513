"""Families of errors, with the steps that can bear on each. A family's name is also a tag."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Cause:
    tag: str
    error: str
    remedy: str = r"(?!)"
    """Matches the start of a command that can mend it without naming its subject."""
    passes_by_itself: bool = False

    def is_mended_by(self, command: str) -> bool:
        return re.match(self.remedy, command) is not None


MISSING_COMMAND = Cause(
    "missing-command", r"command not found|: not found$|コマンドが見つかりません"
)
DEPENDENCY = Cause(
    "dependency",
    r"no module named|cannot find (?:module|package)|shared object file|\.h: no such file"
    r"|cannot import name|importerror|is required|not installed|cannot find -l|cannot load such",
)
MISSING_FILE = Cause(
    "missing-file",
    r"no such file|(?:file|path|directory)\b.{0,200}(?:does not exist|not found)|enoent"
    r"|ファイル.{0,40}(?:ありません|見つかりません)",
)
INPUT = Cause(
    "input",
    r"(?:unexpected|invalid|unsupported) (?:input|end|eof|char|col|form|value|field|header|literal)"
    r"|decodeerror|eoferror|\bpars(?:e|ing)|parse\w*error|malformed|not a tty|不正|予期しない",
)
_CAUSES = (
    MISSING_COMMAND,
    DEPENDENCY,
    Cause(
        "disk",
        r"no space left|enospc|disk (?:quota|(?:is )?full)|容量",
        r"rm |.*(?:prune|clean|purge|vacuum|truncate|-delete)",
    ),
    Cause("memory", r"out of memory|memoryerror|^killed$|cannot allocate|メモリ", r"swapon|p?kill"),
    Cause(
        "port", r"address already in use|eaddrinuse|port .{0,40}in use", r"p?kill|fuser|.*\bstop\b"
    ),
    Cause("lock", r"\block(?:ed|file)?\b", r"p?kill|rm .*lock|.*unlock", passes_by_itself=True),
    Cause(
        "auth",
        r"unauthori[sz]ed|\b401\b|authenticat|credential|token.{0,20}expired|expired token|認証",
        r".*(?:login|auth|refresh|renew|ssh-add)",
    ),
    Cause(
        "permissions", r"permission|eacces|not permitted|dubious ownership|権限", r"ch(?:mod|own)"
    ),
    Cause(
        "service",
        r"connection refused|econnrefused|(?:couldn't|failed to|cannot) connect|not running",
        r".*(?:start|serve|\bup\b)",
        passes_by_itself=True,
    ),
    Cause(
        "packages",
        r"unable to locate package|no installation candidate|no matching distribution"
        r"|could not find a version|externally-managed|eresolve",
        r"apt(?:-get)? update|venv |.*activate",
    ),
    Cause(
        "timeout",
        r"timed? ?out|deadline exceeded|タイムアウト",
        r".*(?:restart|(?i:timeout=))",
        passes_by_itself=True,
    ),
    Cause(
        "network",
        r"connection (?:reset|closed|aborted)|econnreset|resolve host|name resolution|unreachable"
        r"|\b(?:429|50[0234])\b|rate.?limit|temporar|try again|unavailable|接続",
        r".*(?:restart|reconnect|(?i:proxy))",
        passes_by_itself=True,
    ),
    MISSING_FILE,
    Cause(
        "git",
        r"non-fast-forward|\[rejected\]|merge conflict|would be overwritten|not a git repo"
        r"|tell me who you are|auto-detect email|identity unknown",
        r"git (?:pull|rebase|merge|stash|init|config)",
    ),
    Cause("database", r"no such (?:table|column)|relation .{0,80}does not exist", r".*migrat"),
    Cause(
        "encoding", r"codec can't|unicode\w*error|invalid byte", r"iconv|export (?:LANG|LC_|PYTHON)"
    ),
    INPUT,
)
_UNKNOWN = Cause("", "")


@lru_cache(maxsize=1024)
def cause_of(error: str) -> Cause:
    lower = error.lower()
    return next((cause for cause in _CAUSES if re.search(cause.error, lower)), _UNKNOWN)
