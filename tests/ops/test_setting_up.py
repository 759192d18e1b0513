"""`yaoki init`, `doctor` and `service`, and prefect.yaml as people type it."""

import json
import plistlib
import shlex
import socket
import subprocess
from datetime import UTC, datetime

import pytest

from tests.support import json_lines, yaoki
from yaoki.config.project import Project
from yaoki.drill.inbox import Inbox
from yaoki.ops.checkup import Grade, schedule_findings
from yaoki.ops.deployments import deployments_file, read_deployments
from yaoki.ops.scaffold import scaffold
from yaoki.ops.schedules import Schedule
from yaoki.ops.storage_checkup import storage_findings
from yaoki.util.errors import InputError

NOON = datetime(2026, 3, 7, 12, tzinfo=UTC)


def initialised(project, *edits):
    list(scaffold(project))
    text = deployments_file(project).read_text()
    for old, new in edits:
        text = text.replace(old, new, 1)
    deployments_file(project).write_bytes(text.encode())
    return Project.at(project.root)


def test_init_names_deployments_after_the_folder_and_its_jobs(tmp_path):
    root = tmp_path / '夜: "R&D"'
    root.mkdir()
    (root / "yaoki.toml").write_text('timezone = "Asia/Tokyo"\n[jobs.a]\n[jobs."b c"]\n')
    deployments = read_deployments(initialised(Project.at(root)))
    assert [each.title for each in deployments] == [
        'agent-run/夜: "R-D"-a',
        'agent-run/夜: "R-D"-b c',
        "agent-run/adhoc",
        'monthly/夜: "R-D"',
    ]
    assert next(deployments[1].times_after(NOON)).isoformat() == "2026-03-08T02:00:00+09:00"


def test_init_overwrites_nothing_and_twice_is_the_same_as_once(project):
    mine = {"yaoki.toml": "# mine", "prefect.yaml": "# mine", "failures.jsonl": "mine"}
    for name, text in (mine | {".gitattributes": "*.png binary"}).items():
        (project.root / name).write_text(text)
    for _ in range(2):
        assert yaoki("init", cwd=project.root).returncode == 0
    assert {name: (project.root / name).read_text() for name in mine} == mine
    assert (project.root / ".gitattributes").read_text().splitlines() == [
        "*.png binary",
        "failures.jsonl merge=union",
        "archived.jsonl merge=union",
    ]


def test_two_branches_that_each_add_a_record_merge_cleanly(project):
    def git(*words):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *words], cwd=project.root, check=True, capture_output=True)

    initialised(project)
    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "-m", "Start")
    for branch in ("one", "two"):
        git("switch", "-c", branch, "main")
        project.ledger_file.write_text(f"{branch}\n")
        git("commit", "-am", branch)
    git("merge", "one", "-m", "Merge")
    assert sorted(project.ledger_file.read_text().split()) == ["one", "two"]


@pytest.mark.parametrize(
    ("schedule", "due"),
    [
        ({"cron": "@daily"}, "2026-03-08T00:00:00+00:00"),
        ({"cron": "0 2 * * * 30"}, "2026-03-08T02:00:30+00:00"),
        ({"cron": "0 2 13 * FRI"}, "2026-03-13T02:00:00+00:00"),
        ({"cron": "0 2 10 * FRI", "day_or": False}, "2026-04-10T02:00:00+00:00"),
        ({"cron": "0 4 * * *", "timezone": "America/New_York"}, "2026-03-08T04:00:00-04:00"),
        ({"interval": 3600}, "2026-03-07T13:00:00+00:00"),
        ({"interval": "P1D", "anchor_date": "2026-01-01T03:00"}, "2026-03-08T03:00:00+00:00"),
        ({"rrule": "FREQ=WEEKLY;BYDAY=MO;BYHOUR=3"}, "2026-03-09T03:00:00+00:00"),
    ],
)
def test_every_kind_of_schedule_tells_its_next_time(schedule, due):
    assert next(Schedule(**schedule).times_after(NOON)).isoformat() == due


