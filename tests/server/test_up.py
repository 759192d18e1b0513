"""One `yaoki up`, with its real server and worker, shared by all these tests.

Throughout, a proxy is set that does not answer, and the server needs a password from `env_file`.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest

from tests.ops.support import command, initialised
from tests.runs.support import Night
from tests.server.support import AUTH, PREFECT, Up, free_port, scratch_environment
from tests.support import REPOSITORY, json_lines, wait_until, yaoki
from yaoki.config.project import Project
from yaoki.drill.loopback import Inbox
from yaoki.ops.deployed import deployment_states
from yaoki.ops.job_status import job_statuses

# It fails twice, leaves a daemon that ignores SIGTERM, and waits.
UNRULY = """
    name = pathlib.Path(__file__).stem
    daemon = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 1000"], start_new_session=True)
    assert not [name for name in os.environ if name.startswith("PREFECT") and "AUTH" not in name]
    for _ in range(2): call("deploy", f"ModuleNotFoundError: No module named '{name}'", 1)
    call("ls", "site"); time.sleep(0.6)
    pathlib.Path(f"{name}.tmp").write_text(str(daemon.pid)); os.rename(f"{name}.tmp", f"{name}.up")
    wait_for(f"{name}.go")
"""
OWN_FLOW = """
import pathlib
from prefect import flow

@flow(name="tidy-up")
def nightly(word):
    pathlib.Path("own.txt").write_text(word)
"""
OWN_DEPLOYMENT = """\
  - name: mine
    entrypoint: flows.py:nightly
    parameters: {word: hello}
    schedules: [cron: "0 3 1 1 *"]
"""


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def started(tmp_path_factory, inbox, copy_database):
    home = tmp_path_factory.mktemp("up")
    copy_database(home / "prefect")
    project = Project(home / "site", home / "yaoki")
    env = scratch_environment(home)
    env = {name: value for name, value in env.items() if "proxy" not in name.lower()}
    env["HTTP_PROXY"] = env["https_proxy"] = f"http://127.0.0.1:{free_port()}"
    project.root.mkdir()
    initialised(project, ("deployments:\n", f"deployments:\n{OWN_DEPLOYMENT}"))
    (project.root / "flows.py").write_text(OWN_FLOW)
    (project.root / "keys").write_text(
        f"PREFECT_SERVER_API_AUTH_STRING={AUTH}\nPREFECT_API_AUTH_STRING={AUTH}\n"
    )
    settings = project.settings_file.read_text().replace('# env_file = ".env"', 'env_file = "keys"')
    project.settings_file.write_text(f"notify = [{inbox.apprise_url!r}]\n{settings}")
    with Night(project) as night, Up(project.root, env, port=free_port()) as up:
        yield night, up
    shutil.rmtree(project.state / "alerts", ignore_errors=True)


@pytest.fixture
def night(started):
    return started[0]


@pytest.fixture
def up(started, monkeypatch):
    monkeypatch.setenv("YAOKI_HOME", started[1].env["YAOKI_HOME"])
    return started[1]


def begin(night, up, job):
    night.write(UNRULY, name=job, check=["true"])
    flow_run = up.trigger("agent-run/adhoc", job=job)
    wait_until(lambda: night.has(f"{job}.up"))
    return flow_run, psutil.Process(int((night.root / f"{job}.up").read_text()))


def plain_prefect(up, *words, cwd):
    """Run Prefect's own command, which finds the server by the profile that `up` wrote."""
    env = up.env | {"PREFECT_API_AUTH_STRING": AUTH, "NO_PROXY": "127.0.0.1"}
    return subprocess.run([*PREFECT, *words], cwd=cwd, env=env, capture_output=True, timeout=200)


def redeploy(night, text):
    """Save prefect.yaml, and wait until `up` has deployed it."""
    deployed = night.project.state / "deployed.json"
    before = deployed.stat().st_mtime_ns
    (night.root / "prefect.yaml").write_text(text)
    wait_until(lambda: deployed.stat().st_mtime_ns != before)


def ask_yaoki(night, up, *words):
    return yaoki(*words, cwd=night.root, env=up.env).stdout


def records_of(night, job):
    return [record for record in night.records if record.job == job]


