"""Files that have systemd or launchd keep `yaoki up` running."""

import json
import plistlib
from collections.abc import Mapping, Sequence

from yaoki.config.project import Project

_STOP_S = 90  # live runs get 30 s to end in good order


def systemd_unit(project: Project, argv: Sequence[str], env: Mapping[str, str]) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in argv)
    lines = [
        "[Unit]",
        f"Description=yaoki for {_quoted(project.root.name)}",
        "",
        "[Service]",
        f"ExecStart={command}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
        "Restart=always",
        "RestartSec=10",
        "# Only yaoki is signalled, so that it can end its runs before their server.",
        "KillMode=mixed",
        f"TimeoutStopSec={_STOP_S}",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "\n".join(lines)


def launchd_plist(project: Project, label: str, argv: Sequence[str], env: Mapping[str, str]) -> str:
    log_file = str(project.state / "up.log")
    job = {
        "Label": label,
        "ProgramArguments": list(argv),
        "EnvironmentVariables": dict(env),
        "RunAtLoad": True,
        "KeepAlive": True,
        "ExitTimeOut": _STOP_S,
        "StandardOutPath": log_file,
        "StandardErrorPath": log_file,
    }
    return plistlib.dumps(job).decode().strip()


def _quoted(word: str) -> str:
    """systemd reads JSON's escapes, and takes `%` for the start of a placeholder."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")
