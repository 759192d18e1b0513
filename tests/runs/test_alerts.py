import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from yaoki.drill.inbox import Inbox
from yaoki.runs.alerts import AlertKind, Delivery, alert, alert_service


@pytest.fixture
def inbox(project):
    project.settings_file.write_text('notify = ["${ALERT_URL}"]')
    with Inbox() as inbox:
        yield inbox


def fail(project, url, kind=AlertKind.FAILED):
    return alert(project, {"ALERT_URL": url}, kind, "title", "body")


def test_processes_at_once_send_one_alert_of_a_kind(project, inbox):
    with ProcessPoolExecutor(4, mp_context=get_context("spawn")) as pool:
        deliveries = list(pool.map(fail, [project] * 8, [inbox.apprise_url] * 8))
    assert deliveries.count(Delivery.SENT) == len(inbox.messages) == 1
    assert fail(project, inbox.apprise_url, AlertKind.BLOCKED) is Delivery.SENT


def test_after_ten_minutes_the_next_one_goes_out(project, inbox):
    fail(project, inbox.apprise_url)
    os.utime(project.state / "alert-failed", (time.time() - 601,) * 2)
    assert fail(project, inbox.apprise_url) is Delivery.SENT


def test_an_alert_that_was_not_delivered_does_not_silence_the_next(project, inbox):
    with Inbox() as closed:
        pass
    assert fail(project, closed.apprise_url) is Delivery.FAILED
    assert fail(project, inbox.apprise_url) is Delivery.SENT


def test_a_pushover_url_is_accepted(project, inbox):
    (service,) = alert_service(project, {"ALERT_URL": f"pover://{'u' * 30}@{'a' * 30}"})
    assert service.service_name == "Pushover"
