"""The processes of one drill, known by the scratch HOME in their environment."""

from contextlib import suppress
from pathlib import Path

import psutil


def processes_of(home: Path) -> list[psutil.Process]:
    # A zombie, or another user's process, has no readable environment.
    return [process for process in psutil.process_iter() if _home_of(process) == str(home)]


def kill_callers(home: Path, port: int) -> None:
    """SIGKILL whichever of them is connected to the port: the runtime, not its launcher."""
    for process in processes_of(home):
        with suppress(psutil.Error):
            if any(link.raddr and link.raddr.port == port for link in process.net_connections()):
                process.kill()


def kill_leftovers(home: Path) -> list[str]:
    """End those that are still there, and name them."""
    _, left = psutil.wait_procs(processes_of(home), timeout=1)
    names = []
    for process in left:
        with suppress(psutil.Error):
            names.append(f"{process.name()} ({process.pid})")
            process.kill()
    return names


def _home_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get("HOME")
    except (psutil.Error, OSError):
        return None
