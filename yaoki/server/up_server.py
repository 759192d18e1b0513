"""The server that `yaoki up` works with: the user's, another project's, or one of its own."""

import contextlib
import logging
import socket
import time
from collections.abc import Mapping

from prefect.settings import get_current_settings

from yaoki.config.project import yaoki_home
from yaoki.ops.discovery import served_address, server_address_file, server_lock_file
from yaoki.process.child import python_module
from yaoki.server.connection import configured_address, first_start_alone, point_at, profiles_file
from yaoki.server.daemon import KeptRunning
from yaoki.server.temporary_profile import is_lent, lent_profile
from yaoki.tasks.server import server_is_up
from yaoki.util.errors import InputError
from yaoki.util.files import write_atomically
from yaoki.util.locks import try_lock

logger = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_START_S = 300


class Server:
    """On return it answers, and Prefect points at it."""

    def __init__(self, port: int, env: Mapping[str, str], stack: contextlib.ExitStack) -> None:
        self._env, self._stack = env, stack
        self._own: KeptRunning | None = None
        configured = configured_address()
        self._was_configured = bool(configured)
        self.api_url = configured or f"http://{_HOST}:{port}/api"
        # A shell may still hold the address that an earlier `yaoki up` printed.
        is_running_elsewhere = bool(configured) and server_is_up()
        if configured and not (is_running_elsewhere or _was_ours(self.api_url)):
            raise ConnectionError(
                f"The Prefect server at {_shown(self.api_url)} does not answer. Start it, or unset "
                "PREFECT_API_URL to have `yaoki up` start one."
            )
        if not is_running_elsewhere and not self._serve():
            self.api_url = served_address() or self.api_url
            self._await_answer()
        if not self._own and self.api_url == served_address():
            logger.info("Another project's `yaoki up` runs the server, so it is shared.")

    @property
    def ui_url(self) -> str:
        ui_url = not _was_ours(self.api_url) and get_current_settings().ui_url
        return _shown(ui_url or f"{self.api_url.removesuffix('/api')}/v2")

    @property
    def is_found_by_prefect(self) -> bool:
        """Whether Prefect's own commands reach it from a terminal like this one."""
        return self._was_configured or (
            is_lent(profiles_file()) and "PREFECT_PROFILE" not in self._env
        )

    def revive(self) -> None:
        if self._own:
            self._own.revive()
        elif _was_ours(self.api_url) and not served_address():
            logger.warning("The `yaoki up` that ran the server has stopped; this one takes over.")
            self._serve()

    def _serve(self) -> bool:
        """False if another `yaoki up` serves already."""
        if not (lock := try_lock(server_lock_file(), wait_s=0.5)):
            return False
        port = int(self.api_url.removesuffix("/api").rpartition(":")[2])
        try:
            socket.create_server((_HOST, port)).close()
        except OSError as error:
            lock.release()
            raise InputError(
                f"Port {port} cannot be used ({error.strerror}). Choose another with --port. If a "
                f"Prefect server runs there, set PREFECT_API_URL={self.api_url} to use it."
            ) from None
        self._stack.callback(lock.release)
        write_atomically(server_address_file(), self.api_url)
        logger.info("Starting the Prefect server…")
        argv = [*python_module("prefect"), "--no-prompt", "server", "start"]
        argv += ["--host", _HOST, "--port", str(port)]
        # Without the second, the UI looks for the server on port 4200.
        env = {**self._env, "PREFECT_API_URL": self.api_url, "PREFECT_SERVER_UI_API_URL": "/api"}
        with first_start_alone(get_current_settings().home):
            own = KeptRunning("The server", argv, env=env, log_file=yaoki_home() / "server.log")
            self._own = self._stack.enter_context(own)
            self._await_answer()
        self._stack.enter_context(lent_profile(profiles_file(), self.api_url))
        return True

    def _await_answer(self) -> None:
        point_at(self.api_url)
        deadline = time.monotonic() + _START_S
        while not server_is_up():
            if time.monotonic() > deadline or (self._own and not self._own.is_running):
                log_file = yaoki_home() / "server.log"
                raise ConnectionError(f"The Prefect server did not start. See {log_file}")
            time.sleep(0.3)


def _was_ours(api_url: str) -> bool:
    address_file = server_address_file()
    return address_file.exists() and address_file.read_text(encoding="utf-8") == api_url


def _shown(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"
