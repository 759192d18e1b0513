"""`yaoki replay`: show what the watchdog would have done in recorded runs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from cyclopts import Parameter
from pydantic import ValidationError

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.jobs import named_job
from yaoki.config.limits import Limits
from yaoki.config.loading import explain, overlay
from yaoki.config.project import Project
from yaoki.config.settings import Job
from yaoki.runs.store.lookup import find_trace
from yaoki.traces.events import Event, Start
from yaoki.traces.files import Trace, open_trace
from yaoki.util.errors import InputError
from yaoki.util.text import counted, duration, one_line
from yaoki.watch.judge import Judge
from yaoki.watch.replay import Report, replay_events


@Parameter(name="*", group="Limits, in seconds")
@dataclass(frozen=True)
class LimitOptions:
    startup_s: float | None = None
    """Until the first sign of life."""
    model_s: float | None = None
    """For one model call."""
    compact_s: float | None = None
    """For the agent to compact its context."""
    tool_s: float | None = None
    """For one tool call that shows no sign of life."""
    tools: dict[str, float] | None = None
    """The same for a single tool, as in `--tools.Bash 600`."""
    busy_s: float | None = None
    """For one tool call, however busy its processes are."""
    wait_s: float | None = None
    """For polling something whose output does not change."""
    heartbeat_s: float | None = None
    """Between the beats of an agent that beats on a timer."""
    wake_s: float | None = None
    """Left to the network after the machine wakes."""


def replay(
    trace: Path,
    /,
    *more: Path,
    limits: LimitOptions | None = None,
    job: str | None = None,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> int:
    """Run the watchdog over recorded traces.

    A limit comes from its option, else from --job, else from the trace, else from the defaults.

    Parameters
    ----------
    trace
        One of yaoki's traces or an agent's own log, gzipped or not; or a run's id or job.
    more
        Further traces.
    job
        Use the limits, wait_on and blocked_on that this job sets in yaoki.toml.
    """
    folder = Project.at(project)
    settings = named_job(folder, job) if job is not None else Job()
    chosen = overlay(settings.limits.model_dump(exclude_unset=True), _given(limits))
    status = 0
    for given in (trace, *more):
        path = find_trace(folder, given)
        try:
            opened = open_trace(path)
            report = _replay(opened.events(), settings, chosen)
        except InputError as error:
            warn(f"yaoki: {error}")
            status = 2
            continue
        if json:
            print_json({"trace": str(path.absolute()), "format": opened.format, **asdict(report)})
        else:
            _print(opened, report)
    return status


def _given(options: LimitOptions | None) -> dict[str, Any]:
    values = asdict(options or LimitOptions())
    given = {name: value for name, value in values.items() if value is not None}
    try:
        Limits.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error.errors()[0])) from None
    return given


def _replay(events: Iterator[Event], job: Job, chosen: dict[str, Any]) -> Report:
    first = next(events, None)
    if first is None:
        return Report()
    recorded = _usable(first.limits or {}) if isinstance(first, Start) else {}
    limits = Limits.model_validate(overlay(recorded, chosen))
    judge = Judge(limits, wait_on=job.wait_on, blocked_on=job.blocked_on)
    return replay_events(chain([first], events), judge)


def _usable(recorded: dict[str, Any]) -> dict[str, Any]:
    """Drop the limits that are unknown or invalid, as with any other field of a trace."""
    try:
        Limits.model_validate(recorded)
    except ValidationError as error:
        unusable = {name for problem in error.errors() for name in problem["loc"][:1]}
        usable = Limits.model_fields.keys() - unusable
        return {name: value for name, value in recorded.items() if name in usable}
    return recorded


def _print(trace: Trace, report: Report) -> None:
    say(
        f"{trace.path} ({trace.format}): {counted(report.calls, 'call')}, "
        f"{report.failed_calls:,} failed, {counted(len(report.interventions), 'intervention')}"
    )
    findings = report.interventions + report.outages
    for finding in sorted(findings, key=lambda found: (found.call, found.at_s or 0)):
        when = "" if finding.at_s is None else f", {duration(finding.at_s)} in"
        say(f"  {finding.mode} at call {finding.call}{when}: {one_line(finding.evidence, 600)}")
