"""What yaoki needs to know about one kind of agent."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from yaoki.config.settings import Job
from yaoki.traces.events import Event
from yaoki.util.errors import InputError


@dataclass(frozen=True)
class Launch:
    """One process to start, in the job's workspace."""

    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the job's environment."""
    stdin: Path | None = None
    """A file to read from. Standard input is never left open."""


class Adapter(ABC):
    """One session of an agent. It may span several processes; a new session gets a new adapter.

    The session calls one method at a time, stamps `t` on the events, and redacts them.
    """

    name: ClassVar[str]
    session_id: str | None = None
    context_window: int | None = None
    """The model's window, where the adapter knows it before the first reply."""
    own_depth: int = 1
    """How many levels of the process tree are the agent itself. Deeper processes are its tools."""
    prints_events: ClassVar[bool] = True
    """Whether standard output goes to `read_line`. If not, it is recorded as plain output."""
    resumes: ClassVar[bool] = True
    """Whether a session can outlast its process."""
    reports_progress: bool = True
    """Whether it tells of its steps. If not, its processes' activity is a sign of life."""

    def __init__(self, job: Job, env: Mapping[str, str], state_dir: Path) -> None:
        self.job = job
        self.env = env
        self.state_dir = state_dir
        self.warnings: set[str] = set()
        """What `poll` could not read whole, worded for the user."""

    @classmethod
    @abstractmethod
    def check_ready(cls, job: Job, env: Mapping[str, str]) -> None:
        """Raise InputError, saying what to do, if the program or its key is missing."""

    @abstractmethod
    def start(self, prompt: str) -> Launch:
        """How to start the session."""

    @abstractmethod
    def resume(self, message: str) -> Launch | None:
        """How to carry on in a new process once the last has ended. None if the session is lost."""

    @abstractmethod
    def read_line(self, line: str) -> Iterable[Event]:
        """The events in one line of the program's standard output."""

    def poll(self) -> Iterable[Event]:
        """New events from anywhere but standard output. Also called once after the process ends."""
        return ()

    def offer_nudge(self, message: str) -> bool:
        """Leave a nudge for the living process. False if it has to be stopped and resumed."""
        return False

    def nudge_taken(self) -> bool:
        return False


def find_program(program: str, job: Job, env: Mapping[str, str], *, mend: str) -> str:
    """The program's absolute path. One with a slash in its name is sought from the workspace."""
    located = str(job.workspace / Path(program).expanduser()) if "/" in program else program
    if not (path := shutil.which(located, path=env.get("PATH"))):
        raise InputError(f"The program `{program}` was not found, or is not executable. {mend}")
    if fault := _script_fault(Path(path)):
        raise InputError(f"{path}, line 1: {fault}")
    return path


def _script_fault(path: Path) -> str | None:
    """Why the system would refuse to start it. Its own word for that is "No such file"."""
    try:
        with path.open("rb") as file:
            head = file.read(256)
    except OSError:
        return None  # a program may be run without being readable
    if not head.startswith(b"#!"):
        return None if b"\0" in head else "a script must begin with a line such as #!/bin/sh."
    line = head[2:].partition(b"\n")[0]
    if line.endswith(b"\r"):
        return "it has Windows line ends. Save it with LF."
    interpreter = Path(os.fsdecode(next(iter(line.split()), b"")))
    if interpreter.is_absolute() and not interpreter.exists():
        return f"its interpreter {interpreter} was not found."
    return None
