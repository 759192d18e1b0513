"""`yaoki review`: decide on what is withheld from agents."""

import os
from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from yaoki.cli.ledger_project import ledger_project
from yaoki.cli.options import HERE, JsonFlag, ProjectOption
from yaoki.cli.output import print_json, say
from yaoki.config.project import Project
from yaoki.memory.ledger.review import Withheld, WithheldStep, decide, list_withheld
from yaoki.redaction.redactor import Redactor
from yaoki.util.errors import InputError
from yaoki.util.sizes import LEDGER_LINE_BYTES
from yaoki.util.text import counted, one_line

_ANSWERS = {"a": True, "accept": True, "r": False, "reject": False}


def review(
    *ids: str,
    accept: bool = False,
    reject: bool = False,
    interactive: Annotated[bool, Parameter(name=["--interactive", "-i"])] = False,
    project: ProjectOption = HERE,
    json: JsonFlag = False,
) -> None:
    """List, accept or reject harmful steps, and ledger lines that appeared during a run.

    Parameters
    ----------
    ids
        What to decide on; by default, all lines. A step is decided only by its id.
    accept
        Let a line be recalled, or make a step its record's fix.
    reject
        Delete a line, or keep a step withheld and stop listing it.
    interactive
        Ask about each in turn.
    """
    if interactive and (ids or accept or reject or json):
        raise InputError("--interactive takes no ids, --accept, --reject or --json.")
    if accept == reject and (accept or ids):
        raise InputError("Give either --accept or --reject.")
    folder, deciding = ledger_project(project), accept or reject
    items = decide(folder, ids, accept=accept) if deciding else list_withheld(folder)
    redactor = Redactor(os.environ)
    for item in items:
        if json:
            print_json(redactor.fields(asdict(item)))
            continue
        say(_describe(item, redactor))
        if interactive and not _ask(folder, item):
            return
    if deciding and not json:
        _say_decided(items, accept=accept)
        # Lines that were passed over by id need no reminder, but a step is easily missed.
        _say_waiting([one for one in list_withheld(folder) if isinstance(one, WithheldStep)], items)
    elif not json:
        _say_waiting([] if interactive else items, items)


def _say_waiting(waiting: list[Withheld], shown: list[Withheld]) -> None:
    if steps := _count_steps(waiting):
        say(f"{counted(steps, 'step')} to decide on: `yaoki review --accept ID` or `--reject ID`.")
    if len(waiting) > steps:
        say("Decide with `yaoki review --accept [ID…]` or `yaoki review --reject [ID…]`.")
    if not waiting and not shown:
        say("Nothing is withheld.")


def _describe(item: Withheld, redactor: Redactor) -> str:
    place = f"{item.id} {item.file}:{item.line}"
    if not isinstance(item, WithheldStep):
        return f"{place} {redactor.text(item.text)}"
    # The step is shown whole: what a person accepts must be what they read.
    error, step, reason = (
        one_line(redactor.text(text), LEDGER_LINE_BYTES)
        for text in (item.error, item.text, item.reason)
    )
    return f"{place} {error}\n  step:     {step}\n  withheld: {reason}"


def _ask(project: Project, item: Withheld) -> bool:
    """Ask for a decision and apply it. Return False to stop asking."""
    while True:
        try:
            answer = input("[a]ccept, [r]eject, [s]kip or [q]uit? ").strip().lower()
        except EOFError:
            return False
        if answer in _ANSWERS:
            accept = _ANSWERS[answer]
            # An earlier answer also covers identical lines, which share an id.
            if any(one.id == item.id for one in list_withheld(project)):
                _say_decided(decide(project, [item.id], accept=accept), accept=accept)
            return True
        if answer in ("", "s", "skip", "q", "quit"):
            return not answer.startswith("q")


def _say_decided(items: list[Withheld], *, accept: bool) -> None:
    steps = _count_steps(items)
    if lines := len(items) - steps:
        say(f"{'Accepted' if accept else 'Deleted'} {counted(lines, 'line')}.")
    if steps:
        say(f"{'Accepted' if accept else 'Rejected'} {counted(steps, 'step')}.")


def _count_steps(items: list[Withheld]) -> int:
    return sum(isinstance(item, WithheldStep) for item in items)
