"""`yaoki run` and `yaoki resume`."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import JsonValue

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say
from yaoki.config.jobs import RunRequest
from yaoki.config.loading import read_text
from yaoki.config.project import Project
from yaoki.observers.finalize import settle_killed_runs
from yaoki.runs.run import Run
from yaoki.runs.run_report import as_json, as_text, next_command
from yaoki.runs.store.lookup import find_run
from yaoki.server.direct import carry_out
from yaoki.util.errors import InputError

_WORDS_AFTER_DASHES = Parameter(show=False, allow_leading_hyphen=True, json_list=False)


def run(
    job: str | None = None,
    /,
    *,
    command: Annotated[list[str] | None, _WORDS_AFTER_DASHES] = None,
    prompt: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    prompt_file: Path | None = None,
    agent: str | None = None,
    model: str | None = None,
    workspace: Path | None = None,
    check: str | None = None,
    startup_s: float | None = None,
    model_s: float | None = None,
    tool_s: float | None = None,
    run_s: float | None = None,
    limit: list[str] | None = None,
    watch_only: bool = False,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> int:
    """Run a job, or a prompt, under the watchdog.

    To supervise any program, name it last: `yaoki run --prompt TEXT -- COMMAND…`.

    Exit status: 0 for completed, recovered and skipped; 1 for other outcomes; 2 for bad input.

    Parameters
    ----------
    job
        A job in yaoki.toml. With --prompt, the prompt borrows its settings.
    prompt
        What to do.
    prompt_file
        A file that holds the prompt.
    agent
        antigravity (the default), claude, codex or command.
    model
        The agent's model.
    workspace
        The folder to work in. By default, the project's.
    check
        A command, in quotes, that exits 0 when the work is done.
    startup_s
        Seconds until the agent's first sign of life.
    model_s
        Seconds for one model call.
    tool_s
        Seconds for one tool call that shows no sign of life.
    run_s
        Seconds for the whole run.
    limit
        Any other limit, as NAME=VALUE. May be repeated.
    watch_only
        Report what would have been done, and do nothing.
    """
    folder = Project.at(project)
    if prompt is not None and prompt_file:
        raise InputError("Give --prompt or --prompt-file, not both.")
    if prompt_file:
        prompt = read_text(prompt_file)
    if command and job is None:
        agent, prompt = agent or "command", prompt or ""
    limits = {"startup_s": startup_s, "model_s": model_s, "tool_s": tool_s, "run_s": run_s}
    settings = _given(
        agent=agent,
        model=model,
        command=[*command] if command else None,
        workspace=str(workspace.absolute()) if workspace else None,
        check=check,
        watch_only=watch_only or None,
        limits=_given(**limits | dict(map(_limit, limit or []))) or None,
    )
    request = RunRequest(job=job, prompt=prompt, settings=settings)
    return _run_and_report(Run(folder, request), json=json)


def resume(which: str, /, *, project: ProjectOption = HERE, json: JsonFlag = False) -> int:
    """Carry on a run that failed, was blocked or was cancelled, without redoing finished work.

    Parameters
    ----------
    which
        A run's id, or a job's name for its last run.
    """
    folder = Project.at(project)
    settle_killed_runs(folder)
    _, earlier = find_run(folder, which)
    if earlier.outcome is None or earlier.outcome.is_success:
        state = earlier.outcome or "still running"
        raise InputError(f"Run {earlier.run_id} is {state}, so there is nothing to resume.")
    carried_on = Run(folder, RunRequest.model_validate(earlier.request))
    carried_on.record.resumed_from = earlier.run_id
    return _run_and_report(carried_on, json=json)


def _run_and_report(prepared: Run, *, json: bool) -> int:
    ended_in_order = carry_out(prepared)
    record = prepared.record
    if json:
        print_json(as_json(record, prepared.folder))
    else:
        say(f"\n{as_text(record)}\nNext: {next_command(record)}")
    status = 0 if record.outcome and record.outcome.is_success else 1
    if not ended_in_order:
        os._exit(status)  # an orderly exit would wait minutes for Prefect's threads
    return status


def _given(**options: JsonValue) -> dict[str, JsonValue]:
    return {name: value for name, value in options.items() if value is not None}


def _limit(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"--limit takes NAME=VALUE, such as nudge_s=30, and not `{setting}`.")
    return name.strip().replace("-", "_"), value
