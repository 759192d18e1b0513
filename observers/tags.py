"""Tags by rule: the family of the error, and the tool or language it came from."""

import re

from yaoki.calls.actions import Action
from yaoki.observers.causes import cause_of

_LANGUAGES = {
    "python": r"python|pytest|unittest|pip|uv|poetry|conda|.*\.py",
    "node": r"node|npm|pnpm|yarn|tsc|jest|vitest|.*\.[mc]?[jt]s",
    "rust": r"cargo|rustc",
    "c": r"gcc|g\+\+|cc|clang",
    "apt": r"apt(?:-get)?|dpkg",
    "shell": r"bash|sh|.*\.sh",
}


def tags_for(error: str, failed: Action | None = None) -> list[str]:
    tags = [cause_of(error).tag, _origin(failed) if failed else ""]
    return [tag for tag in dict.fromkeys(tags) if tag]


def _origin(action: Action) -> str:
    for language, programs in _LANGUAGES.items():
        if re.fullmatch(programs, action.program):
            return language
    return action.program.lower() if re.fullmatch(r"[\w+-]{2,30}", action.program) else ""
