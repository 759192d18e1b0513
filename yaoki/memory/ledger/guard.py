"""Re-exports from `store`."""

from yaoki.memory.ledger.store import begin_run, end_run

__all__ = ["begin_run", "end_run"]
