"""`yaoki drill` and `yaoki demo`, as a user runs them, on the real agent programs."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support import YAOKI, json_lines, wait_until, yaoki
from yaoki.drill.faults import FAULTS
from yaoki.drill.inbox import Inbox
from yaoki.drill.model import ScriptedModel
from yaoki.drill.script import Say


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where the drill's own scratch folder goes."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def processes_using(scratch):
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("YAOKI_HOME", "").startswith(str(scratch))
    ]


def test_antigravity_passes_every_fault_and_nothing_of_the_users_is_touched(
    project, scratch, scratch_home, monkeypatch
):
    with Inbox() as phone, ScriptedModel(lambda _: Say("")) as users_service:
        project.settings_file.write_text(f'notify = ["{phone.apprise_url}"]\n')
        project.ledger_file.write_text("")
        (project.root / "prefect.toml").write_text(f'api.url = "{users_service.url}"\n')
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", users_service.url)
        monkeypatch.setenv("PREFECT_API_URL", users_service.url)
        drill = yaoki("drill", "--json", cwd=project.root, timeout=900)

    results = json_lines(drill.stdout)
    assert {each["fault"]: each["reasons"] for each in results} == {f.name: [] for f in FAULTS}
    assert all(each["passed"] is True for each in results)
    assert drill.returncode == 0
    assert "does not answer" not in drill.stderr
    assert (phone.titles, users_service.requests) == ([], [])
    assert project.ledger_file.read_text() == ""
    assert [*scratch_home.iterdir(), *scratch.glob("yaoki-*"), *processes_using(scratch)] == []


def test_the_demo_recovers_once_and_then_avoids_the_error(scratch):
    demo = yaoki("demo")

    first, second = demo.stdout.split("Run 1")[1].split("Run 2")
    assert "report.lock is held" in first
    assert "Tier 1, the nudge, worked" in first
    assert "No call failed" in second
    assert "rm report.lock" in second
    assert "the model is scripted" in demo.stdout
    assert "sh gather.sh" in demo.stderr
    assert demo.returncode == 0
    assert [*scratch.glob("yaoki-*"), *processes_using(scratch)] == []


def test_ctrl_c_leaves_no_process_and_no_file(scratch):
    command = [*YAOKI, "drill", "--agent", "command", "--fault", "hung-tool", "needs-rotation"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as drill:
        wait_until(lambda: ["sleep", "1000"] in processes_using(scratch))
        os.killpg(drill.pid, signal.SIGINT)
        assert b"Traceback" not in drill.communicate(timeout=120)[1]

    assert drill.returncode == 130
    assert [*scratch.glob("yaoki-*"), *processes_using(scratch)] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fault", "lop"], "Did you mean `loop`?"),
        (["--agent", "codx"], "Did you mean `codex`?"),
        (["--agent", "claude"], "@anthropic-ai/claude-code"),
    ],
)
def test_bad_input_is_refused_before_prefect_starts(arguments, message, scratch, monkeypatch):
    (scratch / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(scratch))

    drill = yaoki("drill", *arguments)

    assert (drill.returncode, drill.stdout) == (2, "")
    assert message in drill.stderr
    assert "Prefect" not in drill.stderr
