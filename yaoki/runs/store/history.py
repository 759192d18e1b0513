"""Use a project's earlier runs: learn limits from them, skip late runs, and prune old ones."""

import shutil
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from yaoki.config.limits import Limits
from yaoki.config.project import Project
from yaoki.config.settings import Job
from yaoki.runs.store.record import Outcome, RunFolder, RunRecord, past_runs
from yaoki.util.sizes import MIB
from yaoki.util.text import duration
from yaoki.watch.learned_limits import Timings, limits_in_force

_TRACES_BYTES = 2048 * MIB


def limits_for(project: Project, job: Job) -> tuple[Limits, dict[str, str]]:
    """Return the limits for the job's next run, and where each came from."""
    history = []
    for folder, record in past_runs(project):
        if (record.task, record.agent) == (job.task, job.agent):
            try:
                history.append(Timings.model_validate_json(folder.timings_file.read_bytes()))
            except (OSError, ValidationError):
                continue
    return limits_in_force(job.limits, history)


def too_late(project: Project, job: Job, scheduled: datetime) -> str | None:
    """Return why a scheduled run is skipped. After missed nights they all fall due at once."""
    due = f"It was due at {scheduled.astimezone(project.zone):%Y-%m-%d %H:%M}"
    late_s = (datetime.now(UTC) - scheduled).total_seconds()
    if job.late_s and late_s > job.late_s:
        return f"{due}, {duration(late_s)} ago, which is later than the job's late_s."
    for folder, record in past_runs(project):
        is_same_work = (record.job, record.task) == (job.name, job.task)
        # One that has only just been opened, as the asking run has, may yet be skipped itself.
        has_begun = record.outcome is not None or _trace_size(folder) > 0
        if is_same_work and record.started >= scheduled and has_begun and _did_run(record):
            return f"{due}, and run {record.run_id} has caught up since."
    return None


def prune(project: Project) -> None:
    """Delete old runs, and the oldest ones once traces fill 2 GiB. A job's last run stays."""
    oldest = datetime.now(UTC) - timedelta(days=project.settings.keep_runs_days)
    jobs_seen: set[str] = set()
    size = 0
    for folder, record in past_runs(project):
        size += _trace_size(folder)
        is_spare = record.job in jobs_seen and record.outcome is not None
        if is_spare and (record.started < oldest or size > _TRACES_BYTES):
            shutil.rmtree(folder.path, ignore_errors=True)
        if _did_run(record):
            jobs_seen.add(record.job)


def _did_run(record: RunRecord) -> bool:
    return record.outcome is not Outcome.SKIPPED


def _trace_size(folder: RunFolder) -> int:
    try:
        return folder.trace_file.stat().st_size
    except OSError:
        return 0
