import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.watch.script import Script
from yaoki.traces.events import End, Intervention, Start

either_clock = pytest.mark.parametrize("timed", [True, False])


@either_clock
@pytest.mark.parametrize("code", [0, 1, None])
def test_one_call_repeated_is_caught_at_the_seventh(timed, code):
    run = Script(timed=timed)
    for _ in range(7):
        run.call("make build", "make: *** [build] stopped", code)
    assert run.stops() == [("looping", 7)]
    assert "Calls 2 to 7" in run.verdict().evidence
    assert "make build" in run.verdict().evidence


@given(length=st.integers(1, 40), shuffle=st.booleans(), failing=st.booleans())
def test_a_cycle_of_any_length_and_order_is_caught_in_its_third_lap(length, shuffle, failing):
    run, steps = Script(), list(range(length))
    while run.calls < 3 * length + 7:
        if shuffle:
            run.random.shuffle(steps)
        for step in steps:
            run.call(f"cat part{step}", f"contents {step}", int(failing))
    mode, call = run.stops()[0]
    assert mode == "looping"
    assert length < call <= max(2 * length + 3, length + 6)


def test_rewording_and_fresh_ids_do_not_hide_a_loop():
    run = Script()
    for n in range(7):
        args = {
            "CommandLine": f"# once more, take {n}\ncurl -H 'X-Request-Id: {run.uuid()}' api",
            "toolSummary": f"Ask again, idea {n}",
            "WaitMsBeforeAsync": 500 * n,
        }
        run.call(args, f"2026-05-03T01:12:0{n}Z job {run.uuid()} rejected after {n}.{n}s")
    assert run.stops() == [("looping", 7)]


def test_a_cycle_with_one_step_that_always_differs_is_caught():
    run = Script()
    for lap in range(10):
        run.call(f"patch --line {lap}", "patched")
        for step in range(5):
            run.call(f"inspect {step}", f"still wrong {step}")
    assert run.stops()[0][0] == "looping"


def test_updating_a_to_do_list_does_not_hide_a_loop():
    run = Script()
    for n in range(7):
        run.call({"todos": [f"idea {n}"]}, "Saved", tool="TodoWrite")
        run.call("ls", "a b")
    assert run.stops() == [("looping", 14)]


def test_asking_many_times_at_once_for_an_old_result_is_caught_before_it_runs():
    run = Script()
    run.call("ls", "a b")
    run.call("ls", "a b")
    for _ in range(20):
        run.begin("ls")
    assert run.stops() == [("looping", 6)]


def test_copies_made_together_are_one_decision():
    run = Script()
    for _ in range(4):
        run.reply()
        for call in [run.begin("ls"), run.begin("ls")]:
            run.finish(call, "a b")
    assert run.stops() == []


@either_clock
@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("cannot enter the working folder", 1),
        ("sh: tool{n}: Permission denied", 126),
        ("Error: sandbox is gone (request id: 8f3a{n}c)", None),
        ("", 1),
    ],
)
def test_differing_calls_that_fail_alike_mean_a_dead_session(timed, output, code):
    run = Script(timed=timed)
    for n in range(7):
        run.call(f"tool{n} --go", output.format(n=n), code)
    assert run.stops() == [("session_dead", 7)]
    assert run.judge.new_results == 1


def test_one_batch_of_calls_failing_alike_is_not_a_dead_session():
    run = Script()
    for call in [run.begin(f"fetch page{n}") for n in range(12)]:
        run.finish(call, "a sibling call failed", 1)
    assert run.stops() == []


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("mkdir dir{n}", "", 0),
        ("cat src/file{n}.py", "def f{n}(): ...", 0),
        ("delete-row {id}", "deleted", 0),
        ("fetch --day 2026-01-{n:02}", "saved", 0),
        ("grep -r name{n} src", "", 1),
        ("rg name{n}", "Exit code 1", 1),
        ("./next-item", "processed order {n}", 0),
        ("pytest", "{n} failed in 0.4s", 1),
        ("ruff check", "app.py:{n}:12: unused import", 1),
    ],
)
def test_long_runs_of_real_work_are_left_alone(command, output, code):
    run = Script()
    for n in range(60):
        run.call(command.format(n=n, id=run.uuid()), output.format(n=n), code)
    assert run.stops() == []
    assert run.judge.new_results == 60


def test_a_new_session_may_read_everything_again_but_that_is_no_progress():
    run = Script()
    for _ in range(2):
        run.add(Start)
        for n in range(80):
            run.call(f"cat file{n}", f"text {n}")
    assert run.stops() == []
    assert run.judge.new_results == 80


def edit_and_test(failures):
    run = Script()
    for n, failure in enumerate(failures):
        run.call({"file": "app.py", "new": f"x = {n}"}, "Updated app.py", tool="Edit")
        run.call("ruff check", "All checks passed")
        run.call("pytest", f"{failure} in 0.{n}s", 1)
    return run


def test_edits_whose_failures_change_now_and_then_are_healthy():
    assert edit_and_test(f"{9 - n // 5} failed" for n in range(40)).stops() == []


def test_edits_that_never_change_the_failure_are_a_loop():
    assert edit_and_test(["3 failed"] * 8).stops() == [("looping", 24)]


def test_a_loop_stands_until_there_is_a_new_result():
    run = Script()
    for _ in range(7):
        run.call("ls", "a")
    run.reply("I am making great progress.")
    assert run.verdict(after=5).mode == "looping"
    run.call("cat a", "news")
    assert run.verdict() is None


def test_a_loop_that_resumes_after_a_nudge_is_no_progress_and_is_caught_again():
    run = Script()
    for _ in range(7):
        run.call("make", "boom", 2)
    run.add(Intervention, mode="looping", tier=1)
    assert run.verdict() is None
    for _ in range(6):
        run.call("make", "boom", 2)
    assert run.verdict().mode == "looping"
    assert run.judge.new_results == 1


def test_a_busy_sub_agent_does_not_hide_its_siblings_loop():
    run = Script()
    run.begin({"prompt": "survey"}, tool="Task")
    for n in range(7):
        run.call("ls", "a", lane="stuck")
        run.call(f"cat {n}", f"text {n}", lane="busy")
    assert "sub-agent stuck" in run.verdict().evidence


def test_sub_agents_that_each_make_the_same_call_are_not_a_loop():
    run = Script()
    for n in range(30):
        run.call("git status", "clean", lane=f"agent{n}")
        run.add(End, ok=True, lane=f"agent{n}")
    assert run.stops() == []
    assert run.verdict(after=60) is None


@either_clock
@pytest.mark.parametrize(
    ("text", "replies"), [("", 8), ("Let me think.", 9), ("Plan {n}: think more.", 20)]
)
def test_replies_with_no_call_are_a_loop(timed, text, replies):
    run = Script(timed=timed)
    for n in range(replies):
        assert run.verdict() is None
        run.reply(text.format(n=n))
    assert run.verdict().mode == "looping"
    assert run.judge.new_results == 0


def test_planning_through_a_tool_for_ever_is_a_loop():
    run = Script()
    for n in range(20):
        run.call({"plan": f"step {n}"}, "Plan updated", tool="update_plan")
    assert [mode for mode, _ in run.stops()] == ["looping"]


def test_calls_that_never_run_are_not_work():
    run = Script()
    for _ in range(20):
        run.reply()
        run.begin("ls")
    assert [mode for mode, _ in run.stops()] == ["looping"]
