"""Describe a run for a person: the same facts in the terminal, an alert and the UI."""

import shlex
from dataclasses import dataclass

from pydantic import JsonValue

from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.runs.result import RunResult
from yaoki.runs.store.record import Action, Attempt, Outage, Outcome, RunFacts, RunFolder, RunRecord
from yaoki.util.text import duration, one_line
from yaoki.watch.ladder import TIER_NAMES, Tier

_ACTIONS: dict[Action | None, str] = {
    "nudged": "the running agent was nudged",
    "resumed": "the session was resumed",
    "restarted": "the agent was started again",
    "fallback": "the fallback was started",
}


@dataclass(frozen=True)
class Section:
    heading: str
    lines: list[str]
    if_empty: str = ""
    """What the full report says in place of no lines."""


def headline(record: RunFacts) -> str:
    if record.outcome is None:
        return f"{record.task}: running"
    took = f" after {duration(record.awake_s)}" if record.awake_s else ""
    return f"{record.task}: {record.outcome}{took}. {one_line(record.reason, 600)}"


def sections(record: RunResult) -> list[Section]:
    check = {None: [], True: ["Passed."], False: ["Not passed."]}[record.verified]
    if record.verified is False:
        check += record.check_output.splitlines()[-10:]
    harmful = [_harmful_line(written) for written in record.recorded if written.withheld]
    return [
        Section("Harmful steps that the agent took", harmful),
        Section("Lessons given", [_record_line(lesson) for lesson in record.injected], "None."),
        Section(
            "Interventions", [_attempt_line(attempt) for attempt in record.interventions], "None."
        ),
        Section("Waits", [_wait_line(outage) for outage in record.waits]),
        Section("Withheld (watch-only)", [_withheld_line(step) for step in record.withheld]),
        Section("Check", check, "The job has none."),
        Section(
            "The agent's last message", [one_line(record.result, 600)] if record.result else []
        ),
        Section("Records written", [_record_line(written) for written in record.recorded], "None."),
        Section(
            "Tokens", [f"{record.tokens:,} input tokens"] if record.tokens else [], "Not reported."
        ),
        Section("Notes", record.notes),
    ]


def as_text(record: RunResult) -> str:
    lines = [headline(record)]
    for section in sections(record):
        if section.lines:
            lines += [f"{section.heading}:", *(f"  {line}" for line in section.lines)]
    return "\n".join(lines)


def as_json(record: RunRecord, folder: RunFolder) -> dict[str, JsonValue]:
    return RunResult.of(record, folder).as_json()


def next_command(record: RunFacts, project: Project | None = None) -> str:
    """Return what to type next. With `project`, it works from any folder."""
    unfinished = record.outcome in (Outcome.FAILED, Outcome.BLOCKED, Outcome.CANCELLED)
    where = f" --project {shlex.quote(str(project.root))}" if project else ""
    return f"yaoki {'resume' if unfinished else 'show'} {record.run_id}{where}"


def _attempt_line(attempt: Attempt) -> str:
    result = "worked" if attempt.worked else "no progress followed"
    done = _ACTIONS.get(attempt.action, "")
    name = TIER_NAMES[Tier(attempt.tier)]
    how = (done or name) if attempt.tier == Tier.NUDGE else f"{name}; {done}".removesuffix("; ")
    step = f"tier {attempt.tier} ({how})"
    return f"at {duration(attempt.at_s)}, {attempt.mode} → {step}, {result}. {attempt.evidence}"


def _withheld_line(attempt: Attempt) -> str:
    step = f"tier {attempt.tier}" if attempt.tier else "give up"
    return f"at {duration(attempt.at_s)}, {attempt.mode} → would be {step}. {attempt.evidence}"


def _wait_line(outage: Outage) -> str:
    waited = [f"waited {duration(outage.waited_s)}"] if outage.waited_s else []
    done = [_ACTIONS[outage.action]] if outage.action else []
    return f"at {duration(outage.at_s)}, {', then '.join(waited + done)}. {outage.evidence}"


def _record_line(record: Record) -> str:
    tool = f"{one_line(record.tool, 40)}: " if record.tool else ""
    return f"{tool}{one_line(record.error)} → {one_line(record.fix, 300) or 'no proven fix'}"


def _harmful_line(record: Record) -> str:
    step = f"{one_line(record.withheld_fix or '', 300)} ({record.withheld})"
    return f"{step}. To teach it to later runs: yaoki review --accept {record.id}"
