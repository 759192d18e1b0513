"""Short traces for tests, written as the things that happened."""

from itertools import count

from yaoki.observers.collect_findings import read_trace
from yaoki.redaction.redactor import Redactor
from yaoki.traces.events import Intervention, Start, ToolEnd, ToolStart

START = Start(ts="2026-05-03T01:12:00+00:00", agent="claude", task="backup", session_id="s1")
NO_SPACE = "rsync: write failed: No space left on device (28)"
_IDS = count()


def begin(name, /, **args):
    return ToolStart(id=f"c{next(_IDS)}", tool=name, args=args)


def tool(name, output="done", ok=True, /, **args):
    start = begin(name, **args)
    return [start, ToolEnd(id=start.id, ok=ok, output=output)]


def works(command, output="done", ok=True):
    return tool("Bash", output, ok, command=command)


def fails(command, output):
    return works(command, output, ok=False)


def writes(path, content="x = 1"):
    return tool("Write", file_path=path, content=content)


def edits(path, old, new):
    return tool("Edit", file_path=path, old_string=old, new_string=new)


def steps_in(mode, tier=1, **fields):
    return Intervention(mode=mode, tier=tier, **fields)


def traceback(error, file="app.py", line="main()"):
    frame = f'  File "{file}", line 3, in <module>\n    {line}'
    return f"Traceback (most recent call last):\n{frame}\n{error}\n"


def missing(module):
    return traceback(f"ModuleNotFoundError: No module named '{module}'", line=f"import {module}")


def full_disk():
    backup = "rsync -a src/ dest/"
    return [*fails(backup, NO_SPACE), *works("./prune.sh --keep 3"), *works(backup, "sent")]


def events_of(*parts, start=START):
    return [start, *(each for part in parts for each in (part if type(part) is list else [part]))]


def found(*parts, start=START):
    return read_trace(events_of(*parts, start=start), Redactor({})).findings


def fixes(*parts):
    return [finding.fix for finding in found(*parts)]


def save(path, *parts, start=START):
    lines = (event.model_dump_json(exclude_none=True) for event in events_of(*parts, start=start))
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
