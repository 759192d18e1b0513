"""One `yaoki up`, with its real server and worker, through all that a night can bring."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.ops.support import PREFECT, Up, free_port, scratch_environment
from tests.runs.support import Night, PrefectApi
from tests.support import REPOSITORY, json_lines, wait_until, yaoki
from yaoki.config.project import Project
from yaoki.drill.inbox import Inbox

# It fails twice, leaves a daemon that ignores SIGTERM, and waits.
UNRULY = """
    name = pathlib.Path(__file__).stem
    daemon = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 1000"], start_new_session=True)
    assert not [name for name in os.environ if name.startswith("PREFECT")]
    for _ in range(2): call("deploy", f"ModuleNotFoundError: No module named '{name}'", 1)
    call("ls", "site"); time.sleep(0.6)
    pathlib.Path(f"{name}.tmp").write_text(str(daemon.pid)); os.rename(f"{name}.tmp", f"{name}.up")
    wait_for(f"{name}.go")
"""


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def started(tmp_path_factory, inbox):
    home = tmp_path_factory.mktemp("up")
    project = Project(home / "site", home / "yaoki")
    env = scratch_environment(home)
    assert yaoki("init", "--project", project.root, env=env).returncode == 0
    settings = project.settings_file.read_text()
    project.settings_file.write_text(f"notify = [{inbox.apprise_url!r}]\n{settings}")
    with Night(project) as night, Up(project.root, env, port=free_port()) as up:
        yield night, up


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


def records_of(night, job):
    return [record for record in night.records if record.job == job]


def observed(night, job):
    (record,) = wait_until(lambda: [run for run in records_of(night, job) if run.observed])
    assert job in record.recorded[0]["error"]
    return record


def test_it_tells_the_address_and_the_next_runs_and_serves_the_ui(up):
    assert f"{up.url.removesuffix('/api')}/v2" in up.output
    assert "agent-run/site-example  next" in up.output
    assert PrefectApi(up.url.removesuffix("/api")).ask("/ui-settings")["api_url"] == "/api"


def test_a_second_up_for_the_project_is_refused(night, up):
    second = yaoki("up", cwd=night.root)
    assert (second.returncode, "running already" in second.stderr) == (2, True)


def test_prefects_own_command_runs_a_job_to_completed(up, tmp_path):
    command = [*PREFECT, "deployment", "run", "agent-run/adhoc", "-p", "job=example", "--watch"]
    watched = subprocess.run(command, cwd=tmp_path, env=up.env, capture_output=True, timeout=200)
    assert watched.returncode == 0
    assert b"'Completed'" in watched.stdout


def test_a_run_starts_though_the_server_would_refuse_to_label_it(up):
    """A busy SQLite refuses by chance; this trigger does so every time."""
    refuse = "BEFORE UPDATE OF labels ON flow_run BEGIN SELECT RAISE(ABORT, 'busy'); END"
    database = Path(up.env["PREFECT_HOME"], "prefect.db")
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as connection:
        connection.execute(f"CREATE TRIGGER busy {refuse}")
        try:
            assert up.end_of(up.trigger("agent-run/adhoc", job="example")) == "Completed"
        finally:
            connection.execute("DROP TRIGGER busy")


def test_a_schedule_fires_and_the_server_follows_edits_of_the_file(night, up, inbox):
    file = night.root / "prefect.yaml"
    before = file.read_text()
    head, _, digest = before.rpartition("yaoki.toml.\n")
    often = head.replace('cron: "0 2 * * *"', "interval: 10")
    file.write_text(f"{often}\n{digest.replace('  # ', '  ')}")
    try:
        wait_until(lambda: "digest/site" in up.output)
        assert up.end_of(up.trigger("digest/site")) == "Completed"
        assert inbox.titles[-1].startswith("yaoki, site: ")
        wait_until(lambda: [run for run in night.records if run.scheduled and run.outcome])
    finally:
        file.write_text(before)
    wait_until(lambda: "digest/site has left prefect.yaml" in up.output)
    assert "digest" not in str([each["entrypoint"] for each in up.ask("/deployments/filter", {})])


def test_after_missed_nights_a_job_runs_once_and_status_names_the_rest(night, up):
    night.write('print("done")', name="late")
    runs = [up.trigger("agent-run/adhoc", job="late", days_late=days) for days in (2, 3, 1)]
    assert sorted(map(up.end_of, runs)) == ["Completed", "Skipped", "Skipped"]
    late = json_lines(yaoki("status", "--json", cwd=night.root).stdout)[-1]
    assert (late["state"], len(late["skipped"])) == ("completed", 2)


def test_missed_monthly_runs_are_caught_up_once_with_a_chart(up):
    runs = [up.trigger("monthly/site", days_late=days) for days in (40, 10)]
    assert sorted(map(up.end_of, runs)) == ["Completed", "Skipped"]
    (chart,) = up.ask("/artifacts/filter", {"artifacts": {"type": {"any_": ["image"]}}})
    assert chart["data"].startswith("data:image/svg+xml")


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
    env = up.env | {"PREFECT_API_URL": up.url}
    subprocess.run([*PREFECT, "deploy", "--all"], cwd=tmp_path, env=env, check=True, timeout=200)
    for title in ("agent-run/yaoki-nightly", "agent-run/other", "monthly/yaoki"):
        assert up.ask(f"/deployments/name/{title}")["parameters"]["project"] == str(tmp_path)


def test_a_second_project_shares_the_server_but_runs_its_own_jobs(up, tmp_path):
    other = Project(tmp_path / "other", Path(up.env["YAOKI_HOME"]))
    other.root.mkdir()
    job = '[jobs.who]\nagent = "command"\ncommand = ["sh", "-c", "echo $NIGHT | tee who"]\n'
    other.settings_file.write_text(job)
    assert yaoki("init", cwd=other.root).returncode == 0
    file = other.root / "prefect.yaml"
    file.write_text(file.read_text().replace('"adhoc"', '"other-adhoc"'))
    with Up(other.root, up.env, port=free_port()) as second:
        assert "so it is shared" in second.output
        worker = second.prefect_process("worker")
        worker.suspend()
        flow_run = up.trigger("agent-run/other-who")
        assert up.end_of(up.trigger("agent-run/adhoc", job="example")) == "Completed"
        assert up.state_of(flow_run) in ("Scheduled", "Late")
        worker.resume()
        assert up.end_of(flow_run) == "Completed"
    assert (other.root / "who").read_text().strip() == str(other.root)


def test_stopping_cancels_its_runs_in_good_order_and_leaves_nothing(night, up):
    """Last, as it ends the shared `yaoki up`."""
    begin(night, up, "cut_short")
    up.process.terminate()
    assert up.process.wait(120) == 0
    assert observed(night, "cut_short").reason == "`yaoki up` was stopped."
    assert not night.processes()
    assert not Path(up.env["PREFECT_HOME"], "profiles.toml").exists()
    assert "Traceback" not in up.output
