"""Calling a sub-flow, which unlike a task cannot start without the server."""

from typing import Concatenate, ParamSpec, TypeVar

from prefect import Flow, tags

from yaoki.runs.run import Run
from yaoki.tasks.server import SERVER_DOWN, server_is_up

P = ParamSpec("P")
R = TypeVar("R")


def job_tag(run: Run) -> str:
    return f"job:{run.job.name}"


def call_subflow(
    subflow: Flow[Concatenate[Run, P], R], run: Run, *args: P.args, **kwargs: P.kwargs
) -> R:
    """Run it as a sub-flow if the server allows, and else as the plain function that it is."""
    if server_is_up():
        try:
            with tags(job_tag(run)):  # never on a task: it would ask the server for a slot first
                return subflow(run, *args, **kwargs)
        except Exception:  # if the fault is its own, it comes again below
            pass
    run.note(SERVER_DOWN)
    return subflow.fn(run, *args, **kwargs)
