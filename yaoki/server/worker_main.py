"""Run Prefect's command line, with a worker that puts no labels on its runs.

A worker labels a run before it starts it, and crashes the run if that fails. On SQLite it fails
whenever anything else is writing, so a busy server would lose runs for labels that nothing reads.
"""

from uuid import UUID

from prefect.cli import app
from prefect.client.orchestration import PrefectClient
from prefect.types import KeyValueLabels


async def _skip_labels(self: object, flow_run_id: UUID, labels: KeyValueLabels) -> None:
    pass


def main() -> None:
    PrefectClient.update_flow_run_labels = _skip_labels  # type: ignore[method-assign]
    app()


if __name__ == "__main__":
    main()
