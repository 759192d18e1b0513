"""Re-exports from `store`."""

from yaoki.memory.ledger.store import Forgotten

__all__ = ["Forgotten"]
