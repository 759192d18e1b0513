"""Drills and hand-overs between the real agent programs, on one Prefect server."""

import pytest

from tests.agents.installed import needs
from tests.runs.support import PrefectServer
from tests.support import yaoki
from yaoki.drill import sample_job
from yaoki.drill.demo import forgetful_model, run_night
from yaoki.drill.fake_model.script import Run
from yaoki.drill.faults import faults_named
from yaoki.drill.runner import run_drill, run_drills
from yaoki.drill.sample_job import answer_small_model
from yaoki.drill.scratch_project import scratch_project
from yaoki.runs.handover import ROTATION_MARK
from yaoki.runs.store.record import past_runs


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with PrefectServer(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture(autouse=True)
def on_the_server(server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", server.url)


def start_run(project, job, *options):
    ran = yaoki("run", job, "--project", project.root, *options)
    assert ran.returncode in (0, 1), ran.stderr
    return past_runs(project)[0][1]


@pytest.mark.parametrize(
    "agent", [pytest.param(name, marks=needs(name)) for name in ("claude", "codex")]
)
def test_an_installed_agent_is_brought_back_from_a_hang_a_loop_and_a_dead_session(agent, tmp_path):
    names = ["hung-request", "loop", "dead-session"]

    results = run_drills(faults_named(names), agent, tmp_path, start_run)

    assert {result.fault: result.reasons for result in results} == {name: [] for name in names}


def test_a_drill_fails_when_yaoki_only_watches(tmp_path):
    (fault,) = faults_named(["false-done"])

    result = run_drill(fault, "command", tmp_path, lambda *run: start_run(*run, "--watch-only"))

    assert not result.passed
    assert "Interventions: none. Expected: unfinished (tier 1)." in result.reasons
    assert "The work done was: gathered. Expected: gathered, published." in result.reasons
    assert result.trace.exists()


@needs("codex")
def test_a_lesson_learned_in_a_codex_run_reaches_an_antigravity_run(tmp_path):
    with scratch_project(tmp_path, forgetful_model) as scratch:
        first = run_night(scratch, "codex", start_run)
        second = run_night(scratch, "antigravity", start_run)

    assert [sample_job.LOCK_ERROR in error for error in first.errors] == [True]
    lessons = {lesson["error"]: lesson["fix"] for lesson in second.record.injected}
    assert sample_job.UNLOCK in lessons[sample_job.LOCK_ERROR]
    assert (second.record.outcome, second.errors) == ("completed", [])
    assert sample_job.steps_taken(scratch.workspace) == ("gathered", "published")


@needs("claude")
def test_a_job_that_starts_on_claude_code_finishes_on_antigravity_at_tier_3(tmp_path):
    def only_gemini_gets_on(request):
        if request.caller == "small_model":
            return answer_small_model(request)
        if sample_job.GATHER not in request.text:
            return Run(sample_job.GATHER)
        if request.protocol == "gemini" and ROTATION_MARK in request.text:
            return sample_job.finish(request)
        return Run("sh validate.sh")

    with scratch_project(tmp_path, only_gemini_gets_on) as scratch:
        sample_job.write_workspace(scratch.workspace, locked=False)
        scratch.write_job("claude", {"fallback.agent": "antigravity"})
        record = start_run(scratch.project, sample_job.JOB)

    starts = [event.agent for event in scratch.events_of(record) if event.type == "start"]
    assert starts == ["claude", "claude", "antigravity"]
    tiers = [(attempt.tier, attempt.worked) for attempt in record.interventions]
    assert tiers == [(1, False), (2, False), (3, True)]
    assert (record.outcome, record.verified, len(scratch.inbox.titles)) == ("recovered", True, 1)
    assert sample_job.steps_taken(scratch.workspace) == ("gathered", "published")
