"""A scratch project whose one job talks to a scripted model and alerts a scratch inbox."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from yaoki.config.project import Project
from yaoki.drill import command_agent, work
from yaoki.drill.environment import scripted_environment
from yaoki.drill.inbox import Inbox
from yaoki.drill.model import ScriptedModel
from yaoki.drill.processes import kill_leftovers
from yaoki.drill.script import Script
from yaoki.process.child import python_module
from yaoki.runs.store.record import RunFolder, RunRecord
from yaoki.traces.events import Event
from yaoki.traces.files import open_trace
from yaoki.util.errors import InputError

StartRun = Callable[[Project, str], RunRecord]
"""Runs a project's job through the real flow. Only the command line may import that."""

FALLBACK_MODEL = "scripted-fallback"
_LIMITS = {"startup_s": 120, "model_s": 60, "tool_s": 60, "run_s": 300, "poll_s": 0.25}


@dataclass(frozen=True)
class Scene:
    project: Project
    workspace: Path
    home: Path
    """The agent's HOME, by which its processes are known."""
    model: ScriptedModel
    inbox: Inbox

    def write_job(self, agent: str, settings: Mapping[str, object]) -> None:
        """`settings` may use dotted keys, such as `limits.model_s`."""
        job: dict[str, object] = {
            "agent": agent,
            "prompt": work.PROMPT,
            "workspace": str(self.workspace),
            "check": work.CHECK,
            "env_file": ".env",
            **_models(agent),
            **{f"limits.{name}": limit for name, limit in _LIMITS.items()},
            **settings,
        }
        notify = _assignments({"notify": [self.inbox.apprise_url]})
        text = f"{notify}\n[jobs.{work.JOB}]\n{_assignments(job)}"
        self.project.settings_file.write_text(text, encoding="utf-8")

    def trace_of(self, record: RunRecord) -> Path:
        return RunFolder.of(self.project, record.run_id).trace_file

    def events_of(self, record: RunRecord) -> list[Event]:
        try:
            return list(open_trace(self.trace_of(record)).events())
        except InputError:  # the run ended before its agent started, and its record says why
            return []


@contextmanager
def set_scene(folder: Path, script: Script) -> Iterator[Scene]:
    """Its run state goes where YAOKI_HOME says, so use it within `isolated`."""
    root, home = folder / "project", folder / "home"
    root.mkdir(parents=True)
    with ScriptedModel(script) as model, Inbox() as inbox:
        variables = _assignments(scripted_environment(model.url, home))
        (root / ".env").write_text(variables, encoding="utf-8")
        try:
            yield Scene(Project.at(root), folder / "workspace", home, model, inbox)
        finally:
            kill_leftovers(home)


def _models(agent: str) -> dict[str, object]:
    if agent != "command":
        return {"fallback.model": FALLBACK_MODEL}
    program = python_module(command_agent.__name__)
    return {"command": [*program, "scripted"], "fallback.command": [*program, FALLBACK_MODEL]}


def _assignments(values: Mapping[str, object]) -> str:
    """JSON's strings, numbers and lists are also valid in TOML and in an env file."""
    return "".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items()
    )
