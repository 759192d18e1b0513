"""A signal ends a run in good order: its tree is stopped, and the observer still runs."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from yaoki.runs.run import Run


def heeded_signals() -> list[signal.Signals]:
    """None off the main thread, which alone may set handlers. Under nohup, not SIGHUP."""
    if threading.current_thread() is not threading.main_thread():
        return []
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


@contextlib.contextmanager
def cancellable_by_signal(run: Run) -> Iterator[None]:
    def cancel(number: int, _: object) -> None:
        if number == signal.SIGINT and run.cancellation:
            raise KeyboardInterrupt  # the second Ctrl-C does not wait
        run.cancel(f"It was cancelled by {signal.Signals(number).name}.")

    previous = {number: signal.signal(number, cancel) for number in heeded_signals()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
