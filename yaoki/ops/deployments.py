"""Reading prefect.yaml."""

import heapq
from collections.abc import Container, Iterator
from datetime import datetime
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from yaoki.config.loading import explain, read_text, suggestion
from yaoki.config.project import Project
from yaoki.ops.schedules import Schedule
from yaoki.util.errors import InputError
from yaoki.util.text import one_line

_PREFIX = "yaoki.flows."
_PREFECTS_OWN_KEYS = {
    *("version", "version_type", "tags", "description", "flow_name", "triggers", "sla"),
    *("enforce_parameter_schema", "build", "push", "pull"),
}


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
    by_title: dict[str, Deployment] = {}
    for position, entry in enumerate(entries):
        if isinstance(entry, dict) and str(entry.get("entrypoint")).startswith(_PREFIX):
            try:
                deployment = _validated(entry, taken=by_title)
            except _MistakeError as mistake:
                line = _line_of(text, ["deployments", position, *mistake.keys])
                raise InputError(f"{path}, line {line}: {mistake}") from None
            by_title[deployment.title] = deployment
    return list(by_title.values())


class _MistakeError(Exception):
    def __init__(self, cause: str, *keys: int | str) -> None:
        super().__init__(cause)
        self.keys = keys


def _validated(entry: dict[object, object], *, taken: Container[str]) -> Deployment:
    """Prefect says nothing of a misspelt key or a name used twice, and a schedule is lost."""
    for key in map(str, entry):
        is_known = key in Deployment.model_fields or key in _PREFECTS_OWN_KEYS
        if not is_known and (hint := suggestion(key, Deployment.model_fields)):
            raise _MistakeError(f"unknown key {one_line(key)}.{hint}", key)
    try:
        deployment = Deployment.model_validate(_without_placeholders(entry))
    except ValidationError as error:
        problem = error.errors()[0]
        raise _MistakeError(explain(problem), *problem["loc"]) from None
    if deployment.title in taken:
        cause = f"{one_line(deployment.title)} is there twice. Give this one another `name`."
        raise _MistakeError(cause, "name")
    return deployment


def _without_placeholders(entry: dict[object, object]) -> object:
    """Only Prefect can fill in a schedule's `{{ }}`, so yaoki leaves such a schedule to it."""
    timing = ("schedule", "schedules", "paused")
    return {
        key: value
        for key, value in entry.items()
        if not (key in timing and (value == {} or "{{" in str(value)))
    }


def _line_of(text: str, keys: list[int | str]) -> int:
    node = yaml.compose(text, yaml.SafeLoader)
    assert node
    place = node
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            place, node = next((pair for pair in node.value if pair[0].value == key), (place, node))
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            place = node = node.value[key]
    return place.start_mark.line + 1