def observed(night, job):
    (record,) = wait_until(lambda: [run for run in records_of(night, job) if run.observed])
    assert job in record.recorded[0]["error"]
    return record


def test_it_tells_the_address_and_the_next_runs_and_serves_the_ui(up):
    assert f"{up.url.removesuffix('/api')}/v2" in up.output
    assert re.search("agent-run/site-example +next", up.output)
    with httpx.Client(base_url=up.url.removesuffix("/api"), trust_env=False) as browser:
        assert browser.get("/ui-settings").json()["api_url"] == "/api"
        assert browser.get("/api/admin/version").status_code == 401


def test_doctor_passes_with_the_password_and_names_it_without(night, up, project):
    assert "ok      Prefect: The server answers" in ask_yaoki(night, up, "doctor")
    refused = yaoki("doctor", cwd=project.root, env=up.env)
    assert (refused.returncode, "PREFECT_API_AUTH_STRING" in refused.stdout) == (1, True)


def test_the_users_own_flow_is_scheduled_and_runs_in_the_projects_folder(night, up):
    assert re.search(r"tidy-up/mine +next \w+ \d+-01-01", up.output)
    assert up.end_of(up.trigger("tidy-up/mine")) == "Completed"
    assert (night.root / "own.txt").read_text() == "hello"


def test_a_second_up_for_the_project_is_refused(night, up):
    second = command(night.project, "up")
    assert (second.returncode, "running already" in second.stderr) == (2, True)


def test_prefects_own_command_runs_a_job_though_the_server_would_refuse_to_label_it(up, tmp_path):
    """A busy SQLite refuses by chance; this trigger does so every time."""
    refuse = "BEFORE UPDATE OF labels ON flow_run BEGIN SELECT RAISE(ABORT, 'busy'); END"
    words = ["deployment", "run", "agent-run/adhoc", "-p", "job=example", "--watch"]
    database = Path(up.env["PREFECT_HOME"], "prefect.db")
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as connection:
        connection.execute(f"CREATE TRIGGER busy {refuse}")
        try:
            watched = plain_prefect(up, *words, cwd=tmp_path)
        finally:
            connection.execute("DROP TRIGGER busy")
    assert (watched.returncode, b"'Completed'" in watched.stdout) == (0, True)
    assert "crashed before it began" not in up.output


def test_a_paused_queue_is_reported(night, up):
    up.ask("/work_pools/yaoki/queues/site", {"is_paused": True}, "PATCH")
    try:
        states = deployment_states(night.project, up.request)
    finally:
        up.ask("/work_pools/yaoki/queues/site", {"is_paused": False}, "PATCH")
    assert ["paused work pool" in str(each.off_reason) for each in states] == [
        True,
        True,
        False,
        True,
        True,
    ]


def test_schedules_follow_the_file_and_the_ui_and_every_report_says_so(night, up, inbox):
    def schedule(title="agent-run/site-example"):
        (found,) = up.deployment(title)["schedules"]
        return found

    before = (night.root / "prefect.yaml").read_text()
    head = before.replace('cron: "0 2 * * *"', "interval: 10")
    head = head.replace('- cron: "0 5 1', '- active: false\n        cron: "0 5 1')
    head = head.replace('    schedules: [cron: "0 3 1 1 *"]\n', "")
    redeploy(night, head)
    assert not schedule("monthly/site")["active"]
    assert not up.deployment("tidy-up/mine")["schedules"]

    # Once it has fired, it is switched off as the UI does it.
    fired = {"flow_runs": {"tags": {"all_": ["auto-scheduled"]}}}
    wait_until(
        lambda: {run["state_type"] for run in up.ask("/flow_runs/filter", fired)} - {"SCHEDULED"},
        pause=0.5,
    )
    path = f"/deployments/{schedule()['deployment_id']}/schedules/{schedule()['id']}"
    up.ask(path, {"active": False}, "PATCH")
    assert up.end_of(up.trigger("digest/site")) == "Completed"
    assert "site-example is paused in Prefect" in inbox.messages[-1]
    wait_until(lambda: [run for run in night.records if run.scheduled and run.outcome])

    no_digest = before.rpartition('  - name: "site"')[0]
    redeploy(night, no_digest.replace("0 2 * * *", "0 4 * * *").replace(OWN_DEPLOYMENT, ""))
    assert schedule("monthly/site")["active"]
    assert (schedule()["schedule"]["cron"], schedule()["active"]) == ("0 4 * * *", False)
    assert {each["name"] for each in up.ask("/deployments/filter", {})} == {
        "site-example",
        "adhoc",
        "site",
    }
    assert "digest/site has left prefect.yaml" in up.output

    assert re.search("site-example +is paused in Prefect", up.output)
    status = json_lines(ask_yaoki(night, up, "status", "--json"))[0]
    assert (status["next_due"], "is paused" in status["schedule_notes"][0]) == (None, True)
    assert "site-example: It is paused in Prefect" in ask_yaoki(night, up, "doctor")
    next_week = datetime.now(UTC) + timedelta(days=7)
    with_no_server = job_statuses(night.project, deployment_states(night.project), next_week)[0]
    assert (with_no_server.missed, with_no_server.next_due) == ([], None)


