"""Record and alert a worker's run that could not start, since nobody is watching it."""

import contextlib
import os
import shlex
from datetime import UTC, datetime

from yaoki.config.jobs import RunRequest, project_environment
from yaoki.config.project import Project
from yaoki.config.settings import ADHOC
from yaoki.redaction.redactor import Redactor
from yaoki.runs.alerts import AlertKind, alert
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord
from yaoki.util.errors import InputError
from yaoki.util.text import one_line


def refuse(project: Project, request: RunRequest, cause: InputError) -> RunRecord:
    redactor = Redactor(os.environ)
    request = redactor.event(request)
    job = ADHOC if request.prompt or not request.job else one_line(request.job)
    folder = RunFolder.create(project)
    now = datetime.now(UTC)
    record = RunRecord(
        run_id=folder.run_id,
        job=job,
        task=one_line(request.prompt or job, 60),
        agent="no agent",
        started=now,
        ended=now,
        outcome=Outcome.BLOCKED,
        reason=redactor.text(f"It could not start. {cause}"),
        observed=True,
        alert_due=False,
        request=request.model_dump(),
    )
    folder.save(record)
    with contextlib.suppress(InputError):  # the fault may be in the settings that alerts need
        body = f"{record.reason}\nSee: yaoki doctor --project {shlex.quote(str(project.root))}"
        title = f"yaoki: {record.task} {AlertKind.BLOCKED}"
        alert(project, project_environment(project), AlertKind.BLOCKED, title, body)
    return record
