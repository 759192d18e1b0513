"""What surrounds a run in Prefect: its labels, the ways to cancel it, and tidying up."""

import contextlib
import functools
from collections.abc import Iterator
from datetime import datetime, timedelta

from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext

from yaoki.config.settings import ADHOC
from yaoki.flows.subflow import job_tag
from yaoki.observers.finalize import settle_killed_runs
from yaoki.runs.run import Run
from yaoki.runs.signals import cancellable_by_signal
from yaoki.runs.store.history import prune, too_late
from yaoki.runs.store.record import Outcome
from yaoki.tasks.server import (
    cancellable_from_prefect,
    forward_log,
    impatient_client,
    report_unreported,
)

_OVERDUE = timedelta(minutes=5)


@contextlib.contextmanager
def kept_in_the_books(run: Run) -> Iterator[None]:
    context = FlowRunContext.get()
    assert context
    assert context.flow_run
    flow_run = context.flow_run
    run.record.flow_run_id = str(flow_run.id)
    run.record.scheduled = _due_time(run, flow_run)
    forward_log()
    labels = sorted({job_tag(run), *run.job.tags, *flow_run.tags})
    with contextlib.suppress(Exception), impatient_client() as client:
        client.update_flow_run(flow_run.id, name=f"{run.job.name}-{run.record.run_id}", tags=labels)
    try:
        with cancellable_by_signal(run), cancellable_from_prefect(run):
            settle_killed_runs(run.project)
            report_unreported(run.project)
            yield
    finally:
        run.conclude(Outcome.CANCELLED, "It was interrupted.")
        run.save()
        run.close()
    prune(run.project)


def _due_time(run: Run, flow_run: FlowRun) -> datetime | None:
    """For a run of a schedule, or a job's run that has long waited for a worker. Else None."""
    due = flow_run.expected_start_time
    is_overdue = due and run.job.name != ADHOC and run.record.started - due > _OVERDUE
    return due if flow_run.auto_scheduled or is_overdue else None


def reason_to_skip(run: Run) -> str | None:
    if not (scheduled := run.record.scheduled):
        return run.take_turn()
    is_late = functools.partial(too_late, run.project, run.job, scheduled)
    # Before the lock, so that a stale run keeps out no fresh one. After it, as a rival may just
    # have finished.
    return is_late() or run.take_turn() or is_late()
