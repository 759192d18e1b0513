"""Codex, as `codex exec`."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from yaoki.agents.adapter import Launch
from yaoki.agents.codex_config import CodexConfig
from yaoki.agents.installed import InstalledAgent
from yaoki.config.settings import Job
from yaoki.process.tail import FileTail
from yaoki.traces.events import Alive, ApiError, Compaction, Event, Model, ToolEnd, ToolStart
from yaoki.traces.lines import json_object
from yaoki.traces.readers.codex_exec import CodexExec
from yaoki.traces.readers.codex_rollout import CodexRollout
from yaoki.traces.readers.node import Node
from yaoki.util.errors import InputError

_WORK = Model | ToolStart | ToolEnd | Compaction
_LOG_LAG_S = 1.0
_PROMPT_CHARS = 1_000_000  # Codex refuses 2**20, and the lessons need room


class Codex(InstalledAgent):
    """Its work is read from its session file, which has the tokens and failures its stream lacks.

    Errors and the result come from the stream, and so does the work if there is no such file.
    """

    name = "codex"
    package = "@openai/codex"
    own_depth = 2  # npm's launcher, then the program

    def __init__(self, job: Job, env: Mapping[str, str], state_dir: Path) -> None:
        super().__init__(job, env, state_dir)
        self._home = Path(env.get("CODEX_HOME") or Path(env.get("HOME", ""), ".codex"))
        self._stream = CodexExec(self._id_prefix)
        self._rollout = CodexRollout(self._id_prefix)
        self._file: FileTail | None = None
        self._stream_gave_work = False
        self._logged_error: ApiError | None = None

    @classmethod
    def check_ready(cls, job: Job, env: Mapping[str, str]) -> None:
        super().check_ready(job, env)
        if len(job.prompt) > _PROMPT_CHARS:
            raise InputError(
                f"The prompt is over the {_PROMPT_CHARS:,} characters that Codex can take. "
                "Put the bulk in a file, and name that file in the prompt."
            )

    def poll(self) -> Iterator[Event]:
        if self._came_up and self.session_id and not (self._file or self._stream_gave_work):
            found = self._home.glob(f"sessions/*/*/*/rollout-*{self.session_id}.jsonl")
            self._file = next(map(FileTail, found), None)
        for line in self._file.new_lines() if self._file else ():
            for event in self._rollout.read(Node(json_object(line))):
                if isinstance(event, _WORK):
                    yield event
                elif isinstance(event, Alive) and event.sign == "stream":
                    yield Alive(sign="log")
                elif isinstance(event, ApiError) and not event.will_retry:
                    self._logged_error = event
        self.warnings |= self._file.warnings if self._file else set()

    def _read(self, row: Node) -> Iterator[Event]:
        yield from self.poll()
        for event in self._stream.read(row):
            if isinstance(event, ApiError) and not event.will_retry:
                yield from self._with_error_code(event)
            elif not isinstance(event, _WORK):
                if event.type == "end":
                    yield from self._rollout.finish()
                yield event
            elif not self._file:
                self._stream_gave_work = True
                yield event
        self.session_id = self._stream.session_id or self.session_id

    def _with_error_code(self, error: ApiError) -> Iterator[Event]:
        """Prefer the session file's copy of a fatal error, which has its code and status."""
        deadline = time.monotonic() + _LOG_LAG_S
        while self._file and not self._logged_error and time.monotonic() < deadline:
            time.sleep(0.02)
            yield from self.poll()
        logged, self._logged_error = self._logged_error, None
        yield logged if logged and logged.message == error.message else error

    def _launch(self, *, resuming: bool) -> Launch:
        config = CodexConfig(self._home, self.env)
        config.connect(idle_timeout_ms=self._model_timeout_ms)
        config.permit(self.job, read_only=self._ledgers)
        config.add_hook(self._hint_hook)
        for name, server in self.job.mcp_servers.items():
            config.add_mcp_server(name, server, timeout_ms=self._tool_timeout_ms)
        argv = [*self._command(self.job, self.env), "exec", "--json", "--skip-git-repo-check"]
        argv += config.arguments
        if self.job.model:
            argv += [f"--model={self.job.model}"]
        if resuming:
            argv += ["resume", str(self.session_id)]
        return Launch([*argv, "-"], config.env)
