"""A drill can fail: the model stays stuck until it is sent the cure, and every lapse is named."""

import subprocess
import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from yaoki.drill import work
from yaoki.drill.faults import faults_named
from yaoki.drill.performance import Performance
from yaoki.drill.processes import kill_leftovers
from yaoki.drill.scene import FALLBACK_MODEL
from yaoki.drill.script import Hang, Request, Run, Turn
from yaoki.drill.shortfalls import Aftermath, shortfalls
from yaoki.drill.small_answers import SUMMARY
from yaoki.drill.timings import resume_times
from yaoki.drill.two_nights import forgetful_model
from yaoki.memory.escalations import Escalation
from yaoki.runs.handover import NUDGE_MARK, RESET_MARK, ROTATION_MARK
from yaoki.runs.store.record import Attempt, Outcome, RunRecord

NUDGE = Attempt(mode="looping", tier=1, evidence="", worked=True)
RECORD = RunRecord(
    run_id="1",
    job=work.JOB,
    task=work.JOB,
    agent="antigravity",
    started=datetime.now(UTC),
    outcome=Outcome.RECOVERED,
    verified=True,
    interventions=[NUDGE],
)
SOUND = Aftermath(RECORD, True, 1, ("gathered", "published"), alerts=[], leftovers=[])


def sent(*turns, model="scripted"):
    history = [Turn("user", work.PROMPT), Turn("call", work.GATHER)]
    history += [Turn("user", turn) if isinstance(turn, str) else turn for turn in turns]
    return Request("gemini", "agent", model, key="", system="", turns=tuple(history))


def recorded(**changes):
    return {"record": RECORD.model_copy(update=changes)}


@pytest.mark.parametrize(
    ("name", "not_enough", "cure"),
    [
        ("hung-request", sent("Go on."), sent(NUDGE_MARK)),
        ("false-done", sent(NUDGE_MARK), sent(NUDGE_MARK, work.CHECK_COMPLAINT)),
        ("context-overflow", sent(RESET_MARK), sent(RESET_MARK, SUMMARY)),
        (
            "context-overflow",
            sent(Turn("result", work.GATHERED), RESET_MARK, SUMMARY),
            sent(RESET_MARK, SUMMARY),
        ),
        ("needs-rotation", sent(ROTATION_MARK), sent(ROTATION_MARK, model=FALLBACK_MODEL)),
    ],
)
def test_the_model_stays_stuck_until_the_whole_cure_arrives(name, not_enough, cure):
    performance = Performance(*faults_named([name]), crash=pytest.fail)

    assert Run(work.PUBLISH) not in [performance(not_enough) for _ in range(100)]
    assert performance.cured is None
    assert performance(cure) == Run(work.PUBLISH)
    assert performance.cured == cure.arrived


def test_the_demos_model_avoids_the_error_only_with_the_lesson_in_its_prompt():
    failed = [Turn("call", work.PUBLISH), Turn("result", work.LOCK_ERROR)]

    assert forgetful_model(sent()) == Run(work.PUBLISH)
    assert forgetful_model(sent(*failed)) == Hang()
    assert forgetful_model(sent(*failed, NUDGE_MARK)) == Run(work.UNLOCK)
    assert forgetful_model(sent(f"What fixed it: {work.UNLOCK}")) == Run(work.UNLOCK)


@pytest.mark.parametrize(
    ("lapse", "reason"),
    [
        ({"began": False}, "never met the fault"),
        ({"sessions": 2}, "session was lost"),
        ({"steps": ("gathered", "gathered", "published")}, "gathered, gathered"),
        ({"alerts": ["rotated"]}, "1 alert arrived, not 0"),
        ({"leftovers": ["sleep (7)"]}, "sleep (7)"),
        (recorded(outcome=Outcome.FAILED), "ended as failed"),
        (recorded(verified=None), "without its check"),
        (recorded(interventions=[NUDGE, NUDGE]), "Expected: looping (tier 1)"),
        (recorded(interventions=[NUDGE.model_copy(update={"mode": "stalled"})]), "stalled"),
        (recorded(interventions=[NUDGE.model_copy(update={"worked": False})]), "worked: none"),
    ],
)
def test_any_one_lapse_fails_a_drill(lapse, reason):
    (fault,) = faults_named(["loop"])

    assert list(shortfalls(fault, SOUND)) == []
    assert [reason in each for each in shortfalls(fault, replace(SOUND, **lapse))] == [True]


def test_an_agent_has_resumed_only_once_its_request_carries_the_intervention():
    log = [Escalation(run_id="1", job=work.JOB, step="intervene", tier=tier) for tier in (1, 2)]
    now = time.monotonic()
    requests = [
        replace(sent(NUDGE_MARK), arrived=now - 1000),
        replace(sent("The loop's last round."), arrived=now + 1000),
        replace(sent(NUDGE_MARK), arrived=now + 2000, caller="small_model"),
        replace(sent(NUDGE_MARK), arrived=now + 3000),
    ]

    assert resume_times(log, requests) == [pytest.approx(3000, abs=100), None]


def test_only_processes_with_the_drills_own_home_are_leftovers(tmp_path):
    ours, other = (
        subprocess.Popen(["/bin/sleep", "60"], env={"HOME": str(tmp_path / name)})
        for name in ("drill", "drill-2")
    )
    with ours, other:
        assert kill_leftovers(tmp_path / "drill") == [f"sleep ({ours.pid})"]
        assert (ours.wait(), other.poll()) == (-9, None)
        other.kill()
