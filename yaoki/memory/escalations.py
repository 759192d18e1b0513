"""The escalation log: every step that a project's runs took to recover. It is never pruned."""

import logging
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from yaoki.config.project import Project

logger = logging.getLogger(__name__)

Step = Literal["intervene", "worked", "wait", "withheld", "alert", "blocked", "give_up"]


class Escalation(BaseModel):
    """One line. A `worked` line repeats the `attempt` of the `intervene` line that worked."""

    ts: datetime = Field(default_factory=lambda: datetime.now(UTC))
    run_id: str
    job: str
    step: Step | str
    attempt: int | None = None
    """Counts the run's interventions, from 1."""
    incident: int | None = None
    """Counts the run's incidents, from 1. One incident may go through several tiers."""
    mode: str | None = None
    tier: int | None = None
    evidence: str = ""


def log_escalation(project: Project, entry: Escalation) -> None:
    try:
        # One unbuffered write in append mode: lines from several runs cannot interleave.
        with (project.state / "escalations.jsonl").open("ab", buffering=0) as file:
            file.write(entry.model_dump_json(exclude_none=True).encode() + b"\n")
    except OSError as error:
        logger.warning("The escalation log could not be written: %s.", error.strerror)


def read_escalations(project: Project) -> list[Escalation]:
    path = project.state / "escalations.jsonl"
    entries = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            entries.append(Escalation.model_validate_json(line))
        except ValidationError:
            continue  # cut short by a full disk
    return entries