def test_a_run_that_crashes_before_its_flow_begins_is_retried_and_then_alerts(night, up, inbox):
    night.write('print("done")', name="once")
    night.write('print("done")', name="always")
    start = night.root / "start.sh"
    start.write_text(f"mkdir $0.ran && exit 9; exec {sys.executable} -m prefect.engine")
    once = up.trigger("agent-run/adhoc", job="once", job_variables={"command": f"sh {start}"})
    always = up.trigger("agent-run/adhoc", job="always", job_variables={"command": "false"})
    wait_until(lambda: up.state_of(once) == "Completed", pause=0.5)
    wait_until(lambda: up.state_of(always) == "NotStarted", pause=0.5)
    assert [record.outcome for record in records_of(night, "once")] == ["completed"]
    assert "crashed it 3 times" in records_of(night, "always")[0].reason
    assert "yaoki: always blocked" in inbox.titles
    (night.project.state / "alert-blocked").unlink()  # so that a later test's is not held


def test_after_missed_nights_a_job_runs_once_and_status_names_the_rest(night, up):
    night.write('print("done")', name="late")
    runs = [up.trigger("agent-run/adhoc", job="late", days_late=days) for days in (2, 3, 1)]
    assert sorted(map(up.end_of, runs)) == ["Completed", "Skipped", "Skipped"]
    late = json_lines(yaoki("status", "--json", cwd=night.root).stdout)[-1]
    assert (late["state"], len(late["skipped"])) == ("completed", 2)


def test_missed_monthly_runs_are_caught_up_once_with_a_chart(night, up):
    ask_yaoki(night, up, "add", "disk full", "empty the cache")  # something to chart
    runs = [up.trigger("monthly/site", days_late=days) for days in (40, 10)]
    assert sorted(map(up.end_of, runs)) == ["Completed", "Skipped"]
    (report,) = up.ask("/artifacts/filter", {"artifacts": {"key": {"like_": "monthly-report-"}}})
    assert "](data:image/svg+xml" in report["data"]


def test_a_run_that_cannot_start_is_blocked_on_record_and_alerts(night, up, inbox):
    night.write("", name="keyless", env_file="missing.env")
    assert up.end_of(up.trigger("agent-run/adhoc", job="keyless")) == "Blocked"
    assert "missing.env" in records_of(night, "keyless")[0].reason
    assert "yaoki: keyless blocked" in inbox.titles


def test_cancelling_in_the_ui_stops_a_workers_run_tree_and_all(night, up):
    flow_run, daemon = begin(night, up, "from_ui")
    up.ask(f"/flow_runs/{flow_run}/set_state", {"state": {"type": "CANCELLING"}})
    assert observed(night, "from_ui").outcome == "cancelled"
    assert up.end_of(flow_run) == "Cancelled"
    assert not daemon.is_running()


def test_status_shows_the_heartbeat_and_cancel_stops_a_workers_run(night, up):
    flow_run, daemon = begin(night, up, "by_hand")
    assert "last tool sh" in yaoki("status", cwd=night.root).stdout
    assert "by_hand: cancelled" in yaoki("cancel", "by_hand", cwd=night.root).stdout
    assert not daemon.is_running()
    assert up.end_of(flow_run) == "Cancelled"


