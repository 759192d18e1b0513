"""What `yaoki up` last deployed, and since when each schedule has been in force."""

from datetime import UTC, datetime

from pydantic import BaseModel, TypeAdapter, ValidationError

from yaoki.config.project import Project
from yaoki.ops.deployments import Deployment, deployments_file
from yaoki.util.files import write_atomically


class Deployed(BaseModel):
    schedules: str
    since: datetime
    """When these schedules were first deployed. No run was due before."""


_DEPLOYED = TypeAdapter(dict[str, Deployed])


def last_deployed(project: Project) -> dict[str, Deployed]:
    try:
        return _DEPLOYED.validate_json((project.state / "deployed.json").read_bytes())
    except (OSError, ValidationError):
        return {}


def note_deployed(project: Project, deployments: list[Deployment]) -> None:
    now = datetime.now(UTC)
    noted = {
        each.title: Deployed(schedules=_timing(each), since=_deployed_at(project, each) or now)
        for each in deployments
    }
    write_atomically(project.state / "deployed.json", _DEPLOYED.dump_json(noted, indent=2))


def in_force_since(project: Project, deployment: Deployment) -> datetime:
    written = datetime.fromtimestamp(deployments_file(project).stat().st_mtime, UTC)
    return _deployed_at(project, deployment) or written


def _deployed_at(project: Project, deployment: Deployment) -> datetime | None:
    noted = last_deployed(project).get(deployment.title)
    return noted.since if noted and noted.schedules == _timing(deployment) else None


def _timing(deployment: Deployment) -> str:
    return " ".join(
        each.model_dump_json(exclude_defaults=True) for each in deployment.active_schedules
    )
