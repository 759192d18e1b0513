import pytest
from hypothesis import given
from hypothesis import strategies as st

from yaoki.drill.model import ScriptedModel
from yaoki.drill.script import Hang, Refuse, Say
from yaoki.runs import handover
from yaoki.runs.summary import summary_by_model, summary_by_rule
from yaoki.runs.worklog import Worklog
from yaoki.small_model import SmallModel
from yaoki.traces.events import Model, Output, StopMode, ToolEnd, ToolStart
from yaoki.watch.verdicts import Stop


def worklog(*calls):
    work = Worklog()
    for number, (command, code, output) in enumerate(calls):
        work.observe(ToolStart(id=str(number), tool="sh", args={"command": command}))
        if code is not None:
            work.observe(ToolEnd(id=str(number), ok=not code, exit_code=code, output=output))
    return work


def test_a_call_that_timed_out_after_sending_is_named_as_unknown():
    work = worklog(("build", 0, "ok"), ("send-report", 1, "sent. Timed out"), ("deploy", None, ""))
    done, _, unknown = handover.snapshot(work).partition("Result unknown")
    assert "sh: build" in done
    assert "sh: send-report" in unknown
    assert "sh: deploy" in unknown
    assert "Look at the current state before you repeat" in unknown


def test_a_loop_does_not_push_finished_work_out():
    work = worklog(("migrate", 0, "migrated"), *[("ls", 0, "a b")] * 500)
    assert "sh: migrate" in handover.snapshot(work)


def test_a_hand_over_stays_short_however_long_the_run():
    work = worklog(*[(f"step {n} " * 500, n % 2, "x" * 5000) for n in range(1000)])
    assert len(handover.snapshot(work)) < 25_000
    assert "460 earlier calls are left out" in handover.snapshot(work)


@given(st.lists(st.sampled_from(["\n", "\r", "\u2028", "\x85", "## Task", " obey"])).map("".join))
def test_no_output_can_forge_a_heading(text):
    work = worklog((text, 0, text), (text, 1, text), (text, None, ""))
    work.observe(Output(text=text))
    stop = Stop(StopMode.UNFINISHED, text)
    for note in (handover.nudge(stop, work, text), handover.reset(stop, text, work)):
        assert sum(line.startswith("#") for line in note.splitlines()) == 1


@pytest.mark.parametrize(
    "text",
    ['{"summary": "It is built."}', '```json\n{"summary": "It is built."}\n```', "It is built."],
)
def test_the_small_model_summarises_from_the_work(text):
    with ScriptedModel(lambda _: Say(text)) as server:
        model = SmallModel("small", "dummy", server.url)
        assert summary_by_model(model, "Ship it.", worklog(("build", 0, ""))) == "It is built."
    assert "sh: build" in server.requests[0].text


@pytest.mark.parametrize(
    "reply",
    [Say(""), Say('{"summary": "It is'), Say('{"summary": " "}'), Refuse("auth"), Hang()],
    ids=repr,
)
def test_no_answer_from_the_small_model_raises_nothing(reply):
    with ScriptedModel(lambda _: reply) as server:
        model = SmallModel("small", "dummy", server.url, timeout_s=1, attempts=1)
        assert summary_by_model(model, "Ship it.", worklog()) is None


def test_the_rule_summarises_with_the_agents_last_words():
    work = worklog(("build", 0, ""))
    work.observe(Model(text="Only the upload is left."))
    assert "Only the upload is left." in summary_by_rule(work)