def test_a_killed_run_does_not_stay_running_and_is_observed_and_alerted(night, up, inbox):
    flow_run, daemon = begin(night, up, "killed")
    os.kill(records_of(night, "killed")[0].pid, signal.SIGKILL)
    assert observed(night, "killed").killed
    assert up.end_of(flow_run) == "Crashed"
    assert not daemon.is_running()
    wait_until(lambda: "yaoki: killed failed" in inbox.titles)


def test_a_run_outlives_its_server_and_its_worker_which_are_both_started_again(night, up):
    flow_run, _ = begin(night, up, "survivor")
    for process in [up.prefect_process(role) for role in ("server", "worker")]:
        process.kill()
    wait_until(lambda: up.output.count("is started again") == 2)
    (night.root / "survivor.go").touch()
    assert observed(night, "survivor").outcome == "completed"
    wait_until(up.answers)
    assert up.end_of(flow_run) == "Completed"


def test_the_repositorys_own_file_deploys_with_plain_prefect(up, tmp_path):
    shutil.copy(REPOSITORY / "prefect.yaml", tmp_path)
    text = (tmp_path / "prefect.yaml").read_text()
    (tmp_path / "prefect.yaml").write_text(text.replace("name: adhoc", "name: other"))
    assert plain_prefect(up, "deploy", "--all", cwd=tmp_path).returncode == 0
    for title in ("agent-run/yaoki-nightly", "agent-run/other", "monthly/yaoki"):
        assert up.ask(f"/deployments/name/{title}")["parameters"]["project"] == str(tmp_path)


def test_a_second_project_shares_the_server_but_runs_its_own_jobs(up, tmp_path):
    other = Project(tmp_path / "other", Path(up.env["YAOKI_HOME"]))
    other.root.mkdir()
    job = '[jobs.who]\nagent = "command"\ncommand = ["sh", "-c", "echo $NIGHT | tee who"]\n'
    other.settings_file.write_text(job)
    broken = "deployments:\n  - {name: broken, entrypoint: 'gone.py:flow'}\n"
    initialised(other, ('"adhoc"', '"other-adhoc"'), ("deployments:\n", broken))
    with Up(other.root, up.env | {"PREFECT_API_AUTH_STRING": AUTH}, port=free_port()) as second:
        assert "so it is shared" in second.output
        assert "gone.py:flow is left out" in second.output
        worker = second.prefect_process("worker")
        worker.suspend()
        flow_run = up.trigger("agent-run/other-who")
        assert up.end_of(up.trigger("agent-run/adhoc", job="example")) == "Completed"
        assert up.state_of(flow_run) in ("Scheduled", "Late")
        worker.resume()
        assert up.end_of(flow_run) == "Completed"
    assert (other.root / "who").read_text().strip() == str(other.root)


def test_up_does_not_claim_that_a_worker_runs_if_it_could_not_start(up, project):
    initialised(project, ('"adhoc"', '"third-adhoc"'))
    dies = "import os, sys\nif sys.orig_argv[3:4] == ['yaoki.server.worker_main']: os._exit(1)"
    (project.root / "sitecustomize.py").write_text(dies)
    env = up.env | {"PREFECT_API_AUTH_STRING": AUTH, "PYTHONPATH": str(project.root)}
    done = yaoki("up", cwd=project.root, env=env)
    assert (done.returncode, "The worker did not start" in done.stderr) == (1, True)
    assert "The worker is running" not in done.stdout


def test_up_says_what_to_do_about_a_missing_file_a_taken_port_and_a_dead_server(
    project, monkeypatch
):
    assert "`yaoki init` writes it" in command(project, "up").stderr
    initialised(project)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        refused = yaoki("up", "--port", port, cwd=project.root)
        assert (refused.returncode, "Choose another with --port" in refused.stderr) == (2, True)
        monkeypatch.setenv("YAOKI_SERVER_WAIT_S", "0")
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        assert "does not answer" in yaoki("up", cwd=project.root).stderr


def test_stopping_cancels_its_runs_in_good_order_and_leaves_nothing(night, up):
    """Last, as it ends the shared `yaoki up`."""
    begin(night, up, "cut_short")
    up.process.terminate()
    assert up.process.wait(120) == 0
    assert observed(night, "cut_short").reason == "`yaoki up` was stopped."
    assert not night.processes()
    assert not Path(up.env["PREFECT_HOME"], "profiles.toml").exists()
    assert "Traceback" not in up.output
