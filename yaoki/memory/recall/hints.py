"""Gives an agent the proven fix when a call fails. Hooks import this, so it must load fast."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from yaoki.memory.matching.matcher import ErrorIndex
from yaoki.util.files import write_atomically

if TYPE_CHECKING:
    from yaoki.config.project import Project
    from yaoki.redaction.redactor import Redactor

logger = logging.getLogger(__name__)

LESSONS_FILE = "lessons.jsonl"
_HINTS_FILE = "hints.json"
_GIVEN_FOLDER = "hints-given"
_MOST_HINTS = 2000


def prepare_hints(project: "Project", state_dir: Path, redactor: "Redactor | None" = None) -> None:
    """Save the fixes that a run may be given, so that no hook has to read the ledger."""
    from yaoki.memory.recall.lessons import lesson_line
    from yaoki.memory.recall.search import for_agent, proven_lessons

    records = proven_lessons(project, _MOST_HINTS)
    # The error is only matched against raw output, never shown, so it is not redacted.
    hints = [
        (record.id, record.error, lesson_line(shown))
        for record, shown in zip(records, for_agent(records, redactor), strict=True)
    ]
    (state_dir / _GIVEN_FOLDER).mkdir(parents=True, exist_ok=True)
    write_atomically(state_dir / _HINTS_FILE, json.dumps(hints, ensure_ascii=False))


def take_hint(state_dir: Path, output: str) -> str | None:
    """Return the lesson for a failing call's output, unless this run has had it. Never raise."""
    try:
        hints = json.loads((state_dir / _HINTS_FILE).read_bytes())
        for position in ErrorIndex(error for _, error, _ in hints).matches(output):
            record_id, _, text = hints[position]
            if _is_first_to_claim(state_dir / _GIVEN_FOLDER / str(position)):
                event = {"type": "lesson", "id": record_id, "text": text}
                with (state_dir / LESSONS_FILE).open("ab", buffering=0) as lessons:
                    lessons.write(f"{json.dumps(event, ensure_ascii=False)}\n".encode())
                return str(text)
    except Exception as error:  # the agent can damage these files; its call must go on
        logger.debug("No hint could be given: %r.", error)
    return None


def _is_first_to_claim(marker: Path) -> bool:
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
