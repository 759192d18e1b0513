"""A run in this process, whose outcome never waits on the Prefect server."""

import signal
import threading

from yaoki.config.jobs import RunRequest
from yaoki.config.project import Project
from yaoki.runs.run import Run
from yaoki.runs.signals import cancellable_by_signal, heeded_signals
from yaoki.runs.store.record import Outcome, RunRecord
from yaoki.server.connection import connected_to_prefect

_REPORTING_S = 2


def start_run(project: Project, job: str) -> RunRecord:
    """Run a job to its end, inside `connected_to_prefect`. Any thread may call this."""
    run = Run(project, RunRequest(job=job))
    _in_flow(run)
    return run.record


def carry_out(run: Run) -> bool:
    """Run it to its end. False if Prefect was left behind, still trying to report."""
    run.save()
    interrupt_on_any_signal()
    flow = threading.Thread(target=_in_flow, args=[run], daemon=True)
    try:
        with connected_to_prefect(), cancellable_by_signal(run):
            from yaoki.tasks.server import SERVER_DOWN, server_is_up

            flow.start()
            while flow.is_alive():
                flow.join(_REPORTING_S)
                if flow.is_alive() and run.is_closed and not server_is_up():
                    run.note(SERVER_DOWN)
                    break
    except KeyboardInterrupt:
        run.conclude(Outcome.CANCELLED, "It was interrupted.")
    run.save()
    run.close()
    return not flow.is_alive()


def interrupt_on_any_signal() -> None:
    """While there is no run to cancel, each signal acts as Ctrl-C does."""
    for number in heeded_signals():
        signal.signal(number, signal.default_int_handler)


def _in_flow(run: Run) -> None:
    from yaoki.flows.agent_run import insist_on_running
    from yaoki.tasks.server import SERVER_DOWN

    try:
        state = insist_on_running(run)
        run.record.reported = state.name == str(run.record.outcome).title()
        run.conclude(Outcome.FAILED, f"Prefect did not run it. {state.message}")
    except Exception as error:  # the outcome is the work's, whatever became of the server
        run.note(SERVER_DOWN)
        run.conclude(Outcome.FAILED, f"Prefect did not run it: {error!r}")
    run.save()
