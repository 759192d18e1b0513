"""Run Prefect's embedded server, as a program that prints its port.

Prefect would start it as a plain child, which Ctrl-C ends before the run has reported and which
SIGKILL leaves behind. yaoki starts this under the keeper instead.
"""

import gc
import os
import socket

# At Python's default, garbage collection is a fifth of the first start.
_GC_THRESHOLD = 100_000


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    # Nobody reads the pipes from here on, and a full one would stop the server.
    quiet = os.open(os.devnull, os.O_WRONLY)
    os.dup2(quiet, 1)
    os.dup2(quiet, 2)

    gc.set_threshold(_GC_THRESHOLD)
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    uvicorn.Server(uvicorn.Config(app, lifespan="on", log_level="error")).run([listener])


if __name__ == "__main__":
    main()
