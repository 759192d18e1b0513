"""A small HTTP server on loopback, in threads of this process."""

import json
import select
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

_POLL_S = 0.05


class Call(BaseHTTPRequestHandler):
    """One POST. Its connection closes with the answer, which is how a stream ends."""

    server: "Loopback"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            document = json.loads(body)
        except ValueError:
            self.send_error(400, "The body is not JSON")
        else:
            self.server.answer(self, document)

    def send_json(self, status: int, document: object, headers: Mapping[str, str] = {}) -> None:
        body = json.dumps(document).encode()
        self.begin(status, "application/json", {"Content-Length": str(len(body)), **headers})
        self.wfile.write(body)

    def begin(self, status: int, content_type: str, headers: Mapping[str, str] = {}) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def hold(self) -> None:
        """Keep the connection open until the caller hangs up or the server closes."""
        while not self.server.closing.is_set():
            if select.select([self.connection], [], [], _POLL_S)[0]:
                return

    def log_message(self, format: str, *args: Any) -> None:
        """Keep quiet: the default writes every request to standard error."""


class Loopback(ThreadingHTTPServer, ABC):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Call)
        self.port: int = self.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.closing = threading.Event()

    @abstractmethod
    def answer(self, call: Call, body: dict[str, Any]) -> None: ...

    def server_bind(self) -> None:
        # HTTPServer would also look up the machine's name, which can take macOS half a minute.
        self.socket.bind(self.server_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Callers are stopped in mid-answer on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(_POLL_S,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
