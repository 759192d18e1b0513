"""Write the files of a new project."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import jinja2

from yaoki.config.loading import read_text
from yaoki.config.project import Project
from yaoki.ops.deployments import deployments_file

_NOT_IN_A_NAME = re.compile(r"[/%&><]")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("yaoki.ops"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
# A JSON string is a string in TOML and in YAML too.
_TEMPLATES.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)


def scaffold(project: Project) -> Iterator[tuple[Path, str]]:
    """Write the missing files. Yield each path with `written`, `added to` or `kept`."""
    zone = getattr(project.zone, "key", None) or "UTC"
    settings = _TEMPLATES.get_template("yaoki.toml.j2").render(zone=zone)
    jobs = project.settings.jobs if project.settings_file.exists() else _jobs_in(settings)
    folder = deployment_name(project.root.name)
    schedules = _TEMPLATES.get_template("prefect.yaml.j2").render(
        zone=zone, folder=folder, jobs={job: f"{folder}-{deployment_name(job)}" for job in jobs}
    )
    yield _create(project.settings_file, settings)
    yield _create(deployments_file(project), schedules)
    yield _create(project.ledger_file, "")
    yield _add_union_merge(project)


def _jobs_in(settings: str) -> list[str]:
    return list(tomllib.loads(settings)["jobs"])


def deployment_name(text: str) -> str:
    """Replace the characters that Prefect refuses in a name."""
    return _NOT_IN_A_NAME.sub("-", text)


def _create(path: Path, text: str) -> tuple[Path, str]:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return path, "kept"
    return path, "written"


def _add_union_merge(project: Project) -> tuple[Path, str]:
    """Set git's union merge for the ledger, so that branches that each add records merge."""
    path = project.root / ".gitattributes"
    before = read_text(path) if path.exists() else ""
    named = {words[0].lstrip("/") for words in map(str.split, before.splitlines()) if words[1:]}
    ledgers = [project.ledger_file.name, project.archive_file.name]
    if not (lines := [f"{name} merge=union\n" for name in ledgers if name not in named]):
        return path, "kept"
    with path.open("a", encoding="utf-8") as file:
        file.writelines(["\n" if before and not before.endswith("\n") else "", *lines])
    return path, "added to" if before else "written"
