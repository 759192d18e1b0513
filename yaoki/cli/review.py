"""`yaoki review`: lines that appeared in the ledger during a run."""

from dataclasses import asdict

from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say
from yaoki.config.project import Project
from yaoki.memory.ledger.review import settle, withheld_lines
from yaoki.util.errors import InputError
from yaoki.util.text import counted


def review(
    *ids: str,
    accept: bool = False,
    reject: bool = False,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> None:
    """List, accept or reject the ledger lines that are withheld from recall.

    Parameters
    ----------
    ids
        The lines to decide on; by default, all of them.
    accept
        Let them be recalled.
    reject
        Delete them from the file.
    """
    if accept == reject and (accept or ids):
        raise InputError("Give either --accept or --reject.")
    folder, deciding = Project.at(project), accept or reject
    lines = settle(folder, ids, accept=accept) if deciding else withheld_lines(folder)
    for line in lines:
        if json:
            print_json(asdict(line))
        else:
            say(f"{line.id} {line.file}:{line.line} {line.text}")
    if json:
        return
    if not lines:
        say("Nothing is withheld.")
    elif deciding:
        say(f"{'Accepted' if accept else 'Deleted'} {counted(len(lines), 'line')}.")
    else:
        say("Decide with `yaoki review --accept [ID…]` or `yaoki review --reject [ID…]`.")
