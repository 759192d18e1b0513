"""What `yaoki status` and the digest make of a project's runs and schedules."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.ops.support import command
from tests.support import json_lines
from yaoki.drill.loopback import Inbox
from yaoki.ops.deployed import deployment_states, record_deployed
from yaoki.ops.deployments import deployments_file, read_deployments
from yaoki.ops.digest import digest_message
from yaoki.ops.job_status import job_statuses
from yaoki.ops.scaffold import scaffold
from yaoki.runs.store.record import RunFolder, RunRecord


def day(number, hour=2, minute=0):
    return datetime(2026, 3, number, hour, minute, tzinfo=UTC)


@pytest.fixture(autouse=True)
def two_nightly_jobs_since_the_first_of_march(project):
    project.settings_file.write_text('timezone = "UTC"\n[jobs.backup]\n[jobs.deploy]\n')
    list(scaffold(project))
    os.utime(deployments_file(project), (0, day(1, 12).timestamp()))


def ran(project, job, started, outcome="completed", **fields):
    folder = RunFolder.create(project)
    record = RunRecord(
        run_id=folder.run_id,
        job=job,
        task=job,
        agent="command",
        started=started,
        ended=started + timedelta(minutes=0 if outcome == "skipped" else 30),
        outcome=outcome,
        observed=True,
        **fields,
    )
    folder.save(record)
    return record


def at(project, now):
    return {each.job: each for each in job_statuses(project, deployment_states(project), now)}


def test_nights_with_no_run_are_missed_and_a_run_that_is_just_due_is_not(project):
    ran(project, "backup", day(2))
    jobs = at(project, day(5, 2, 1))
    assert (jobs["backup"].state, jobs["backup"].missed) == ("missed", [day(3), day(4)])
    assert jobs["deploy"].missed == [day(2), day(3), day(4)]
    assert jobs["deploy"].next_due == day(6)
    assert at(project, day(2, 8))["backup"].state == "completed"


def test_no_night_is_missed_before_its_schedule_was_deployed_or_while_it_is_off(project):
    text = deployments_file(project).read_text()
    record_deployed(project, read_deployments(project), {})
    assert at(project, datetime.now(UTC))["backup"].state == "never run"
    deployments_file(project).write_text(text.replace("- cron", "- active: false\n        cron"))
    assert at(project, datetime.now(UTC) + timedelta(days=9))["backup"].state == "never run"


def test_a_skip_does_not_hide_the_run_that_did_the_work(project):
    ran(project, "backup", day(4, 9), "failed", scheduled=day(3))
    for due in (day(4), day(2)):
        ran(project, "backup", day(4, 9, 1), "skipped", scheduled=due)
    backup = at(project, day(4, 10))["backup"]
    assert backup.state == "failed"
    assert [run.scheduled for run in backup.skipped] == [day(2), day(4)]


def test_a_night_that_was_skipped_as_too_late_is_not_shown_as_done(project):
    ran(project, "backup", day(2))
    ran(project, "backup", day(3, 9), "skipped", scheduled=day(3))
    backup = at(project, day(3, 10))["backup"]
    assert (backup.state, backup.next_command()) == ("skipped", "yaoki run backup")


def test_a_run_of_a_misspelt_job_is_shown_for_some_days(project):
    ran(project, "bakcup", day(2), "blocked")
    assert at(project, day(2, 8))["bakcup"].needs_attention
    assert "bakcup" not in at(project, day(9))


def test_the_digest_puts_trouble_first_and_gives_each_job_its_command(project):
    done = ran(project, "backup", day(2))
    failed = ran(project, "deploy", day(2), "failed", reason="No tier\nhelped.")
    title, body = digest_message(list(at(project, day(2, 7)).values()), project, day(2, 7))
    assert title == "yaoki, project: 1 failed, 1 completed"
    first, second = (part.splitlines() for part in body.split("\n\n"))
    assert first[::2] == [
        "deploy: failed",
        f"yaoki resume {failed.run_id} --project {project.root}",
    ]
    assert second[-1].startswith(f"yaoki show {done.run_id}")


def test_the_digest_is_one_message_and_finds_its_url_in_an_env_file(project):
    with Inbox() as inbox:
        (project.root / ".env").write_text(f"PHONE={inbox.apprise_url}")
        settings = project.settings_file.read_text()
        project.settings_file.write_text(f'notify = "${{PHONE}}"\n{settings}env_file = ".env"')
        assert command(project, "digest", "--send").returncode == 0
    (message,) = inbox.messages
    assert all(job in message for job in ("backup", "deploy"))
    assert command(project, "digest", "--send").returncode == 1


def test_status_still_answers_when_the_schedules_cannot_be_read(project):
    ran(project, "backup", day(2))
    deployments_file(project).write_text("deployments: [")
    status = command(project, "status", "--json")
    assert [job["state"] for job in json_lines(status.stdout)] == ["completed", "never run"]
    assert "line 1" in status.stderr
    assert "line 1" in command(project, "digest").stdout


def test_a_phone_shows_every_failed_job_however_long_the_digest_is(project):
    names = [f"job-{letter}" for letter in "abcdefghijkl"]
    for name in names:
        ran(project, name, day(2), "failed", reason="It broke. " * 50)
    _, body = digest_message(list(at(project, day(2, 7)).values()), project, day(2, 7))
    assert all(name in body[:1024] for name in names)
