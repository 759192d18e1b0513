"""`yaoki recall`: the lessons that a run would get, or the records of an error."""

import sys
from typing import Annotated

from cyclopts import Parameter, validators

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.project import Project
from yaoki.memory.ledger.line_file import LineFile
from yaoki.memory.ledger.record import Record
from yaoki.memory.recall.lessons import lesson_line
from yaoki.memory.recall.search import lessons_for, records_of_error
from yaoki.memory.recall.words import fold, keywords, mentions
from yaoki.util.errors import InputError
from yaoki.util.sizes import TOOL_OUTPUT_CHARS, TRACE_LINE_BYTES
from yaoki.util.text import clip, one_line


def recall(
    *text: str,
    error: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 8,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> None:
    """Show the lessons for a task, or the records of an error.

    For a task or words, these are the lessons that a run would get. Those that match come first.

    Parameters
    ----------
    text
        A job's name, a task, or words.
    error
        A failing call's output; `-` reads standard input.
    limit
        The most records to show.
    """
    if bool(text) == (error is not None):
        raise InputError("Give either a task or words, or --error with a failing call's output.")
    if error is None:
        records = _for_task(Project.at(project), " ".join(text), limit)
    else:
        records = records_of_error(Project.at(project), _output(error))[:limit]
    for record in records:
        if json:
            print_json(record.as_json())
        else:
            say(f"{record.id} {lesson_line(record)}")
    if error is None and limit and not json:
        _warn_unless_matched(" ".join(text), records)


def _warn_unless_matched(text: str, records: list[Record]) -> None:
    shown = fold("\n".join(" ".join([r.task, r.tool, r.error, r.fix, *r.tags]) for r in records))
    older = "`yaoki recall --error` also finds older records."
    if not records:
        warn(f"The ledger has no lesson from the last 90 days. {older}")
    elif not any(mentions(shown, word) for word in keywords(text)):
        warn(f"None of these mentions that, but a run would get them all the same. {older}")


def _for_task(project: Project, text: str, limit: int) -> list[Record]:
    # Loading the settings takes as long as reading 50,000 records, so look for the name first.
    may_be_job = text.encode(errors="replace") in LineFile.read(project.settings_file).content
    if may_be_job and text in project.settings.jobs:
        from yaoki.config.loading import read_text

        job = project.settings.jobs[text]
        prompt = (
            read_text(project.root / job.prompt_file.expanduser())
            if job.prompt_file
            else job.prompt
        )
        return lessons_for(project, task=job.task, prompt=prompt, tags=job.tags, limit=limit)
    return lessons_for(project, task=one_line(text, 60), prompt=text, limit=limit)


def _output(argument: str) -> str:
    if argument == "-":
        piped = sys.stdin.buffer.read(TRACE_LINE_BYTES + 1)
        if len(piped) > TRACE_LINE_BYTES:
            raise InputError("The output is over the limit of 16 MiB. Pass its end, with `tail`.")
        argument = piped.decode("utf-8-sig", errors="replace")
    return clip(argument, TOOL_OUTPUT_CHARS)
