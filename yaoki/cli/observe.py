"""`yaoki observe`."""

from pathlib import Path

from yaoki import api
from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say, warn
from yaoki.config.project import Project
from yaoki.memory.ledger.record import Record
from yaoki.runs.store.lookup import find_trace
from yaoki.util.errors import InputError
from yaoki.util.text import counted


def observe(
    traces: list[Path],
    /,
    *,
    dry_run: bool = False,
    local_only: bool = False,
    task: str | None = None,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> int:
    """Draw failure records from recorded traces, and add the new ones to the ledger.

    Parameters
    ----------
    traces
        Files in any format that `yaoki replay` reads, or runs by id or job.
    dry_run
        Show the records, and write nothing.
    local_only
        Use the rules alone, even with GEMINI_API_KEY set.
    task
        The records' task, in place of the one that the trace names.
    """
    place = Project.at(project)
    status = 0
    for given in traces:
        path = find_trace(place, given)
        try:
            records = api.observe(
                path, dry_run=dry_run, local_only=local_only, task=task, project=project
            )
        except InputError as error:
            warn(f"yaoki: {error}")
            status = 2
            continue
        for record in records:
            if json:
                print_json(record.as_json())
            else:
                _show(record)
        warn(f"{path}: {counted(len(records), 'new record')}{', not written' if dry_run else ''}.")
    return status


def _show(record: Record) -> None:
    say(f"{record.id}  {record.tool}: {record.error}")
    withheld = record.withheld and f"Not taught, because {record.withheld}: {record.withheld_fix}"
    say(f"{' ' * len(record.id)}  {record.fix or withheld or 'No fix was proven.'}")
