"""Builds ledgers as people keep them."""

import json
from datetime import UTC, datetime, timedelta

from yaoki.memory.recall.search import lessons_for

NOW = datetime.now(UTC).replace(microsecond=0)


def row(error="No space left on device", *, days=1, **fields):
    ts = (NOW - timedelta(days=days)).isoformat()
    six = {"ts": ts, "task": "backup", "tool": "rsync", "error": error, "fix": "prune", "tags": []}
    return six | fields


def line(*arguments, **fields):
    return json.dumps(row(*arguments, **fields), ensure_ascii=False) + "\n"


def write(project, *lines):
    project.ledger_file.write_text("".join(lines), encoding="utf-8")


def add_by_hand(path, *lines):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(lines)


def rows_in(path):
    return [json.loads(text) for text in path.read_bytes().splitlines()] if path.exists() else []


def recalled(project, task="backup", prompt="", **options):
    return [one.error for one in lessons_for(project, task=task, prompt=prompt, **options)]


def word(number):
    """A distinct word with no digit, which a signature would mask."""
    return "x" + "".join(chr(ord("g") + int(digit)) for digit in str(number))
