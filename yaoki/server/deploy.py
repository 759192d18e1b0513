"""Deploying a project's prefect.yaml, with Prefect's own command."""

import contextlib
import logging
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from yaoki.config.project import Project
from yaoki.ops.deployed import last_deployed, note_deployed
from yaoki.ops.deployments import Deployment, deployments_file
from yaoki.process.child import python_module
from yaoki.util.errors import InputError
from yaoki.util.text import clip

logger = logging.getLogger(__name__)

_SKIPPED_FILE = "Skipping deployment configuration"  # Prefect says this, and exits 0
_NOISE = re.compile(r"^[\w.]+Error: |\s*An exception occurred\.$")


class Queue(NamedTuple):
    pool: str
    name: str


def deploy(project: Project, deployments: list[Deployment], env: Mapping[str, str]) -> set[Queue]:
    """Make the server's deployments those of the file. Returns their queues in process pools."""
    with get_client(sync_client=True) as client:
        for deployment in deployments:
            _make_pool(client, deployment)
            _warn_if_taken(client, project, deployment)
        _prefect_deploy(project, env)
        _retire(client, project, last_deployed(project).keys() - {d.title for d in deployments})
        note_deployed(project, deployments)
        found = [_find(client, deployment.title) for deployment in deployments]
        return {
            Queue(each.work_pool_name, each.work_queue_name or "default")
            for each in found
            if each
            and each.work_pool_name
            and client.read_work_pool(each.work_pool_name).type == ProcessWorker.type
        }


def _make_pool(client: SyncPrefectClient, deployment: Deployment) -> None:
    name = deployment.work_pool and deployment.work_pool.name
    if name and "{{" not in name:
        template = ProcessWorker.get_default_base_job_template()
        pool = WorkPoolCreate(name=name, type=ProcessWorker.type, base_job_template=template)
        with contextlib.suppress(ObjectAlreadyExists):
            client.create_work_pool(pool)


def _warn_if_taken(client: SyncPrefectClient, project: Project, deployment: Deployment) -> None:
    owner = _owner(_find(client, deployment.title))
    if deployment.active_schedules and owner and owner != project.root and owner.is_dir():
        logger.warning(
            "%s belonged to %s, which loses that schedule. To keep both, rename it here.",
            deployment.title,
            owner,
        )


def _prefect_deploy(project: Project, env: Mapping[str, str]) -> None:
    done = subprocess.run(
        [*python_module("prefect"), "--no-prompt", "deploy", "--all"],
        cwd=project.root,
        env={**env, "PWD": str(project.root), "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode or _SKIPPED_FILE in done.stdout:
        cause = done.stdout.rpartition("╯")[2].strip()  # what follows its last progress box
        if "Traceback" in cause:
            cause = _NOISE.sub("", cause.rpartition("\n    ")[2].partition("\n")[2])
        raise InputError(
            f"Prefect could not deploy {deployments_file(project)}:\n{clip(cause, 2000)}"
        )


def _retire(client: SyncPrefectClient, project: Project, titles: set[str]) -> None:
    """Prefect would go on firing an entry that has left the file."""
    for title in sorted(titles):
        if (found := _find(client, title)) and _owner(found) == project.root:
            client.delete_deployment(found.id)
            logger.info("%s has left prefect.yaml, so it is no longer deployed.", title)


def _find(client: SyncPrefectClient, title: str) -> DeploymentResponse | None:
    try:
        return client.read_deployment_by_name(title)
    except (ObjectNotFound, ValueError):
        return None


def _owner(deployment: DeploymentResponse | None) -> Path | None:
    folder = deployment and deployment.parameters.get("project")
    return Path(str(folder)).resolve() if folder else None
