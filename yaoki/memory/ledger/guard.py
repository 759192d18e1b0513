"""The agent may not write the ledger. A run is bracketed by these two calls."""

from yaoki.config.project import Project
from yaoki.memory.ledger.transaction import open_books


def begin_run(project: Project, run_id: str) -> None:
    """From now on, a change that yaoki does not make is withheld or undone."""
    with open_books(project) as books:
        books.custody.begin(run_id, [books.live, books.archive])


def end_run(project: Project, run_id: str) -> list[str]:
    """What the user should know of the ledger during that run. A second call finds nothing."""
    with open_books(project) as books:
        return books.custody.end(run_id)
