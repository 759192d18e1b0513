"""A finished run, told for a person: the same facts in the terminal, an alert and the UI."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from yaoki.config.project import Project
from yaoki.runs.attempts import TIER_NAMES
from yaoki.runs.store.record import Attempt, Outcome, RunFolder, RunRecord
from yaoki.util.text import duration, one_line
from yaoki.watch.ladder import Tier


@dataclass(frozen=True)
class Section:
    heading: str
    lines: list[str]
    if_empty: str = ""
    """What a full account says in place of no lines."""


def headline(record: RunRecord) -> str:
    if record.outcome is None:
        return f"{record.task}: running"
    took = f" after {duration(record.awake_s)}" if record.awake_s else ""
    return f"{record.task}: {record.outcome}{took}. {one_line(record.reason, 600)}"


def sections(record: RunRecord) -> list[Section]:
    check = {None: [], True: ["Passed."], False: ["Not passed."]}[record.verified]
    if record.verified is False:
        check += record.check_output.splitlines()[-10:]
    return [
        Section("Lessons given", [_record_line(lesson) for lesson in record.injected], "None."),
        Section(
            "Interventions", [_attempt_line(attempt) for attempt in record.interventions], "None."
        ),
        Section("Withheld (watch-only)", [_withheld_line(step) for step in record.withheld]),
        Section("Check", check, "The job has none."),
        Section("The agent's last words", [one_line(record.result, 600)] if record.result else []),
        Section("Records written", [_record_line(written) for written in record.recorded], "None."),
        Section(
            "Tokens", [f"{record.tokens:,} input tokens"] if record.tokens else [], "Not reported."
        ),
        Section("Notes", record.notes),
    ]


def as_text(record: RunRecord) -> str:
    lines = [headline(record)]
    for section in sections(record):
        if section.lines:
            lines += [f"{section.heading}:", *(f"  {line}" for line in section.lines)]
    return "\n".join(lines)


def as_json(record: RunRecord, folder: RunFolder) -> dict[str, JsonValue]:
    internal = {"v", "request", "observed", "reported", "pid"}
    return record.model_dump(mode="json", exclude=internal) | {"trace": str(folder.trace_file)}


def next_command(record: RunRecord, project: Project | None = None) -> str:
    """What to type next. With `project`, it works from any folder."""
    unfinished = record.outcome in (Outcome.FAILED, Outcome.BLOCKED, Outcome.CANCELLED)
    where = f" --project {shlex.quote(str(project.root))}" if project else ""
    return f"yaoki {'resume' if unfinished else 'show'} {record.run_id}{where}"


def _attempt_line(attempt: Attempt) -> str:
    result = "worked" if attempt.worked else "no progress followed"
    step = f"tier {attempt.tier} ({TIER_NAMES[Tier(attempt.tier)]})"
    return f"at {duration(attempt.at_s)}, {attempt.mode} → {step}, {result}. {attempt.evidence}"


def _withheld_line(attempt: Attempt) -> str:
    step = f"tier {attempt.tier}" if attempt.tier else "give up"
    return f"at {duration(attempt.at_s)}, {attempt.mode} → would be {step}. {attempt.evidence}"


def _record_line(record: Mapping[str, JsonValue]) -> str:
    fix = one_line(str(record.get("fix") or "no proven fix"), 300)
    tool = f"{one_line(str(record['tool']), 40)}: " if record.get("tool") else ""
    return f"{tool}{one_line(str(record.get('error')))} → {fix}"
