"""Calling a sub-flow, which unlike a task cannot start without the server."""

import time
from typing import Concatenate, ParamSpec, TypeVar

from prefect import Flow, tags
from prefect.exceptions import PrefectHTTPStatusError

from yaoki.runs.run import Run
from yaoki.tasks.server import SERVER_DOWN, server_is_up, without_retries

P = ParamSpec("P")
R = TypeVar("R")

_PAUSES_S = (0.1, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


def job_tag(run: Run) -> str:
    return f"job:{run.job.name}"


def call_subflow(
    subflow: Flow[Concatenate[Run, P], R], run: Run, *args: P.args, **kwargs: P.kwargs
) -> R:
    """Run it as a sub-flow if the server allows, and else as the plain function that it is."""
    for pause_s in _PAUSES_S if server_is_up() else ():
        try:
            # A task with a tag would ask the server for a slot first, so only flows get one.
            with without_retries(), tags(job_tag(run)):
                return subflow(run, *args, **kwargs)
        except PrefectHTTPStatusError:  # on SQLite, a 503 while it writes down the last task
            time.sleep(pause_s)
        except Exception:  # if the fault is the sub-flow's own, it comes again below
            break
    run.note(SERVER_DOWN)
    return subflow.fn(run, *args, **kwargs)
