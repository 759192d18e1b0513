"""One session of an agent. The flow owns it, the agent task reads it, the watchdog steers it."""

import queue
from datetime import UTC, datetime
from typing import Self

from yaoki.agents.adapter import Adapter, Launch
from yaoki.agents.registry import AGENTS
from yaoki.config.settings import Job
from yaoki.memory.recall.hints import LESSONS_FILE
from yaoki.process.child import KeptProcess
from yaoki.process.tail import FileTail
from yaoki.runs import handover
from yaoki.runs.run import Run
from yaoki.runs.stream import AgentStream
from yaoki.traces.events import Start

_READER_EXIT_S = 15


class Session:
    """`opening` is the lessons and the task; `note` is what this session is told besides."""

    def __init__(self, run: Run, job: Job, opening: str, note: str = "") -> None:
        self.job = job
        self._run = run
        self._opening = opening
        self._note = note
        state_dir = run.folder.state_dir
        self._env = run.env | {
            "STATE_DIR": str(state_dir),
            "PWD": str(job.workspace),
            "YAOKI_LEDGER": str(run.project.ledger_file),
            "YAOKI_ARCHIVE": str(run.project.archive_file),
        }
        lessons = state_dir / LESSONS_FILE
        self._lessons = FileTail(lessons, offset=lessons.stat().st_size if lessons.exists() else 0)
        self._to_read: queue.SimpleQueue[AgentStream | None] = queue.SimpleQueue()
        self._stream: AgentStream | None = None
        self.adapter: Adapter = self._new_adapter()

    def __enter__(self) -> Self:
        self.start_afresh()
        return self

    def __exit__(self, *_: object) -> None:
        self._to_read.put(None)
        self.stop()

    def follow(self) -> None:
        """Record each of the session's processes in turn, until the session is closed."""
        while stream := self._to_read.get():
            stream.follow()

    @property
    def is_running(self) -> bool:
        return self._stream is not None and self.exit_code is None

    @property
    def exit_code(self) -> int | None:
        return self._stream.process.exit_code if self._stream else None

    @property
    def spoke(self) -> bool:
        """Whether its latest process gave any sign of life."""
        return self._stream is not None and self._stream.spoke

    def stop(self) -> None:
        """End the current process and all that it started."""
        if stream := self._stream:
            stream.stop()
            if stream.finished.wait(_READER_EXIT_S):
                stream.process.close()
            self._stream = None

    def resume(self, message: str) -> bool:
        """Carry on in a new process, once the last is stopped. False if the session is lost."""
        launch = self.adapter.resume(message)
        if launch:
            self._launch(launch)
        return launch is not None

    def start_afresh(self, note: str = "") -> None:
        prompt = handover.to_new_session(self._opening, self._note, note)
        self.adapter = self._new_adapter()
        launch = self.adapter.start(prompt)
        start = Start(
            ts=datetime.now(UTC).isoformat(timespec="milliseconds"),
            agent=self.job.agent,
            task=self._run.record.task,
            prompt=prompt,
            session_id=self.adapter.session_id,
            context_window=self.job.context_window or self.adapter.context_window,
            limits=self.job.limits.model_dump(),
        )
        self._run.recorder.record(start)
        self._launch(launch)

    def _new_adapter(self) -> Adapter:
        self._run.folder.state_dir.mkdir(exist_ok=True)
        return AGENTS[self.job.agent](self.job, self._env, self._run.folder.state_dir)

    def _launch(self, launch: Launch) -> None:
        process = KeptProcess(
            launch.argv,
            cwd=self.job.workspace,
            env=self._env | launch.env,
            stdin=launch.stdin,
            owner=self._run.record.run_id,
        )
        self._stream = AgentStream(self._run, self.adapter, process, self._lessons)
        self._to_read.put(self._stream)
