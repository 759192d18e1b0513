"""Reading prefect.yaml."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from yaoki.config import explain, read_text
from yaoki.errors import InputError
from yaoki.ops.schedules import Schedule
from yaoki.project import Project
from yaoki.text import one_line

_PREFIX = "yaoki.flows."


class WorkPool(BaseModel):
    name: str | None = None


class Deployment(BaseModel):
    """The part of an entry that concerns yaoki. Prefect reads the rest."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str | None = None
    entrypoint: str | None = None
    parameters: dict[str, JsonValue] | None = None
    work_pool: WorkPool | None = None
    schedule: Schedule | None = None
    schedules: list[Schedule] | None = None
    paused: bool | None = None
    concurrency_limit: JsonValue = None

    @property
    def flow(self) -> str | None:
        """`agent-run`, `monthly` or `digest`. None for a flow that is not yaoki's."""
        entrypoint = self.entrypoint or ""
        function = entrypoint.replace(":", ".").rpartition(".")[2]
        return function.replace("_", "-") if entrypoint.startswith(_PREFIX) else None

    @property
    def title(self) -> str:
        return f"{self.flow}/{self.name}"

    @property
    def active_schedules(self) -> list[Schedule]:
        given = filter(None, [self.schedule, *(self.schedules or [])])
        return [] if self.paused else [each for each in given if each.active is not False]

    def job(self, schedule: Schedule | None = None) -> str | None:
        """The job that it runs as it stands. With a prompt as well, the run is an ad hoc one."""
        given = (self.parameters or {}) | (schedule.parameters if schedule else {})
        return str(given["job"]) if given.get("job") and not given.get("prompt") else None

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        return heapq.merge(*(each.times_after(moment) for each in self.active_schedules))


def deployments_file(project: Project) -> Path:
    return project.root / "prefect.yaml"


def read_deployments(project: Project) -> list[Deployment]:
    """yaoki's deployments in the project's prefect.yaml; none if there is no such file."""
    path = deployments_file(project)
    if not path.exists():
        return []
    text = read_text(path)
    try:
        document = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        cause = one_line(str(getattr(error, "problem", error)))
        raise InputError(f"{path}{where}: this is not valid YAML: {cause}.") from None
    entries = (document.get("deployments") or []) if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise InputError(f"{path} needs a list under `deployments:`. `yaoki init` writes one.")
    return [
        _validated(path, text, entries, at) for at, each in enumerate(entries) if _is_ours(each)
    ]


def _is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and str(entry.get("entrypoint")).startswith(_PREFIX)


def _validated(path: Path, text: str, entries: list[object], position: int) -> Deployment:
    try:
        return Deployment.model_validate(_without_placeholders(entries[position]))
    except ValidationError as error:
        problem = error.errors()[0]
        line = _line_of(text, ["deployments", position, *problem["loc"]])
        raise InputError(f"{path}, line {line}: {explain(problem)}") from None


def _without_placeholders(entry: object) -> object:
    """Only Prefect can fill in a schedule's `{{ }}`, so yaoki leaves such a schedule to it."""
    assert isinstance(entry, dict)
    timing = ("schedule", "schedules", "paused")
    return {
        key: value
        for key, value in entry.items()
        if not (key in timing and (value == {} or "{{" in str(value)))
    }


def _line_of(text: str, keys: list[int | str]) -> int:
    node = yaml.compose(text, yaml.SafeLoader)
    assert node
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            node = next((value for name, value in node.value if name.value == key), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
    return node.start_mark.line + 1
