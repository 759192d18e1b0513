"""Word and send the alerts about one run."""

from collections.abc import Mapping

from yaoki.config.project import Project
from yaoki.runs.alerts import AlertKind, Delivery, alert
from yaoki.runs.run_report import next_command
from yaoki.runs.store.record import Outcome, RunRecord
from yaoki.runs.store.writer import RecordWriter
from yaoki.util.text import one_line

_REASON_CHARS = 800
_ADVICE = {
    AlertKind.ROTATED: "A clean session has taken over. Follow it with",
    AlertKind.WAITING: "The run goes on waiting. Follow it with",
    AlertKind.FAILED: "When the cause is fixed, carry on with",
    AlertKind.BLOCKED: "When that is put right, carry on with",
}
_KINDS: dict[Outcome | None, AlertKind] = {
    Outcome.FAILED: AlertKind.FAILED,
    Outcome.BLOCKED: AlertKind.BLOCKED,
}


def alert_due(record: RunRecord) -> AlertKind | None:
    """Return the alert that the run's outcome calls for, unless it has been sent."""
    return _KINDS.get(record.outcome) if record.alert_due else None


def alert_about(
    project: Project, env: Mapping[str, str], writer: RecordWriter, kind: AlertKind, reason: str
) -> None:
    """Send the alert, and record what became of it. `reason` must be redacted already."""
    record = writer.record
    body = f"{one_line(reason, _REASON_CHARS)}\n{_ADVICE[kind]}: {next_command(record, project)}"
    delivery = alert(project, env, kind, f"yaoki: {record.task} {kind}", body)
    writer.add_alert(kind, delivery)
    report = writer.say if delivery is Delivery.SENT else writer.note
    report(f"The “{kind}” alert was {delivery}.")