def test_a_file_saved_on_windows_reads_the_same(project):
    clean = read_deployments(initialised(project))
    text = deployments_file(project).read_text()
    deployments_file(project).write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert read_deployments(project) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"0 2 * * *"', '"2am"', r"line 21: schedules\.0: `2am` is not a cron line"),
        ('"0 2 * * *"', "*/5 * * * *", "line 21: this is not valid YAML"),
        ('timezone: "', 'timezone: "Mars/', r"line 22: schedules\.0\.timezone"),
        ('cron: "0 2 * * *"', "rrule: NIGHTLY", r"line 21: schedules\.0"),
        ("    schedules:", "    shedules:", "line 20: unknown key shedules. Did you mean `sch"),
        ('"adhoc"', '"project-example"', "line 25: agent-run/project-example is there twice"),
        ("deployments:", "deployments: 3\nothers:", "needs a list"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, old, new, message):
    with pytest.raises(InputError, match=message):
        read_deployments(initialised(project, (old, new)))


@pytest.mark.parametrize(
    ("old", "new", "mend"),
    [
        ('job: "example"', "job: exampel", "Did you mean `example`"),
        ('job: "example"', 'prompt: "Fill in {{ x }}"', "Make it a job"),
        ('job: "example"', "jobb: example", "no parameter `jobb`. Did you mean `job`"),
        ('      job: "example"\n', "", "nothing to run"),
        ("    work_pool", "    concurrency_limit: 1\n    work_pool", "Remove it"),
        ('      project: "{{ project.stdout }}"\n', "", "needs the parameter `project`"),
    ],
)
def test_the_traps_of_a_deployment_are_found(project, old, new, mend):
    project = initialised(project, (old, new))
    findings = schedule_findings(project, read_deployments(project), ["example"])
    (problem,) = [finding for finding in findings if finding.grade is Grade.PROBLEM]
    assert mend in problem.detail


def test_doctor_passes_a_new_project_and_says_how_to_mend_a_broken_one(project):
    initialised(project)
    assert yaoki("doctor", cwd=project.root).returncode == 0
    with Inbox() as inbox:
        jobs = '[jobs.keyless]\nprompt = "x"\n[jobs.lost]\nagent = "command"\ncommand = "nope"\n'
        settings = project.settings_file.read_text()
        project.settings_file.write_text(f"notify = {inbox.apprise_url!r}\n{settings}{jobs}")
        checked = yaoki("doctor", "--live", "--json", cwd=project.root)
    found = {
        f["subject"]: f["detail"] for f in json_lines(checked.stdout) if f["grade"] == "problem"
    }
    assert (checked.returncode, inbox.titles) == (1, ["yaoki: test"])
    assert found.keys() == {"job keyless", "job lost"}
    assert "Export it" in found["job keyless"]
    assert "not delivered" in yaoki("doctor", "example", "--live", cwd=project.root).stdout


def test_doctor_notes_slips_in_a_hand_kept_ledger(project):
    records = [
        {"ts": "2026-05-03", "error": "fine", "fix": "mend", "host": "nas"},
        {"ts": "2096-05-03", "error": "early"},
        {"ts": "2026-05-03", "error": "boom", "solution": "mend"},
        {"ts": "2026-05-03", "error": "401", "fix": f"use ghp_{'a1B2' * 9}"},
    ]
    project.ledger_file.write_text("\n".join(map(json.dumps, records)))
    notes = [found.detail for found in storage_findings(project) if found.grade is Grade.NOTE]
    assert [note.rpartition(": ")[2] for note in notes] == ["line 2.", "line 3.", "line 4."]


def test_units_start_this_project_and_hold_no_key(tmp_path, monkeypatch):
    root = tmp_path / "100% $HOME & co"
    root.mkdir()
    monkeypatch.setenv("GEMINI_API_KEY", "dummy-key")
    systemd, launchd = (yaoki("service", kind, cwd=root).stdout for kind in ("systemd", "launchd"))
    argv = plistlib.loads(launchd.encode())["ProgramArguments"]
    assert argv[-5:] == ["up", "--project", str(root), "--port", "4200"]
    command = systemd.partition("ExecStart=")[2].splitlines()[0]
    assert shlex.split(command) == [word.replace("%", "%%").replace("$", "$$") for word in argv]
    assert "dummy-key" not in systemd + launchd


def test_up_says_what_to_do_about_a_missing_file_a_taken_port_and_a_dead_server(
    project, monkeypatch
):
    assert "`yaoki init` writes it" in yaoki("up", cwd=project.root).stderr
    initialised(project)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        refused = yaoki("up", "--port", port, cwd=project.root)
        assert (refused.returncode, "Choose another with --port" in refused.stderr) == (2, True)
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        assert "does not answer" in yaoki("up", cwd=project.root).stderr
