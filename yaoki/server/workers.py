"""A project's deployments, and a worker for each of their queues."""

import contextlib
from collections.abc import Mapping

from slugify import slugify

from yaoki.config.project import Project
from yaoki.ops.deployments import Deployment, deployments_file, read_deployments
from yaoki.ops.run_monitor import end_runs_of
from yaoki.process.child import python_module
from yaoki.server.daemon import KeptRunning
from yaoki.server.deploy import Queue, deploy


class Workers:
    def __init__(
        self, project: Project, env: Mapping[str, str], stack: contextlib.ExitStack
    ) -> None:
        self._project, self._env, self._stack = project, env, stack
        self._by_queue: dict[Queue, KeptRunning] = {}
        self._file_seen: int | None = None

    def deploy_if_changed(self) -> list[Deployment] | None:
        """A file that Prefect refuses is not tried again until it changes."""
        changed = deployments_file(self._project).stat().st_mtime_ns
        if changed == self._file_seen:
            return None
        self._file_seen = changed
        deployments = read_deployments(self._project)
        for queue in deploy(self._project, deployments, self._env) - self._by_queue.keys():
            self._by_queue[queue] = self._stack.enter_context(self._start(queue))
        return deployments

    def revive(self) -> None:
        for worker in self._by_queue.values():
            worker.revive()

    def end_their_runs(self) -> None:
        pids = {pid for worker in self._by_queue.values() for pid in worker.descendants()}
        end_runs_of(pids, "`yaoki up` was stopped.")

    def _start(self, queue: Queue) -> KeptRunning:
        argv = [*python_module("yaoki.server.worker_main"), "--no-prompt", "worker", "start"]
        argv += ["--type=process", f"--pool={queue.pool}", f"--work-queue={queue.name}"]
        log_file = self._project.state / f"worker-{slugify(' '.join(queue))}.log"
        return KeptRunning("The worker", argv, env=self._env, log_file=log_file)
