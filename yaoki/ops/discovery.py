"""The files by which other commands find a running `yaoki up`."""

from pathlib import Path

from yaoki.config.project import Project, yaoki_home
from yaoki.util.locks import is_locked


def server_lock_file() -> Path:
    """`yaoki up` holds this lock while the address in `server_address_file` is its server's."""
    return yaoki_home() / "server.lock"


def server_address_file() -> Path:
    return yaoki_home() / "server.url"


def served_address() -> str | None:
    if server_address_file().exists() and is_locked(server_lock_file()):
        return server_address_file().read_text(encoding="utf-8")
    return None


def project_lock_file(project: Project) -> Path:
    """Locked while `yaoki up` runs a worker for the project."""
    return project.state / "up.lock"
