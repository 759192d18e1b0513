"""What agents have in common that the user installs, and that resume a session by its id."""

import shlex
import uuid
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from yaoki.agents.adapter import Adapter, Launch, find_program
from yaoki.config.settings import Job
from yaoki.process.child import python_module
from yaoki.traces.events import Alive, Event
from yaoki.traces.lines import json_object
from yaoki.traces.readers.node import Node
from yaoki.util.files import write_atomically
from yaoki.watch.rules.stages import HARD_MODEL_FACTOR

_MARGIN_S = 60
_LONGEST_TIMER_MS = 2**31 - 1  # a longer JavaScript timer fires at once


class InstalledAgent(Adapter):
    """The program's own timeouts are set later than the watchdog's, which would else be blind."""

    package: ClassVar[str]
    """Where npm has it."""

    def __init__(self, job: Job, env: Mapping[str, str], state_dir: Path) -> None:
        super().__init__(job, env, state_dir)
        self._id_prefix = f"{uuid.uuid4().hex[:6]}-"
        self._came_up = False

    @classmethod
    def check_ready(cls, job: Job, env: Mapping[str, str]) -> None:
        cls._command(job, env)

    def start(self, prompt: str) -> Launch:
        return self._with_prompt(self._launch(resuming=False), prompt)

    def resume(self, message: str) -> Launch | None:
        """A process that was given an unknown session exits without ever coming up."""
        if not (self._came_up and self.session_id):
            return None
        return self._with_prompt(self._launch(resuming=True), message)

    def read_line(self, line: str) -> Iterator[Event]:
        for event in self._read(Node(json_object(line))):
            self._came_up |= isinstance(event, Alive) and event.sign == "started"
            yield event

    @abstractmethod
    def _launch(self, *, resuming: bool) -> Launch:
        """The process that takes its prompt from standard input."""

    @abstractmethod
    def _read(self, row: Node) -> Iterator[Event]:
        """The events in one row of standard output."""

    @classmethod
    def _command(cls, job: Job, env: Mapping[str, str]) -> list[str]:
        program, *arguments = job.command or [cls.name]
        mend = f"Install it with `npm install -g {cls.package}`, or give its path as `command`."
        return [find_program(program, job, env, mend=mend), *arguments]

    def _with_prompt(self, launch: Launch, prompt: str) -> Launch:
        self._came_up = False
        prompt_file = self.state_dir / "prompt.txt"
        write_atomically(prompt_file, prompt)
        return replace(launch, stdin=prompt_file)

    @property
    def _hint_hook(self) -> dict[str, str | int]:
        argv = [*python_module("yaoki.agents.hint_hook"), str(self.state_dir)]
        return {"type": "command", "command": shlex.join(argv), "timeout": 30}

    @property
    def _ledgers(self) -> list[str]:
        return [path for name in ("YAOKI_LEDGER", "YAOKI_ARCHIVE") if (path := self.env.get(name))]

    @property
    def _model_timeout_ms(self) -> int:
        limits = self.job.limits
        return _later_than(max(HARD_MODEL_FACTOR * limits.model_s, limits.compact_s))

    @property
    def _tool_timeout_ms(self) -> int:
        limits = self.job.limits
        return _later_than(max(limits.busy_s, limits.tool_s, *limits.tools.values()))


def _later_than(seconds: float) -> int:
    return min(round((seconds + _MARGIN_S) * 1000), _LONGEST_TIMER_MS)
