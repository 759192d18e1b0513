"""Alerts through Apprise: at most one of a kind in ten minutes, across runs and processes."""

import time
from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING

from filelock import FileLock

from yaoki.config.jobs import expand
from yaoki.config.project import Project
from yaoki.util.errors import InputError

if TYPE_CHECKING:
    import apprise

QUIET_S = 600


class AlertKind(StrEnum):
    ROTATED = "rotated"
    FAILED = "failed"
    BLOCKED = "blocked"


class Delivery(StrEnum):
    SENT = "sent"
    HELD = "held back, as one of its kind went out in the last 10 minutes"
    NOWHERE = "not sent, as yaoki.toml has no `notify`"
    FAILED = "not delivered; `yaoki doctor` can test the alert service"


def alert_urls(project: Project, env: Mapping[str, str]) -> list[str]:
    where = f"`notify` in {project.settings_file}"
    return [expand(url, env, where=where) for url in project.settings.notify]


def alert_service(project: Project, env: Mapping[str, str]) -> "apprise.Apprise":
    import apprise  # most runs alert nobody, and it takes a while to load its services

    service = apprise.Apprise()
    for number, url in enumerate(alert_urls(project, env), 1):
        if not service.add(url):
            raise InputError(
                f"Entry {number} of `notify` in {project.settings_file} is not an Apprise URL. "
                "Pushover's is pover://USER_KEY@APP_TOKEN."
            )
    return service


def send(project: Project, env: Mapping[str, str], title: str, body: str) -> bool:
    """Send now, whatever went before. Services that show HTML get it escaped."""
    service = alert_service(project, env)
    return bool(service.notify(body=body, title=title, body_format="text"))


def alert(
    project: Project, env: Mapping[str, str], kind: AlertKind, title: str, body: str
) -> Delivery:
    if not project.settings.notify:
        return Delivery.NOWHERE
    last_sent = project.state / f"alert-{kind}"
    try:
        with FileLock(project.state / "alerts.lock"):
            # abs(): a clock that was set back must not silence alerts until it catches up.
            if last_sent.exists() and abs(time.time() - last_sent.stat().st_mtime) < QUIET_S:
                return Delivery.HELD
            if not send(project, env, title, body):
                return Delivery.FAILED
            last_sent.touch()
    except (InputError, OSError):
        return Delivery.FAILED
    return Delivery.SENT
