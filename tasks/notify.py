"""Telling a person."""

from yaoki.runs.alerts import AlertKind, Delivery, alert
from yaoki.runs.run import Run
from yaoki.runs.run_report import next_command
from yaoki.tasks.step import step
from yaoki.util.text import one_line

_ADVICE = {
    AlertKind.ROTATED: "A clean session has taken over. Follow it with",
    AlertKind.FAILED: "When the cause is mended, carry on with",
    AlertKind.BLOCKED: "Renew the key, the login or the credit, or wait for the service. Then run",
}


@step("alert")
def notify(run: Run, kind: AlertKind, reason: str) -> None:
    title = f"yaoki: {run.record.task} {kind}"
    body = f"{one_line(reason, 500)}\n{_ADVICE[kind]}: {next_command(run.record, run.project)}"
    delivery = alert(run.project, run.env, kind, title, run.redactor.text(body))
    run.escalate("alert", f"{kind}: {delivery}")
    report = run.say if delivery is Delivery.SENT else run.note
    report(f"The “{kind}” alert was {delivery}.")
